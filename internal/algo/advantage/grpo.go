package advantage

import "github.com/rlpipe/rlpipe/internal/base/method"

var grpoMethod = method.Entry[Estimator]{
	Name:    "grpo",
	Summary: "the reward minus its group's mean, divided by the standard deviation",
	New:     func() Estimator { return &grpo{} },
}

// grpoEps is verl's value. The estimators that start from GRPO's advantage use it too.
const grpoEps = 1e-6

// grpo standardizes the rewards within each group:
//
//	A = (r − mean) / (std + eps)
//
// Source: TRL's and verl's code. Both use the sample standard deviation.
type grpo struct {
	eps     float64
	stdOver string
}

func (g *grpo) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&g.eps, "eps", grpoEps, "added to the standard deviation; TRL uses 1e-4").Min(0),
		method.Choice(&g.stdOver, "std", []string{"group", "step"}, "the rewards whose standard deviation is used"),
	}
}

func (*grpo) Needs() Needs { return Needs{Rewards: true, Groups: true} }

func (g *grpo) Estimate(step *Step) error {
	std := sampleStd(g.eps)
	if g.stdOver == "step" {
		stepStd := std(step.Rollouts().Rewards())
		std = func([]float64) float64 { return stepStd }
	}
	for _, group := range step.Groups {
		group.SetAdvantages(standardize(group.Rewards(), std))
	}
	return nil
}

// setGRPOAdvantages gives the rollouts of each group the advantages of grpo at its default settings.
func setGRPOAdvantages(groups ...Group) {
	for _, group := range groups {
		group.SetAdvantages(standardize(group.Rewards(), sampleStd(grpoEps)))
	}
}
