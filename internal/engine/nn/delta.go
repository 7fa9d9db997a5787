package nn

// This file is Plain's gated delta rule.
//
// Training and prefill work on chunks of tokens. What a chunk's tokens do to each other does not depend on the state
// that the chunk starts from, so batched products find that for all chunks at once. Only the states are then passed
// on step by step, in delta_scan.go. The states, the decays and the triangular system are float32 in every precision.
//
// In the products, n is the chunk, h the head, i and j tokens of the chunk, k an index of a key, and v one of a value.

import (
	"math"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// NeedsChunks implements [RecurrentOps].
func (Plain) NeedsChunks() bool { return true }

// Gates returns log α and β, each [T, value heads].
func (d DeltaRule) Gates() (logDecay, beta *g.Node) {
	logDecay = g.Neg(g.Mul(g.Exp(d.LogRate), g.Softplus(g.Add(d.Decay, d.DecayBias))))
	return logDecay, g.Sigmoid(d.Strength)
}

// Split takes qkv [T, channels] to q and k [T, key heads, key size], scaled, and v [T, value heads, value size].
func (h DeltaHeads) Split(qkv *g.Node) (q, k, v *g.Node) {
	width := h.Keys * h.KeySize
	unitVectors := func(from int) *g.Node {
		x := g.Reshape(g.Slice(qkv, from, from+width), -1, h.Keys, h.KeySize)
		return g.Mul(x, g.Div(g.Float(1), g.Sqrt(g.Add(g.Sum(g.Mul(x, x)), g.Float(UnitEps)))))
	}
	q = g.Scale(unitVectors(0), 1/math.Sqrt(float64(h.KeySize)))
	v = g.Reshape(g.Slice(qkv, 2*width, h.Channels()), -1, h.Values, h.ValueSize)
	return q, unitVectors(width), v
}

// perValueHead repeats x [n, key heads, a, b] for the value heads that each key head serves.
func (h DeltaHeads) perValueHead(x *g.Node) *g.Node {
	n := x.Dims[0]
	repeated := g.Broadcast(g.Reshape(x, n, h.Keys, 1, x.Dims[2], x.Dims[3]),
		n, h.Keys, h.Values/h.Keys, x.Dims[2], x.Dims[3])
	return g.Reshape(repeated, n, h.Values, x.Dims[2], x.Dims[3])
}

// DeltaStep implements [RecurrentOps].
func (Plain) DeltaStep(d DeltaRule, r Recurrence) (y, states *g.Node) {
	h := d.Heads
	rows := d.QKV.Dims[0]
	q, k, v := h.Split(d.QKV)
	asColumns := func(x *g.Node) *g.Node { return h.perValueHead(g.Reshape(x, rows, h.Keys, h.KeySize, 1)) }
	q = asColumns(q)
	k = asColumns(k)
	v = g.Reshape(v, rows, h.Values, 1, h.ValueSize)
	logDecay, beta := d.Gates()
	perHead := func(x *g.Node) *g.Node { return g.Reshape(x, rows, h.Values, 1, 1) }
	// These are sums and not matrix products, so that XLA can fuse them with the reading of the states.
	dot := func(a, b *g.Node) *g.Node { return swapped(g.Sum(swapped(g.Mul(a, b)))) }

	decayed := g.Mul(perHead(g.Exp(logDecay)), takeOrZeros(r.States, column(r.Links, linkLoad)))
	written := g.Mul(perHead(beta), g.Sub(v, dot(k, decayed)))
	// The output comes from the old state, so that one pass over the state serves both q and k.
	y = g.Add(dot(q, decayed), g.Mul(dot(q, k), written))
	states = g.Put(r.States, column(r.Links, linkStore), g.Add(decayed, g.Mul(k, written)))
	return g.Reshape(y, rows, h.Values, h.ValueSize), states
}

// swapped transposes each of the matrices in x [n, h, a, b].
func swapped(x *g.Node) *g.Node { return g.Transpose(x, 0, 1, 3, 2) }

// DeltaRule implements [RecurrentOps].
func (p Plain) DeltaRule(d DeltaRule, r Recurrence) (y, states *g.Node) {
	h := d.Heads
	c := newChunked(d, r.Chunks)
	// among returns the dot product of each token's x with each key, decayed from the key's token to that of x.
	among := func(x *g.Node) *g.Node {
		return g.Mul(h.perValueHead(p.matmul("nhik,nhjk->nhij", x, c.k)), c.decayBetween)
	}
	keys := h.perValueHead(c.k)

	// Each token writes β times what the state gets wrong about its value, which depends on the writes before it.
	// That is a triangular system, and solver is the inverse of its matrix.
	solver := p.invertUnitLower(g.Where(g.Less(tokenJ(), tokenI()), g.Mul(c.beta, among(c.k)), g.Float(0)))
	t := transition{
		values:  p.matmul("nhij,nhjv->nhiv", solver, g.Mul(c.beta, c.v)),
		readers: p.matmul("nhij,nhjk->nhik", solver, g.Mul(g.Mul(c.beta, c.decayFromStart), keys)),
		writers: g.Mul(c.decayToEnd, keys),
		decay:   c.wholeDecay,
	}
	t.readers = g.Convert(t.readers, p.MatmulType)
	t.writers = g.Convert(t.writers, p.MatmulType)

	s := scan{Plain: p, Recurrence: r}
	after := s.statesAfter(t)
	before := s.statesBefore(after, g.Iota(after.Dims[0]))
	fromState := g.Mul(c.decayFromStart, p.matmul("nhik,nhkv->nhiv", h.perValueHead(c.q), before))
	fromChunk := p.matmul("nhij,nhjv->nhiv", among(c.q), p.written(t, before))
	y = g.Reshape(g.Transpose(g.Add(fromState, fromChunk), 0, 2, 1, 3), -1, h.Values, h.ValueSize)
	y = moveRows(g.Convert(y, p.MatmulType), r.Chunks.Places, asVector(r.Chunks.Tokens))
	if r.States != nil {
		states = g.Put(r.States, column(r.Chunks.Links, chunkStore), after)
	}
	return g.Convert(g.Save(y), g.F32), states
}

// chunked holds the inputs of the delta rule chunk by chunk. Padding writes nothing, and has no decay.
type chunked struct {
	q, k *g.Node // [n, key heads, i, k]
	v    *g.Node // [n, h, i, v]
	beta *g.Node // [n, h, i, 1]

	// These are products of α. None is above 1, since each is computed from a sum of logarithms, and not by dividing.
	decayFromStart *g.Node // [n, h, i, 1]: over the tokens up to and including i
	decayToEnd     *g.Node // [n, h, i, 1]: over those after i
	decayBetween   *g.Node // [n, h, i, j]: over those after j, up to and including i; 0 if j comes after i
	wholeDecay     *g.Node // [n, h, 1, 1]
}

// tokenI and tokenJ number the rows and the columns of a matrix [ChunkSize, ChunkSize].
func tokenI() *g.Node { return asColumn(g.Iota(ChunkSize)) }
func tokenJ() *g.Node { return g.Iota(ChunkSize) }

func newChunked(d DeltaRule, view ChunkView) chunked {
	n := view.Tokens.Dims[0]
	toPlaces := func(x *g.Node) *g.Node { return moveRows(x, asVector(view.Tokens), view.Places) }
	byHead := func(x *g.Node) *g.Node { return g.Transpose(g.Reshape(x, n, ChunkSize, x.Dims[1], -1), 0, 2, 1, 3) }
	q, k, v := d.Heads.Split(toPlaces(d.QKV))
	logDecay, beta := d.Gates()

	isUpToI := g.LessEqual(tokenJ(), tokenI())
	logs := swapped(byHead(toPlaces(logDecay))) // [n, h, 1, j]
	fromStart := g.Sum(g.Where(isUpToI, logs, g.Float(0)))
	// The diagonal is a constant. As a difference, it would have two large gradients that only nearly cancel.
	notBelowDiagonal := g.Where(isUpToI, g.Float(0), g.Float(math.Inf(-1)))
	between := g.Where(g.Less(tokenJ(), tokenI()), g.Sub(fromStart, swapped(fromStart)), notBelowDiagonal)
	return chunked{
		q:              byHead(q),
		k:              byHead(k),
		v:              byHead(v),
		beta:           byHead(toPlaces(beta)),
		decayFromStart: g.Exp(fromStart),
		decayToEnd:     g.Exp(g.Sum(g.Where(isUpToI, g.Float(0), logs))),
		decayBetween:   g.Exp(between),
		wholeDecay:     g.Exp(g.Sum(logs)),
	}
}

// moveRows returns x[from], with zeros for None. No row is taken twice, and back is the inverse of from.
// So the backward pass is a gather too, which is faster than the scatter that it would otherwise be.
func moveRows(x, from, back *g.Node) *g.Node {
	backward := func(grads []*g.Node, _ []bool) []*g.Node { return []*g.Node{takeOrZeros(grads[0], back)} }
	return g.CustomGrad([]*g.Node{takeOrZeros(x, from)}, []*g.Node{x}, backward)[0]
}

// invertUnitLower returns (I + a)⁻¹ for the strictly lower triangular matrices a [n, h, i, j].
//
// It starts with the inverses of the diagonal blocks of size 2, and doubles the size of the blocks in each round.
// The power series of a would need as many products, but loses all precision where a chunk repeats one key.
func (p Plain) invertUnitLower(a *g.Node) *g.Node {
	inOneBlock := func(size int) *g.Node { return g.Equal(g.Div(tokenI(), g.Int(size)), g.Div(tokenJ(), g.Int(size))) }
	// joining is the part of a that lies inside the blocks of twice the size, but outside those of this size.
	joining := func(size int) *g.Node {
		return g.Where(inOneBlock(size), g.Float(0), g.Where(inOneBlock(2*size), a, g.Float(0)))
	}
	const product = "nhim,nhmj->nhij"
	inverse := g.Where(inOneBlock(1), g.Float(1), g.Neg(joining(1)))
	for size := 2; size < ChunkSize; size *= 2 {
		inverse = g.Sub(inverse, g.Einsum(product, g.Einsum(product, inverse, joining(size)), inverse))
	}
	inverse = g.Save(g.Convert(inverse, p.MatmulType))

	backward := func(grads []*g.Node, _ []bool) []*g.Node {
		left := p.matmul("nhmi,nhmj->nhij", inverse, grads[0])
		return []*g.Node{g.Neg(p.matmul("nhim,nhjm->nhij", left, inverse))}
	}
	return g.CustomGrad([]*g.Node{inverse}, []*g.Node{a}, backward)[0]
}
