package loss

import "math"

// aipo is the clipped loss on the policy's tokens, plus a weighted likelihood of its advisers'. Each kind has its own mean.
func aipo(b Bounds, floor float64) Loss {
	l := proportional("token-mean", Advantages|Old|Advised, func(row *Row) {
		for i := range row.Tokens {
			t, scale := &row.Tokens[i], row.Push
			if b.clip(t, t.Ratio()); t.Advised {
				t.G, t.Clipped, scale = t.Advantage*max(math.Exp(t.LogProb), floor), 0, row.Cost
				t.Loss = -t.G * t.LogProb
			}
			t.Loss, t.G = scale*t.Loss, scale*t.G
		}
	})
	markIdle := l.Prepare
	l.Prepare = func(rows []*Row, onPolicy bool) {
		markIdle(rows, onPolicy)
		weights := map[bool]float64{}
		for _, row := range rows {
			for _, t := range row.Tokens {
				weights[t.Advised] += row.Weight
			}
		}
		for all := weights[false] + weights[true]; len(rows) > 0; rows = rows[1:] {
			rows[0].Push, rows[0].Cost = all/weights[false], all/weights[true]
		}
	}
	return l
}
