package main

import (
	"fmt"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// top is the feature of that name.
type top struct {
	k  int
	of string
}

// give hands an example the ids that another model found for its row.
func (t *top) give(e *train.Example, rows *format.Batch, vocabulary int) error {
	column := format.TopIDs(t.of)
	lists, none, err := column.Optional(rows.Slice(e.Group, e.Group+1))
	switch {
	case err != nil:
		return err
	case none[0]:
		err = fmt.Errorf("no %s; score --as %s --feature top adds it", column.Name(), t.of)
	case len(lists[0]) == 0 || len(lists[0])%len(e.Tokens) != 0:
		err = fmt.Errorf("%s has %d values for %d tokens", column.Name(), len(lists[0]), len(e.Tokens))
	default:
		err = policy.CheckTokens(lists[0], vocabulary)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", rows.Where(e.Group), err)
	}
	k := len(lists[0]) / len(e.Tokens)
	for at := range e.Tokens {
		e.Tokens[at].Top = &loss.Top{IDs: lists[0][at*k:][:k]}
	}
	return nil
}

func withTop(rows *format.Batch, name string, examples []*train.Example, unscored []bool) *format.Batch {
	ids, logProbs := make([][]int32, rows.Len()), make([][]float32, rows.Len())
	for _, e := range examples {
		for _, t := range e.Tokens {
			ids[e.Group], logProbs[e.Group] = append(ids[e.Group], t.Top.IDs...), append(logProbs[e.Group], narrow(t.Top.LogProbs)...)
		}
	}
	return format.NewColumn[[]float32](name+"_top_logprobs").Set(format.TopIDs(name).Set(rows, ids, unscored), logProbs, unscored)
}
