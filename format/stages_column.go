package format

import (
	"encoding/json"
	"slices"
)

// StagesColumn carries the stage records in JSON Lines and CSV, which have no metadata.
// Every row has them, since a user's stage may drop any row.
const StagesColumn = "rlpipe_stages"

// WithStagesColumn writes stage records into the rows. A [Reader] takes the column out again.
func (b *Batch) WithStagesColumn(stages []Stage) (*Batch, error) {
	text, err := json.Marshal(stages)
	if err != nil {
		return nil, err
	}
	return b.With(StagesColumn, slices.Repeat([]any{string(text)}, b.Len())), nil
}

// withStagesFromColumn removes StagesColumn from b. If b has no stage records yet, it takes them from the first row
// that has valid records in that column.
func withStagesFromColumn(b *Batch) *Batch {
	if !b.Has(StagesColumn) {
		return b
	}
	out := b.Without(StagesColumn)
	for i := 0; i < b.Len() && len(out.stages) == 0; i++ {
		value := b.Value(StagesColumn, i)
		text, isText := value.(string)
		if !isText { // an earlier program in the pipeline has parsed the JSON text
			text = string(AppendJSON(nil, value))
		}
		var stages []Stage
		if json.Unmarshal([]byte(text), &stages) == nil {
			out.stages = stages
		}
	}
	return out
}
