package nn

// This file cuts runs of tokens into the chunks in which the delta rule is computed.

import (
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

const (
	// ChunkSize is the number of tokens in a chunk. Each run starts a new chunk, and its last one is padded.
	ChunkSize = 64
	// chunkLanes is how many chunks, of different runs, pass their states on in one sequential step.
	// More lanes would save steps where rows are short, and waste work where one long row fills the pass.
	chunkLanes = 4
)

// Chunks returns the number of chunks that a run of n tokens needs.
func Chunks(n int) int { return (n + ChunkSize - 1) / ChunkSize }

// The columns of a chunk's row in [ChunkLayout.Links].
const (
	chunkParent = iota // the chunk whose state it starts from
	chunkLoad          // without a parent, the slot that it starts from
	chunkStore         // the slot that gets its last state
	chunkLinkSize
)

// The columns of a run's row in [ChunkLayout.Runs]. The GPU's kernels have the same list.
const (
	runStart = iota
	runLength
	runFirstChunk
	runParent
	runLastChild
	runLoad
	runStore
	RunSize
)

// A ChunkLayout has the tables for N chunks. Padding is None.
type ChunkLayout struct {
	Count  int     // N
	Tokens []int32 // [N, ChunkSize]: the token in each place of each chunk
	Places []int32 // [T]: the place of each token in Tokens
	Links  []int32 // [N, chunkLinkSize]
	// Steps [N, chunkLanes] lists the chunks of each sequential step. A chunk comes in a later step than its parent.
	Steps     []int32
	UsedSteps int
	Runs      []int32 // [N, RunSize], for kernels that go through the runs in order, and need no steps
	UsedRuns  int
}

// A ChunkView is a [ChunkLayout] as the inputs of a graph. UsedSteps and UsedRuns are [1].
type ChunkView struct{ Tokens, Places, Links, Steps, UsedSteps, Runs, UsedRuns *g.Node }

// View passes each table to input, always in the same order, and returns the nodes that input makes of them.
func (l ChunkLayout) View(input func(values []int32, dims ...int) *g.Node) ChunkView {
	return ChunkView{
		Tokens:    input(l.Tokens, l.Count, ChunkSize),
		Places:    input(l.Places, len(l.Places)),
		Links:     input(l.Links, l.Count, chunkLinkSize),
		Steps:     input(l.Steps, l.Count, chunkLanes),
		UsedSteps: input([]int32{int32(l.UsedSteps)}, 1),
		Runs:      input(l.Runs, l.Count, RunSize),
		UsedRuns:  input([]int32{int32(l.UsedRuns)}, 1),
	}
}

// RunStores returns each run's Store, [N].
func (v ChunkView) RunStores() *g.Node { return column(v.Runs, runStore) }

// NewChunkLayout lays out the runs of a pass that has a number of tokens, with its padding.
func NewChunkLayout(runs []Run, tokens int) ChunkLayout {
	count := paddedChunks(runs, tokens)
	empty := func(n int) []int32 { return slices.Repeat([]int32{None}, n) }
	layout := ChunkLayout{
		Count:  count,
		Tokens: empty(count * ChunkSize),
		Places: empty(tokens),
		Links:  empty(count * chunkLinkSize),
		Steps:  empty(count * chunkLanes),
		Runs:   empty(count * RunSize),
	}

	var depths []int // how many chunks come before each chunk in its text
	lastChunks := make([]int, len(runs))
	for i, run := range runs {
		first := len(depths)
		layout.addRun(run, first)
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
			layout.Links[chunk*chunkLinkSize+chunkParent] = int32(parent)
			parent = chunk
		}
		lastChunks[i] = len(depths) - 1
		layout.Links[first*chunkLinkSize+chunkLoad] = run.Load
		layout.Links[lastChunks[i]*chunkLinkSize+chunkStore] = run.Store
	}
	layout.schedule(depths)
	return layout
}

func (l *ChunkLayout) addRun(run Run, firstChunk int) {
	row := l.Runs[l.UsedRuns*RunSize:]
	row[runStart] = int32(run.Start)
	row[runLength] = int32(run.Length)
	row[runFirstChunk] = int32(firstChunk)
	row[runParent] = int32(run.Parent)
	row[runLoad] = run.Load
	row[runStore] = run.Store
	if run.Parent != None {
		l.Runs[run.Parent*RunSize+runLastChild] = int32(l.UsedRuns)
	}
	l.UsedRuns++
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
		for step := range slices.Chunk(chunks, chunkLanes) {
			copy(l.Steps[l.UsedSteps*chunkLanes:], step)
			l.UsedSteps++
		}
	}
}
