// Package batching has the choices of update --batching: the ways to cut a step into mini-batches.
package batching

import (
	"slices"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A Batching cuts a step's groups of rows into at most n mini-batches.
type Batching func(groups [][]*loss.Row, n int, stream *random.Stream) [][]*loss.Row

// Table lists the batchings by name.
var Table = map[string]Batching{
	"groups":   wholeGroups,
	"rows":     shuffledRows,
	"balanced": balanced,
}

// wholeGroups keeps the groups in their order, and gives each mini-batch about the same number of groups.
func wholeGroups(groups [][]*loss.Row, n int, _ *random.Stream) [][]*loss.Row {
	minibatches := make([][]*loss.Row, min(n, len(groups)))
	for i := range minibatches {
		from := i * len(groups) / len(minibatches)
		to := (i + 1) * len(groups) / len(minibatches)
		minibatches[i] = slices.Concat(groups[from:to]...)
	}
	return minibatches
}

// shuffledRows assigns the rows to mini-batches at random, ignoring their groups.
func shuffledRows(groups [][]*loss.Row, n int, stream *random.Stream) [][]*loss.Row {
	singles := slices.Collect(slices.Chunk(slices.Concat(groups...), 1))
	random.Shuffle(stream, singles)
	return wholeGroups(singles, n, nil)
}
