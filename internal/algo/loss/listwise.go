package loss

import "gonum.org/v1/gonum/floats"

// listwise is embedded by the losses that are a function of each row's mean log-probability, over a whole group.
// Their CompareGroup works out each row's part of the group's loss, and the derivative of all of that loss in the
// row's mean. Under [GroupSum], each of the row's tokens then has those same two numbers.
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

// logSoftmax works in place.
func logSoftmax(scores []float64) []float64 {
	floats.AddConst(-floats.Max(scores), scores)
	floats.AddConst(-floats.LogSumExp(scores), scores)
	return scores
}
