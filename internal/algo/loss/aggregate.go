package loss

// Totals count what one optimizer step trains on.
type Totals struct{ Groups, Rows, Tokens float64 }

// Aggregation gives the weight of each token of a row.
type Aggregation func(row *Row, all Totals) float64

// Aggregations are the choices of --aggregate.
var Aggregations = map[string]Aggregation{
	"token-mean": func(_ *Row, all Totals) float64 { return 1 / all.Tokens },
	"seq-mean":   func(row *Row, all Totals) float64 { return 1 / (all.Rows * float64(len(row.Tokens))) },
	"seq-sum":    func(_ *Row, all Totals) float64 { return 1 / all.Rows },
	"constant":   func(row *Row, all Totals) float64 { return 1 / (all.Rows * float64(row.MaxTokens)) },
	"group-sum":  func(row *Row, all Totals) float64 { return 1 / (all.Groups * float64(len(row.Tokens))) },
}

// Weigh sets the weights of one optimizer step's rows, each of which has tokens. They depend on the
// whole step, so cutting it into micro-batches changes nothing.
func (a Aggregation) Weigh(rows []*Row) {
	all := Totals{Groups: float64(len(groupsOf(rows))), Rows: float64(len(rows))}
	for _, row := range rows {
		all.Tokens += float64(len(row.Tokens))
	}
	for _, row := range rows {
		row.Weight = a(row, all)
	}
}
