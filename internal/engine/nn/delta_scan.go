package nn

// This file is the sequential part of Plain's delta rule, which passes the states on from chunk to chunk.

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// A transition says what each of some chunks does to the state S that it starts from:
//
//	written = values - readers·S
//	S       = decay·S + writersᵀ·written
type transition struct {
	values  *g.Node // [n, h, i, v]: what the tokens would write if S were 0
	readers *g.Node // [n, h, i, k]
	writers *g.Node // [n, h, i, k]: the keys, decayed to the end of the chunk
	decay   *g.Node // [n, h, 1, 1]
}

func (t transition) nodes() []*g.Node { return []*g.Node{t.values, t.readers, t.writers, t.decay} }

// of returns the transitions of some of the chunks.
func (t transition) of(chunks *g.Node) transition {
	return transition{
		values:  g.Take(t.values, chunks),
		readers: g.Take(t.readers, chunks),
		writers: g.Take(t.writers, chunks),
		decay:   g.Take(t.decay, chunks),
	}
}

func (p Plain) written(t transition, before *g.Node) *g.Node {
	return g.Sub(t.values, p.matmul("nhik,nhkv->nhiv", t.readers, before))
}

// advance returns the states after the chunks. Only the products see a rounded state, so that errors do not pile up.
func (p Plain) advance(t transition, before *g.Node) *g.Node {
	return g.Add(g.Mul(t.decay, before), p.matmul("nhik,nhiv->nhkv", t.writers, p.written(t, before)))
}

// A scan goes through the steps of a [ChunkLayout].
type scan struct {
	Plain
	Recurrence
}

// chunksAt returns the chunks [chunkLanes] of a step. An unused lane has None: it reads chunk 0, and writes nowhere.
func (s scan) chunksAt(step *g.Node) *g.Node { return asVector(g.Rows(s.Chunks.Steps, step, 1)) }

func (s scan) link(chunks *g.Node, index int) *g.Node {
	return column(g.Take(s.Chunks.Links, chunks), index)
}

// statesBefore returns the states that some chunks start from, given those after their parents.
func (s scan) statesBefore(after, chunks *g.Node) *g.Node {
	initial := g.Float(0)
	if s.States != nil {
		initial = takeOrZeros(s.States, s.link(chunks, chunkLoad))
	}
	return takeOr(after, s.link(chunks, chunkParent), initial)
}

// statesAfter returns the state [n, h, k, v] after each chunk.
func (s scan) statesAfter(t transition) *g.Node {
	shape := g.F32.Of(t.values.Dims[0], t.values.Dims[1], t.readers.Dims[3], t.values.Dims[3])
	after := g.For(g.Reshape(s.Chunks.UsedSteps), []*g.Node{g.Zeros(shape)}, func(step *g.Node, all []*g.Node) []*g.Node {
		chunks := s.chunksAt(step)
		return []*g.Node{g.Put(all[0], chunks, s.advance(t.of(chunks), s.statesBefore(all[0], chunks)))}
	})

	backward := func(grads []*g.Node, _ []bool) []*g.Node {
		// Given each state's whole gradient, the chunks are independent, and the states count as constants.
		constants := g.CustomGrad(after, nil, nil)[0]
		again := s.advance(t, s.statesBefore(constants, g.Iota(shape.Dims[0])))
		return g.Grad([]*g.Node{again}, []*g.Node{s.wholeGradients(t, grads[0])}, t.nodes())
	}
	return g.CustomGrad(after, t.nodes(), backward)[0]
}

// wholeGradients adds to the gradient of the state after each chunk what reaches it through the later chunks.
func (s scan) wholeGradients(t transition, direct *g.Node) *g.Node {
	steps := g.Reshape(s.Chunks.UsedSteps)
	return g.For(steps, []*g.Node{direct}, func(i *g.Node, all []*g.Node) []*g.Node {
		chunks := s.chunksAt(g.Sub(g.Sub(steps, i), g.Int(1)))
		// A transition is linear in the state, so only the shape of this matters, and where its gradient goes.
		// Chunk 0 has no parent, so an unused lane's gradient goes nowhere.
		before := g.Take(all[0], s.link(chunks, chunkParent))
		after := s.advance(t.of(chunks), before)
		toParents := g.Grad([]*g.Node{after}, []*g.Node{g.Take(all[0], chunks)}, all)[0]
		return []*g.Node{g.Add(all[0], toParents)}
	})[0]
}
