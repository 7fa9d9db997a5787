package fused

// This file launches the kernels of triton/delta.py and triton/delta_back.py.

import (
	"math"
	"math/bits"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// largestDeltaKey is the most that the kernels' registers hold. Every published model has keys of this size.
const largestDeltaKey = 128

func deltaConstants(h nn.DeltaHeads, values int) Constants {
	return Constants{
		"heads":       h.Values,
		"key_heads":   h.Keys,
		"key_size":    h.KeySize,
		"value_size":  h.ValueSize,
		"query_scale": 1 / math.Sqrt(float64(h.KeySize)),
		"eps":         nn.UnitEps,
		"chunk_size":  nn.ChunkSize,
		"doublings":   bits.Len(nn.ChunkSize - 1),
		"run_size":    nn.RunSize,
		"CHUNK":       nn.ChunkSize,
		"KEY":         tileFor(h.KeySize),
		"VALUES":      values,
	}
}

// DeltaStep implements [nn.RecurrentOps]. XLA's own form would go over the states five times, and this does twice.
func (o Ops) DeltaStep(d nn.DeltaRule, r nn.Recurrence) (y, states *g.Node) {
	h := d.Heads
	if o.DeltaSteps == Off || h.KeySize > largestDeltaKey {
		return o.Plain.DeltaStep(d, r)
	}
	rows := d.QKV.Dims[0]
	values := min(64, tileFor(h.ValueSize))
	logDecay, beta := d.Gates()
	loads, stores := r.Slots()
	results := o.Launcher.Launch(Launch{
		Kernel:    "delta_step",
		Grid:      [3]int{ceilDiv(h.ValueSize, values), h.Values, rows},
		Warps:     4,
		Stages:    1,
		Constants: deltaConstants(h, values),
		Inputs:    []*g.Node{d.QKV, logDecay, beta, loads, stores, r.States},
		Outputs:   []g.Shape{g.F32.Of(rows, h.Values, h.ValueSize), r.States.Shape},
		InPlace:   []int{5},
	})
	return results[0], results[1]
}

// DeltaRule implements [nn.RecurrentOps]. It saves only its output, and its backward pass computes the states again.
func (o Ops) DeltaRule(d nn.DeltaRule, r nn.Recurrence) (y, states *g.Node) {
	h := d.Heads
	if o.DeltaChunks == Off || h.KeySize > largestDeltaKey {
		return o.Plain.DeltaRule(d, r)
	}
	q, k, v := h.Split(d.QKV)
	pass := deltaPass{Ops: o, Recurrence: r, heads: h, q: rounded(q), k: rounded(k), v: rounded(v)}
	pass.logDecay, pass.beta = d.Gates()
	pass.solve()

	const forBackward = false
	results := pass.forward(forBackward)
	y = pass.withoutPadding(g.Save(results[0]))
	if r.States != nil {
		return y, g.Put(r.States, r.Chunks.RunStores(), results[1])
	}
	backward := func(grads []*g.Node, _ []bool) []*g.Node { return pass.backward(rounded(grads[0])) }
	return g.CustomGrad([]*g.Node{y}, []*g.Node{q, k, v, pass.logDecay, pass.beta}, backward)[0], nil
}

// A deltaPass holds what the kernels for chunks share.
type deltaPass struct {
	Ops
	nn.Recurrence
	heads                      nn.DeltaHeads
	q, k, v, logDecay, beta    *g.Node
	solvers, attentions, gates *g.Node // the results of solve
}

// perChunk is the shape of a matrix for each head of each chunk.
func (p deltaPass) perChunk(dtype g.DType, rows, cols int) g.Shape {
	return dtype.Of(p.Chunks.Tokens.Dims[0], p.heads.Values, rows, cols)
}

// withoutPadding returns a result [T, ...] in float32, with zeros in the rows that the kernels have left unwritten.
func (p deltaPass) withoutPadding(x *g.Node) *g.Node {
	isPadding := g.Equal(g.Reshape(p.Chunks.Places, -1, 1), g.Int(nn.None))
	return g.Reshape(g.Where(isPadding, g.Float(0), g.Reshape(g.Convert(x, g.F32), x.Dims[0], -1)), x.Dims...)
}

func (p *deltaPass) solve() {
	square := p.perChunk(g.BF16, nn.ChunkSize, nn.ChunkSize)
	results := p.Launcher.Launch(Launch{
		Kernel:    "delta_solve",
		Grid:      [3]int{square.Dims[0] * p.heads.Values, 1, 1},
		Warps:     4,
		Stages:    1,
		Constants: deltaConstants(p.heads, 0),
		Inputs:    []*g.Node{p.q, p.k, p.logDecay, p.beta, p.Chunks.Tokens},
		Outputs:   []g.Shape{square, square, p.perChunk(g.F32, 3, nn.ChunkSize)},
	})
	p.solvers = results[0]
	p.attentions = results[1]
	p.gates = results[2]
}

// inOrder describes a kernel that goes through the chunks one by one. Its only parallel axes are the heads and
// the columns of their states, which for the usual 32 heads give about one program for each multiprocessor.
func (p deltaPass) inOrder(kernel string) Launch {
	const values = 32
	stages := 2
	if p.DeltaChunks == Small {
		stages = 1
	}
	return Launch{
		Kernel:    kernel,
		Grid:      [3]int{ceilDiv(p.heads.ValueSize, values), p.heads.Values, 1},
		Warps:     4,
		Stages:    stages,
		Constants: deltaConstants(p.heads, values),
	}
}

// forward returns the outputs of delta_forward. Those that it does not write have a single element.
func (p deltaPass) forward(forBackward bool) []*g.Node {
	h := p.heads
	stored := p.States
	if stored == nil {
		stored = g.Zeros(g.F32.Of(1)) // no run loads a state
	}
	unwritten := g.BF16.Of(1)
	lastStates := p.perChunk(g.F32, h.KeySize, h.ValueSize)

	launch := p.inOrder("delta_forward")
	launch.Inputs = []*g.Node{p.q, p.k, p.v, p.solvers, p.attentions, p.gates, p.Chunks.Runs, p.Chunks.UsedRuns, stored}
	launch.Constants["for_backward"] = 0
	launch.Outputs = []g.Shape{p.v.Shape, lastStates, unwritten, unwritten}
	if forBackward {
		launch.Constants["for_backward"] = 1
		states := p.perChunk(g.BF16, h.KeySize, h.ValueSize)
		launch.Outputs = []g.Shape{unwritten, lastStates, states, p.perChunk(g.BF16, nn.ChunkSize, h.ValueSize)}
	}
	return p.Launcher.Launch(launch)
}

// backward returns the gradients of q, k, v, logDecay and beta.
func (p deltaPass) backward(yGrad *g.Node) []*g.Node {
	const forBackward = true
	h := p.heads
	tokens := p.q.Dims[0]
	again := p.forward(forBackward)
	states := again[2]
	writes := again[3]

	launch := p.inOrder("delta_backward")
	launch.Inputs = []*g.Node{p.q, p.k, yGrad, p.solvers, p.attentions, p.gates, p.Chunks.Runs, p.Chunks.UsedRuns}
	launch.Outputs = []g.Shape{p.v.Shape, writes.Shape, states.Shape, p.perChunk(g.F32, h.KeySize, h.ValueSize)}
	reverse := p.Launcher.Launch(launch)

	perValueHead := g.BF16.Of(tokens, h.Values, h.KeySize)
	grads := p.Launcher.Launch(Launch{
		Kernel:    "delta_grads",
		Grid:      [3]int{states.Dims[0] * h.Values, 1, 1},
		Warps:     8,
		Stages:    launch.Stages,
		Constants: launch.Constants,
		Inputs: []*g.Node{
			p.q, p.k, p.v, p.logDecay, yGrad, p.Chunks.Tokens, p.gates, states, writes, reverse[1], reverse[2],
		},
		Outputs: []g.Shape{perValueHead, perValueHead, p.logDecay.Shape, p.beta.Shape},
	})

	// A sum of slices, unlike a reduction, is fused into whatever reads it.
	perKeyHead := func(grad *g.Node) *g.Node {
		groups := g.Reshape(p.withoutPadding(grad), tokens, h.Keys, -1)
		sum := g.Slice(groups, 0, h.KeySize)
		for from := h.KeySize; from < groups.Dims[2]; from += h.KeySize {
			sum = g.Add(sum, g.Slice(groups, from, from+h.KeySize))
		}
		return sum
	}
	return []*g.Node{
		perKeyHead(grads[0]), perKeyHead(grads[1]), p.withoutPadding(reverse[0]),
		p.withoutPadding(grads[2]), p.withoutPadding(grads[3]),
	}
}

// deltaBytes counts each buffer once, as if every chunk were in use. It leaves out the few states at the ends of runs.
func (l Launch) deltaBytes() int {
	lastStates := 0
	switch l.Kernel {
	case "delta_step":
		states := l.Inputs[5]
		rows := l.Grid[2]
		return l.buffersBytes(0) - states.Bytes() + 2*rows*states.Bytes()/states.Dims[0]
	case "delta_solve":
		return l.buffersBytes(0, 1, 2, 3)
	case "delta_forward":
		lastStates = l.Outputs[1].Bytes()
		if l.size("for_backward") != 0 {
			return l.buffersBytes(1, 2, 3, 5) - lastStates
		}
	case "delta_backward":
		lastStates = l.Outputs[3].Bytes()
	case "delta_grads":
		return l.buffersBytes(0, 1, 2, 3, 4, 6, 7, 8, 9, 10)
	}
	return l.buffersBytes(0, 1, 2, 3, 4, 5) - lastStates
}
