// Package columns names the columns that only some methods use, and says what adds each.
package columns

import (
	"fmt"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/format"
)

// Floats is a column with a list of numbers in each row.
type Floats struct {
	Name, source string
}

// The lists. Hidden has one vector after another, one for each token.
var (
	Sampled          = Floats{format.Logprobs.Name(), "sample"}
	Entropy          = Floats{format.Entropy.Name(), "sample"}
	Policy           = Floats{"policy_logprobs", "score"}
	Ref              = Floats{"ref_logprobs", "score --as ref"}
	Polarity         = Floats{"polarity", "score --feature polarity"}
	Hidden           = Floats{"hidden", "score --feature hidden"}
	PromptHidden     = Floats{"prompt_hidden", "score --feature mean-hidden"}
	CompletionHidden = Floats{"completion_hidden", "score --feature mean-hidden"}
	Embedding        = Floats{"embedding", "a stage of your own"}
)

// CompletionTokens is the length of a completion that came from a server as text.
var CompletionTokens = format.NewColumn[int32]("completion_tokens")

// Column reads and sets the whole column.
func (f Floats) Column() format.Column[[]float32] { return format.NewColumn[[]float32](f.Name) }

// Missing is the error for a row without the column.
func (f Floats) Missing(rows *format.Batch, row int) error {
	return fmt.Errorf("%s: no %s, which this method needs; %s adds it", rows.Where(row), f.Name, f.source)
}

// At returns one row's list, which must be there and be finite.
func (f Floats) At(rows *format.Batch, row int) ([]float64, error) {
	lists, absent, err := f.Column().Optional(rows.Slice(row, row+1))
	if err != nil {
		return nil, err
	} else if absent[0] {
		return nil, f.Missing(rows, row)
	}
	values := make([]float64, len(lists[0]))
	for i, value := range lists[0] {
		if values[i] = float64(value); math.IsNaN(values[i]) || math.IsInf(values[i], 0) {
			return nil, fmt.Errorf("%s: %s holds %g", rows.Where(row), f.Name, value)
		}
	}
	return values, nil
}

// NoVerdict is the error for a row that has a reward and no correct.
func NoVerdict(rows *format.Batch, row int) error {
	return fmt.Errorf("%s: the row has a reward but no correct, which this method needs; verify --correct-at REWARD adds it", rows.Where(row))
}

// MetricPrefix starts the name of a column whose mean update writes to the run's metrics.
const MetricPrefix = "metric_"

// SetMetric gives every row of a step the value of a diagnostic. NaN stands for none.
func SetMetric(rows *format.Batch, name string, value float64) *format.Batch {
	n := rows.Len()
	return format.NewColumn[float64](MetricPrefix+name).Set(rows, slices.Repeat([]float64{value}, n), slices.Repeat([]bool{math.IsNaN(value)}, n))
}

// LeaveOut sets keep to false for some rows. Those that were left out before stay so.
func LeaveOut(rows *format.Batch, which []bool) (*format.Batch, error) {
	keep, absent, err := format.Keep.Optional(rows)
	if err != nil {
		return nil, err
	}
	for i := range keep {
		keep[i] = (keep[i] || absent[i]) && !which[i]
	}
	return format.Keep.Set(rows, keep, nil), nil
}
