package train

import (
	"cmp"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A Batching cuts a step's groups into up to n mini-batches.
type Batching func(groups [][]*Example, n int, stream *random.Stream) [][]*Example

// Batchings are the choices of --batching.
var Batchings = map[string]Batching{"groups": inOrder, "rows": shuffledRows, "balanced": balanced}

func (t *Trainer) minibatches(examples []*Example, step int64) [][]*Example {
	groups, cut := byGroup(examples), t.Batching
	if cut == nil {
		cut = inOrder
	}
	if len(groups) < t.Minibatches && t.Loss.Compare == nil {
		groups = slices.Collect(slices.Chunk(examples, 1))
	}
	return cut(groups, t.Minibatches, random.New("minibatches", t.Seed, step))
}

func inOrder(groups [][]*Example, n int, _ *random.Stream) [][]*Example {
	parts := make([][]*Example, min(n, len(groups)))
	for i := range parts {
		parts[i] = slices.Concat(groups[i*len(groups)/len(parts) : (i+1)*len(groups)/len(parts)]...)
	}
	return parts
}

func shuffledRows(groups [][]*Example, n int, stream *random.Stream) [][]*Example {
	rows := slices.Collect(slices.Chunk(slices.Concat(groups...), 1))
	random.Shuffle(stream, rows)
	return inOrder(rows, n, nil)
}

// balanced fills each mini-batch with the groups that keep its positive and negative rows nearest
// to even. Groups without an advantage are left out.
func balanced(groups [][]*Example, n int, _ *random.Stream) (parts [][]*Example) {
	type waiting struct {
		examples []*Example
		surplus  int // of positive rows over negative ones
	}
	var queue []waiting
	for _, group := range groups {
		w, pushed := waiting{examples: group}, false
		for _, e := range group {
			sum := 0.0
			for _, token := range e.Tokens {
				sum, pushed = sum+token.Advantage, pushed || token.Advantage != 0
			}
			w.surplus += cmp.Compare(sum, 0)
		}
		if pushed {
			queue = append(queue, w)
		}
	}
	size := (len(groups) + n - 1) / n
	for len(queue) > 0 {
		var part []*Example
		for taken, next, surplus := 0, 0, 0; taken < size && len(queue) > 0; taken++ {
			part, surplus = append(part, queue[next].examples...), surplus+queue[next].surplus
			queue, next = slices.Delete(queue, next, next+1), 0
			imbalance := func(i int) int { return max(surplus+queue[i].surplus, -surplus-queue[i].surplus) }
			for i := range queue {
				if imbalance(i) < imbalance(next) {
					next = i
				}
			}
		}
		parts = append(parts, part)
	}
	return parts
}
