package advantage

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var imaxMethod = method.Entry[Estimator]{
	Name:    "imax",
	Summary: "dr-grpo, with a bonus where a classifier recognizes which soft prefix wrote the rollout",
	New:     func() Estimator { return &imax{} },
}

// imax rewards soft prefixes for writing in distinct styles.
// With q the probability that a classifier gives to the prefix that the rollout was sampled with:
//
//	R = r + beta · ln(q · prefixes)
//	A = R − mean
//
// It does not divide by the standard deviation. In a group whose rollouts all failed, that division would make the
// bonus as large as a success.
//
// Source: our reading of the abstract.
type imax struct {
	beta     float64
	prefixes int
}

// prefixProbability is the column to which "rlpipe fit" writes the formula's q.
var prefixProbability = format.NewColumn[float64](format.SoftPrefix.Name() + "_fit")

func (im *imax) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&im.beta, "beta", 0.1, "the weight of the bonus").Min(0),
		method.Int(&im.prefixes, "prefixes", 4, "how many soft prefixes the model has").Min(1),
	}
}

func (*imax) Needs() Needs { return Needs{Rewards: true, Groups: true} }

func (im *imax) Estimate(step *Step) error {
	if !step.Rows.Has(prefixProbability.Name()) {
		return fmt.Errorf("%s: no %s, which this method needs; rlpipe fit --head softmax --predict soft_prefix adds it",
			step.Rows.Where(0), prefixProbability.Name())
	}
	scan := format.NewScanner(step.Rows)
	probabilities := prefixProbability.Lookup(scan)
	if err := scan.Err(); err != nil {
		return err
	}
	var bonuses []float64
	for _, group := range step.Groups {
		rewards := group.Rewards()
		for i, r := range group {
			if probabilities.Has(r.Row) {
				bonus := prefixInformation(probabilities.Values[r.Row], im.prefixes)
				bonuses = append(bonuses, bonus)
				rewards[i] += im.beta * bonus
			}
		}
		group.SetAdvantages(center(rewards))
	}
	step.Report("prefix_information", stat.Mean(bonuses, nil))
	return nil
}

// prefixInformation is one rollout's term, in nats, in a lower bound on the mutual information between completions
// and their prefixes.
func prefixInformation(probability float64, prefixes int) float64 {
	const minProbability = 1e-4
	return math.Log(max(probability, minProbability) * float64(prefixes))
}
