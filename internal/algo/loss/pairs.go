package loss

import (
	"fmt"
	"math"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var pairsMethod = method.Entry[Loss]{
	Name:    "pairs",
	Summary: "trains a reward model to score the better of two rows of a group higher (Bradley-Terry)",
	New:     func() Loss { return &pairs{} },
}

// marginColumn is TRL's name for how far a pair's scores should lie apart.
var marginColumn = format.NewColumn[float64]("margin")

// pairs is −ln σ(s⁺ − s⁻ − margin) + center·(s⁺ + s⁻)², for each two rows of a group whose rewards differ.
// The score s⁺ is that of the row with the higher reward. The loss is the mean over a group's pairs, and then over the
// groups that have any.
//
// Source: TRL's RewardTrainer, whose groups have one pair each.
type pairs struct {
	listwise
	center  float64
	margins map[*Row]float64
}

func (p *pairs) Settings() []method.Setting {
	const help = "the weight of a term that keeps the scores around 0"
	return []method.Setting{method.Float(&p.center, "center", 0, help).Min(0)}
}

func (*pairs) Traits() Traits {
	return Traits{Aggregation: GroupSum, Needs: RowScores | Rewards, AnyPolicy: true}
}

func (p *pairs) Prepare(minibatch []*Row, _ bool) error {
	p.reset()
	p.margins = map[*Row]float64{}
	groups := Groups(minibatch)
	groupsWithPairs := 0
	for _, group := range groups {
		hasPairs := len(rankedPairs(group)) > 0
		if hasPairs {
			groupsWithPairs++
		}
		for _, row := range group {
			row.Skip = !hasPairs
		}
	}
	for _, row := range minibatch {
		row.Weight *= float64(len(groups)) / float64(max(1, groupsWithPairs))
		scan := format.NewScanner(row.Columns)
		margin := marginColumn.Lookup(scan).Or(0, 0)
		if err := scan.Err(); err != nil {
			return err
		}
		if math.IsNaN(margin) || math.IsInf(margin, 0) {
			return fmt.Errorf("%s: margin is %g", row.Columns.Where(0), margin)
		}
		p.margins[row] = margin
	}
	return nil
}

type pair struct{ better, worse *Row }

func rankedPairs(group []*Row) []pair {
	var all []pair
	for _, better := range group {
		for _, worse := range group {
			if better.Reward > worse.Reward {
				all = append(all, pair{better, worse})
			}
		}
	}
	return all
}

func (p *pairs) CompareGroup(group []*Row) {
	all := rankedPairs(group)
	share := 1 / float64(len(all))
	for _, pair := range all {
		difference := pair.better.score() - pair.worse.score()
		sum := pair.better.score() + pair.worse.score()
		// The shares of the probability that each of the two is the better.
		logShares := logSoftmax([]float64{difference - p.margins[pair.better], 0})
		wrong := math.Exp(logShares[1])

		better := p.results[pair.better]
		better.Loss += share * (p.center*sum*sum - logShares[0])
		better.ValueGrad += share * (2*p.center*sum - wrong)
		p.results[pair.better] = better

		worse := p.results[pair.worse]
		worse.ValueGrad += share * (2*p.center*sum + wrong)
		p.results[pair.worse] = worse

		step := pair.better.Step
		step.Report("pair_accuracy", rankedRight(difference))
		step.Report("pair_margin", difference)
	}
}

// rankedRight counts a tie as half, so that a model that knows nothing has an accuracy of 0.5.
func rankedRight(difference float64) float64 {
	switch {
	case difference > 0:
		return 1
	case difference == 0:
		return 0.5
	}
	return 0
}
