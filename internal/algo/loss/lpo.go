package loss

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var lpoMethod = method.Entry[Loss]{
	Name:    "lpo",
	Summary: "the divergence between the softmax of a group's rewards and the softmax of its log-ratios",
	New:     func() Loss { return &lpo{} },
}

// lpo is KL(target, current) over the rows of each group, or the reverse. The target is softmax(reward / τ), and
// current is the softmax of the rows' mean log-ratios. With τ the rewards' standard deviation, 1 or the rewards' mean,
// a step's first update equals that of GRPO, Dr. GRPO or MaxRL, respectively.
//
// Source: the paper, arXiv 2605.06139.
type lpo struct {
	listwise
	direction, tau string
}

func (l *lpo) Settings() []method.Setting {
	return []method.Setting{
		method.Choice(&l.direction, "kl", []string{"forward", "reverse"}, "the direction of the divergence"),
		method.Choice(&l.tau, "tau", []string{"std", "one", "mean"}, "what the group's rewards are divided by"),
	}
}

func (*lpo) Traits() Traits {
	return Traits{Aggregation: GroupSum, Needs: Rewards | OldLogProbs, ComparesRatios: true}
}

func rewardOf(row *Row) float64 { return row.Reward }

func (l *lpo) Prepare(minibatch []*Row, onPolicy bool) error {
	l.reset()
	for _, group := range Groups(minibatch) {
		rewards := collect(withRewards(group), rewardOf)
		for _, row := range group {
			// With equal rewards and ratios of 1, both distributions are uniform.
			row.Skip = !row.hasReward() || onPolicy && slices.Min(rewards) == slices.Max(rewards)
		}
	}
	return nil
}

func (l *lpo) CompareGroup(group []*Row) {
	group = withRewards(group)
	if len(group) < 2 {
		return
	}
	rewards := collect(group, rewardOf)
	floats.Scale(1/l.temperature(rewards), rewards)
	logTarget := logSoftmax(rewards)
	logCurrent := logSoftmax(collect(group, (*Row).meanLogRatio))

	if l.direction == "forward" {
		for i, row := range group {
			target := math.Exp(logTarget[i])
			l.results[row] = Result{Loss: target * (logTarget[i] - logCurrent[i]), Grad: math.Exp(logCurrent[i]) - target}
		}
		return
	}
	terms := make([]float64, len(group))
	divergence := 0.0
	for i := range group {
		terms[i] = math.Exp(logCurrent[i]) * (logCurrent[i] - logTarget[i])
		divergence += terms[i]
	}
	for i, row := range group {
		l.results[row] = Result{Loss: terms[i], Grad: terms[i] - math.Exp(logCurrent[i])*divergence}
	}
}

func (l *lpo) temperature(rewards []float64) float64 {
	const eps = 1e-6
	switch l.tau {
	case "std":
		return stat.StdDev(rewards, nil) + eps
	case "mean":
		return math.Abs(stat.Mean(rewards, nil)) + eps
	default:
		return 1
	}
}
