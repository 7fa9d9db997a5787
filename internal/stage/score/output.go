package score

import (
	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/engine/train"
)

// An output builds one column. It extracts its values from each row's scores as soon as they are computed, because the
// hidden states of a whole step would not fit in memory.
type output interface {
	put(row int, scores train.Scores)
	// store adds the column to rows. Unscored rows get a null, and rows with an empty completion get an empty list.
	store(rows *format.Batch, unscored []bool) *format.Batch
}

type listOutput[List []float32 | []int32] struct {
	column  format.Column[List]
	extract func(train.Scores) List
	lists   map[int]List
}

func newOutput[List []float32 | []int32](column format.Column[List], extract func(train.Scores) List) output {
	return listOutput[List]{column: column, extract: extract, lists: map[int]List{}}
}

func (o listOutput[List]) put(row int, scores train.Scores) { o.lists[row] = o.extract(scores) }

func (o listOutput[List]) store(rows *format.Batch, unscored []bool) *format.Batch {
	lists := make([]List, rows.Len())
	for row, list := range o.lists {
		lists[row] = list
	}
	return o.column.Set(rows, lists, unscored)
}
