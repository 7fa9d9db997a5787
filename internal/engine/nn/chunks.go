package nn

// This file cuts runs of tokens into the chunks in which Plain computes the delta rule.

import (
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

const (
	// ChunkSize is the number of tokens in a chunk. Each run starts a new chunk, and its last one is padded.
	ChunkSize = 64
	// ChunkLanes is how many chunks, of different runs, pass their states on in one sequential step.
	// More lanes would save steps where rows are short, and waste work where one long row fills the pass.
	ChunkLanes = 4
)

// Chunks returns the number of chunks that a run of n tokens needs.
func Chunks(n int) int { return (n + ChunkSize - 1) / ChunkSize }

// The columns of a chunk's row in [ChunkLayout.Links].
const (
	chunkParent = iota // the chunk whose state it starts from
	chunkLoad          // without a parent, the slot that it starts from
	chunkStore         // the slot that gets its last state
	ChunkLinkSize
)

// A ChunkLayout has the tables for N chunks. Padding is None.
type ChunkLayout struct {
	Count  int     // N
	Tokens []int32 // [N, ChunkSize]: the token in each place of each chunk
	Places []int32 // [T]: the place of each token in Tokens
	Links  []int32 // [N, ChunkLinkSize]
	// Steps [N, ChunkLanes] lists the chunks of each sequential step. A chunk comes in a later step than its parent.
	Steps     []int32
	UsedSteps int
}

// A ChunkView is a [ChunkLayout] as the inputs of a graph. UsedSteps is [1].
type ChunkView struct{ Tokens, Places, Links, Steps, UsedSteps *g.Node }

// NewChunkLayout lays out the runs of a pass that has a number of tokens, with its padding.
func NewChunkLayout(runs []Run, tokens int) ChunkLayout {
	count := paddedChunks(runs, tokens)
	empty := func(n int) []int32 { return slices.Repeat([]int32{None}, n) }
	layout := ChunkLayout{
		Count:  count,
		Tokens: empty(count * ChunkSize),
		Places: empty(tokens),
		Links:  empty(count * ChunkLinkSize),
		Steps:  empty(count * ChunkLanes),
	}

	var depths []int // how many chunks come before each chunk in its text
	lastChunks := make([]int, len(runs))
	for i, run := range runs {
		first := len(depths)
		for offset := range run.Length {
			place := first*ChunkSize + offset
			layout.Tokens[place] = int32(run.Start + offset)
			layout.Places[run.Start+offset] = int32(place)
		}
		parent := None
		if run.Parent != None {
			parent = lastChunks[run.Parent]
		}
		for chunk := first; chunk < first+Chunks(run.Length); chunk++ {
			depth := 0
			if parent != None {
				depth = depths[parent] + 1
			}
			depths = append(depths, depth)
			layout.Links[chunk*ChunkLinkSize+chunkParent] = int32(parent)
			parent = chunk
		}
		lastChunks[i] = len(depths) - 1
		layout.Links[first*ChunkLinkSize+chunkLoad] = run.Load
		layout.Links[lastChunks[i]*ChunkLinkSize+chunkStore] = run.Store
	}
	layout.schedule(depths)
	return layout
}

// paddedChunks returns N. Each value has its own programs, so there is one for all passes whose runs are long.
func paddedChunks(runs []Run, tokens int) int {
	needed := 0
	for _, run := range runs {
		needed += Chunks(run.Length)
	}
	usual := Chunks(tokens + tokens/8)
	if needed <= usual {
		return usual
	}
	return ceilPowerOfTwo(needed)
}

// schedule fills in the steps. Chunks of the same depth do not depend on each other, so they can share a step.
func (l *ChunkLayout) schedule(depths []int) {
	byDepth := make([][]int32, len(depths))
	for chunk, depth := range depths {
		byDepth[depth] = append(byDepth[depth], int32(chunk))
	}
	for _, chunks := range byDepth {
		for step := range slices.Chunk(chunks, ChunkLanes) {
			copy(l.Steps[l.UsedSteps*ChunkLanes:], step)
			l.UsedSteps++
		}
	}
}
