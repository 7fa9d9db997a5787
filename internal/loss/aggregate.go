package loss

// Aggregation gives the weight of each token of a row, in an optimizer step of so many rows and tokens.
type Aggregation func(row *Row, rows, tokens float64) float64

// Aggregations are the choices of --aggregate.
var Aggregations = map[string]Aggregation{
	"token-mean": func(_ *Row, _, tokens float64) float64 { return 1 / tokens },
	"seq-mean":   func(row *Row, rows, _ float64) float64 { return 1 / (rows * float64(len(row.Tokens))) },
	"seq-sum":    func(_ *Row, rows, _ float64) float64 { return 1 / rows },
	"constant":   func(row *Row, rows, _ float64) float64 { return 1 / (rows * float64(row.MaxTokens)) },
}

// Weigh sets the weights of one optimizer step's rows, each of which has tokens. They depend on the
// whole step, so cutting it into micro-batches changes nothing.
func (a Aggregation) Weigh(rows []*Row) {
	tokens := 0
	for _, row := range rows {
		tokens += len(row.Tokens)
	}
	for _, row := range rows {
		row.Weight = a(row, float64(len(rows)), float64(tokens))
	}
}
