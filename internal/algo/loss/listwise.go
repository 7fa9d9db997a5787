package loss

import "gonum.org/v1/gonum/floats"

// listwise is embedded by the losses that are a function of each row's mean log-probability, over a whole group.
// Their CompareGroup stores a [Result] for each row. Its Loss is the row's part of the group's loss, and its Grad is
// the derivative of the group's whole loss with respect to the row's mean log-probability. Compute copies that Result
// to each of the row's tokens, and [GroupSum] then divides by the row's length.
type listwise struct{ results map[*Row]Result }

func (l *listwise) reset() { l.results = map[*Row]Result{} }

func (l *listwise) Compute(rows []*Row) error {
	for _, row := range rows {
		for token := range tokensOf(row) {
			token.Result = l.results[row]
		}
	}
	return nil
}

// logSoftmax turns scores into log-probabilities, in place, and returns them.
func logSoftmax(scores []float64) []float64 {
	floats.AddConst(-floats.Max(scores), scores)
	floats.AddConst(-floats.LogSumExp(scores), scores)
	return scores
}
