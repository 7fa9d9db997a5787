package dataset

import "github.com/rlpipe/rlpipe/internal/base/method"

var gaussianCurriculum = method.Entry[Curriculum]{
	Name:    "gaussian",
	Summary: "favours prompts whose running pass rate is near a half",
	New:     func() Curriculum { return &gaussian{offsets: map[string]float64{}} },
}

// gaussian favours the prompts that the model solves about half of the time. Each prompt has a running pass
// rate p, which starts at 0.5:
//
//	after each group:  p = momentum*p + (1 - momentum)*accuracy
//	weight           = exp(-(p - 0.5)² / (2*sigma²))
//
// Source: the Gaussian curriculum sampling of EXPO, from its abstract only. The Gaussian around 0.5 is the
// paper's. Sigma, the running average and its starting value are our own choices.
type gaussian struct {
	sigma    float64
	momentum float64

	offsets map[string]float64 // p - 0.5 for each prompt id, which is 0 for a prompt not yet seen
}

func (g *gaussian) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&g.sigma, "sigma", 0.35, "the standard deviation of the Gaussian").Min(1e-6),
		method.Float(&g.momentum, "momentum", 0.9, "the weight of the old pass rate in the running average").Min(0).Max(1),
	}
}

func (g *gaussian) Observe(promptID string, accuracy float64) {
	g.offsets[promptID] = g.momentum*g.offsets[promptID] + (1-g.momentum)*(accuracy-0.5)
}

func (g *gaussian) LogWeight(promptID string) float64 {
	offset := g.offsets[promptID]
	return -offset * offset / (2 * g.sigma * g.sigma)
}
