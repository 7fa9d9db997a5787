package fused

// This file launches the kernels of triton/paged.py.

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

const (
	// smallestSplit is the fewest elements of keys that are worth a program, and the partial result that it writes.
	smallestSplit = 256 * 128
	// programsWanted keeps every multiprocessor busy, also when the rows differ in length.
	programsWanted = 4 * multiprocessors
	maxOwnSplits   = 32
	// maxSharedSplits is low because most programs for the prompts only find that another one does their work.
	maxSharedSplits = 4
	// sharedQueries is how many queries read a prompt together: 8 rows, if 8 heads share a key head.
	sharedQueries = 64
)

// attendPaged is the attention of one query for each row, q [rows, H, D], to the KV cache.
func (o Ops) attendPaged(q *g.Node, cache nn.KVCache, view nn.View) *g.Node {
	rows, heads, headSize := q.Dims[0], q.Dims[1], q.Dims[2]
	kvHeads := cache.Keys.Dims[1]
	ownSplits := min(maxOwnSplits, ceilDiv(programsWanted, rows*kvHeads))
	sharedSplits := min(maxSharedSplits, 2*ownSplits)
	splits := sharedSplits + ownSplits
	ownQueries := tileFor(heads / kvHeads)
	keys := 64
	if o.PagedAttention == Small || headSize > 128 {
		keys = 32
	}
	stages := 3
	if o.PagedAttention == Large {
		stages = 5 // the page table is read two blocks ahead of the keys, and those two blocks ahead of their use
	}

	parts := o.Launcher.Launch(Launch{
		Kernel: "paged_attention",
		Grid:   [3]int{rows, kvHeads, splits},
		Warps:  4,
		Stages: stages,
		Ranges: view.Ranges,
		Constants: Constants{
			"rows":           rows,
			"heads":          heads,
			"kv_heads":       kvHeads,
			"head_size":      headSize,
			"page_size":      nn.PageSize,
			"shared_splits":  sharedSplits,
			"own_splits":     ownSplits,
			"shortest_split": min(512, smallestSplit/tileFor(headSize)),
			"scale":          view.Softmax.ScaleFor(headSize),
			"cap":            view.Softmax.Cap,
			"ROWS":           tileFor(rows),
			"SHARED_QUERIES": max(sharedQueries, ownQueries),
			"OWN_QUERIES":    ownQueries,
			"KEYS":           keys,
			"HEAD":           tileFor(headSize),
		},
		Inputs:  []*g.Node{q, cache.Keys, cache.Values, view.Pages, view.Ranges},
		Outputs: []g.Shape{g.F32.Of(splits, rows, heads, headSize), g.F32.Of(splits, rows, heads)},
	})
	merge := Launch{
		Kernel: "merge_splits",
		Grid:   [3]int{rows * heads, 1, 1},
		Warps:  2,
		Stages: 1,
		Constants: Constants{
			"splits":    splits,
			"heads":     heads,
			"head_size": headSize,
			"SPLITS":    tileFor(splits),
			"HEAD":      tileFor(headSize),
		},
		Inputs:  parts,
		Outputs: []g.Shape{q.Shape},
	}
	merge.addSinks(view.Softmax.Sinks)
	return o.Launcher.Launch(merge)[0]
}
