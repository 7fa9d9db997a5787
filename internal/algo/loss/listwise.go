package loss

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// listwise is a loss of whole groups. Compare gives each scored row its Push, which is minus the slope of
// the group's loss in the row's mean log-probability, and its part of that loss as Cost.
func listwise(needs Need, prepare func([]*Row, bool), compare func(scored []*Row)) Loss {
	return Loss{
		Aggregate: "group-sum", Needs: needs, Prepare: prepare,
		Compare: func(group []*Row) {
			for _, row := range group {
				row.Push, row.Cost = 0, 0
			}
			if scored := scoredOf(group); len(scored) > 1 {
				compare(scored)
			}
		},
		Apply: func(row *Row) {
			for i := range row.Tokens {
				row.Tokens[i].Loss, row.Tokens[i].G = row.Cost, row.Push
			}
		},
	}
}

func scoredOf(rows []*Row) []*Row {
	return slices.DeleteFunc(slices.Clone(rows), func(r *Row) bool { return !r.scored() })
}

func collect(rows []*Row, of func(*Row) float64) []float64 {
	values := make([]float64, len(rows))
	for i, row := range rows {
		values[i] = of(row)
	}
	return values
}

func logSoftmax(scores []float64) []float64 {
	floats.AddConst(-floats.Max(scores), scores)
	floats.AddConst(-floats.LogSumExp(scores), scores)
	return scores
}

// lpoTemperatures make LPO's first update that of GRPO, Dr. GRPO or MaxRL.
var lpoTemperatures = map[string]func(rewards []float64) float64{
	"std":  func(rewards []float64) float64 { return stat.StdDev(rewards, nil) + 1e-6 },
	"one":  func([]float64) float64 { return 1 },
	"mean": func(rewards []float64) float64 { return math.Abs(stat.Mean(rewards, nil)) + 1e-6 },
}

// lpo is the divergence between a softmax of a group's rewards and one of its log-ratios.
func lpo(reverse bool, temperature func([]float64) float64) Loss {
	reward := func(r *Row) float64 { return r.Reward }
	l := listwise(Rewards|Old, func(rows []*Row, onPolicy bool) {
		for _, group := range groupsOf(rows) {
			rewards := collect(scoredOf(group), reward)
			for _, row := range group {
				row.Idle = !row.scored() || onPolicy && slices.Min(rewards) == slices.Max(rewards)
			}
		}
	}, func(group []*Row) {
		target := collect(group, reward)
		floats.Scale(1/temperature(target), target)
		target, current := logSoftmax(target), logSoftmax(collect(group, (*Row).meanLogRatio))
		total := 0.0
		for i, row := range group {
			if row.Cost = math.Exp(target[i]) * (target[i] - current[i]); reverse {
				row.Cost = math.Exp(current[i]) * (current[i] - target[i])
			}
			total += row.Cost
		}
		for i, row := range group {
			if row.Push = math.Exp(target[i]) - math.Exp(current[i]); reverse {
				row.Push = math.Exp(current[i])*total - row.Cost
			}
		}
	})
	l.ByRatio = true
	return l
}

func byVerdict(scored []*Row) (right, wrong []*Row) {
	for _, row := range scored {
		if row.Correct {
			right = append(right, row)
		} else {
			wrong = append(wrong, row)
		}
	}
	return right, wrong
}

// conspo has each correct row outscore its group's wrong ones, by a margin that grows over the run's first 30%.
func conspo(temperature, finalMargin float64) Loss {
	score := func(r *Row) float64 { return r.mean(func(t *Token) float64 { return t.LogProb }) / temperature }
	return listwise(Verdicts|Planned, func(rows []*Row, _ bool) {
		groups, mixed := groupsOf(rows), 0
		for _, group := range groups {
			right, wrong := byVerdict(scoredOf(group))
			for _, row := range group {
				row.Idle = !row.scored() || right == nil || wrong == nil
			}
			mixed += min(1, len(right), len(wrong))
		}
		for _, row := range rows { // the mean is over the groups that have both kinds
			row.Weight *= float64(len(groups)) / float64(max(1, mixed))
		}
	}, func(group []*Row) {
		right, wrong := byVerdict(group)
		step := group[0].Step
		margin := finalMargin * (1 - math.Cos(math.Pi*min(1, float64(step.Number)/(0.3*float64(step.Planned))))) / 2
		step.Report("margin", margin)
		for _, row := range right {
			shares, count := logSoftmax(append(collect(wrong, score), score(row)-margin/temperature)), float64(len(right))
			own := shares[len(wrong)]
			row.Cost, row.Push = -temperature*own/count, -math.Expm1(own)/count
			for j, rival := range wrong {
				rival.Push -= math.Exp(shares[j]) / count
			}
		}
	})
}
