package rounds

import (
	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var horaMethod = method.Entry[Rule]{
	Name:    "hora",
	Summary: "samples every prompt a little, then gives the remaining rollouts to the prompts that gain most from them",
	New:     func() Rule { return &hora{} },
}

// hora is hit-utility rollout allocation. After a first round, a prompt's pass rate has the posterior Beta(a, b), with
// a = prior + successes and b = prior + failures. The remaining rollouts are allocated to maximize the expected number
// of prompts that get at least one success from their further rollouts:
//
//	Σ over prompts of 1 − Π_{j<n} (b + j) / (a + b + j), where the prompt gets n more rollouts
//
// Source: our reading of the abstract.
type hora struct {
	meanGroupSize int
	firstShare    float64
	prior         float64
}

func (h *hora) Settings() []method.Setting {
	return []method.Setting{
		countSetting(&h.meanGroupSize, "group", 8, "how many rollouts a prompt gets on average"),
		shareSetting(&h.firstShare, "first", 0.5, "the share of the rollouts that is sampled in the first round"),
		method.Float(&h.prior, "prior", 1, "the prior's pseudo-count of successes, and of failures").Above(0),
	}
}

func (h *hora) Rollouts(step *Step) (*format.Batch, error) {
	firstSize := max(1, int(h.firstShare*float64(h.meanGroupSize)))
	first, err := step.sample(firstSize, step.Prompts)
	if err != nil {
		return nil, err
	}
	posteriors := make([]betaPosterior, len(first))
	for i, g := range first {
		posteriors[i] = betaPosterior{a: h.prior + float64(len(g.correct)), b: h.prior + float64(len(g.wrong))}
	}

	var requests []*format.Batch
	largestGroup := firstSize
	for i, count := range allocateByHitUtility(posteriors, len(first)*(h.meanGroupSize-firstSize)) {
		if count > 0 {
			requests = append(requests, format.Samples.Fill(first[i].followUp(), int32(count)))
			largestGroup = max(largestGroup, firstSize+count)
		}
	}
	second, err := step.sample(asRequested, requests...)
	if err != nil {
		return nil, err
	}
	return format.SetMetric(rowsOf(first, second), "largest_group", float64(largestGroup)), nil
}

// A betaPosterior is the distribution Beta(a, b) of a prompt's pass rate.
type betaPosterior struct{ a, b float64 }

// allocateByHitUtility returns how many of the rollouts each prompt gets.
// Each further rollout of a prompt is less likely to be its first success than the previous rollout was, so the greedy
// choice is optimal.
func allocateByHitUtility(posteriors []betaPosterior, rollouts int) []int {
	counts := make([]int, len(posteriors))
	gains := make([]float64, len(posteriors)) // the chance that the prompt's next rollout is its first success
	for i, p := range posteriors {
		gains[i] = p.a / (p.a + p.b)
	}
	for range rollouts {
		i := floats.MaxIdx(gains)
		p := posteriors[i]
		n := float64(counts[i])
		gains[i] = gains[i] * (p.b + n) / (p.a + p.b + n + 1)
		counts[i]++
	}
	return counts
}
