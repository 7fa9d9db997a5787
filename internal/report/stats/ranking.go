package stats

import (
	"fmt"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/format"
)

// RankedBy returns an analysis that tests a reward model. Of the pairs of rows in a group whose rewards differ,
// pair_accuracy is the share that the column puts in the same order. A tie or a missing score counts as half.
func RankedBy(column string) Analysis { return ranking{column: column} }

type ranking struct{ column string }

func (c Config) testsRanking() bool {
	return slices.ContainsFunc(c.Extra, func(a Analysis) bool {
		_, isRanking := a.(ranking)
		return isRanking
	})
}

// rankingValues is the name of the column's values in a sample.
const rankingValues = "ranked by"

func (r ranking) readValues(rows *format.Batch) (string, []float64, error) {
	if !rows.Has(r.column) {
		return "", nil, fmt.Errorf("--ranked-by: no column %s; score --reward-model adds model_reward", r.column)
	}
	values := make([]float64, rows.Len())
	for i := range values {
		var err error
		if values[i], err = cellNumber(rows, r.column, i); err != nil {
			return "", nil, err
		}
	}
	return rankingValues, values, nil
}

func (ranking) labelColumns() []string { return nil }

func (ranking) start(scope) []accumulator {
	ofPrompt := func(p *prompt) float64 { return p.meanOverGroups(pairAccuracy) }
	metric := newMeanMetric("pair_accuracy", unitInterval, ofPrompt)
	metric.alwaysShown = true
	return []accumulator{metric}
}

func pairAccuracy(g *group) float64 {
	var right tally
	for better, betterScore := range g.scores {
		for worse, worseScore := range g.scores {
			difference := g.ranks[better] - g.ranks[worse]
			switch {
			case betterScore <= worseScore:
			case difference == 0 || math.IsNaN(difference):
				right.add(0.5)
			default:
				right.add(indicator(difference > 0))
			}
		}
	}
	return right.mean()
}

// rank returns the sample's value in the column of [RankedBy], or NaN.
func (s sample) rank() float64 {
	for _, number := range s.values {
		if number.name == rankingValues {
			return number.value
		}
	}
	return math.NaN()
}
