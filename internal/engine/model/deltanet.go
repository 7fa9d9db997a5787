package model

import (
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// deltaMemory names the states of the delta rule.
const deltaMemory = "delta memory"

// GatedDeltaNet is the linear attention of Qwen3-Next and Qwen3.5: a convolution over the queries, keys and values,
// the gated delta rule, and a gated norm of each head's output.
type GatedDeltaNet struct {
	withoutAttention
	Shape nn.DeltaHeads
	In    deltaProjections
	Conv  Convolution
	// LogRate and DecayBias name the weights [value heads] of [nn.DeltaRule].
	LogRate, DecayBias string
	Norm               RMSNorm
	Out                Linear
}

// deltaProjections are the linear layers that give a GatedDeltaNet its inputs. Families arrange them differently.
type deltaProjections interface {
	Weights() []Weight
	project(s Scope, x *g.Node, heads nn.DeltaHeads) deltaInputs
}

// deltaInputs are as in [nn.DeltaRule], before the convolution. The gate has a value for each output of the rule.
// The two wide ones, qkv and gate, are in the type of the matrix products.
type deltaInputs struct{ qkv, gate, strength, decay *g.Node }

// Weights implements [Sublayer].
func (d GatedDeltaNet) Weights() []Weight {
	perHead := []Weight{
		{Name: d.LogRate, Dims: []int{d.Shape.Values}, Precise: true},
		{Name: d.DecayBias, Dims: []int{d.Shape.Values}},
	}
	return slices.Concat(d.In.Weights(), d.Conv.Weights(), perHead, d.Norm.Weights(), d.Out.Weights())
}

// Inputs implements [Sublayer].
func (GatedDeltaNet) Inputs() []TokenInput { return []TokenInput{linksInput{}, chunksInput{}} }

func (d GatedDeltaNet) stateDims() map[string][]int {
	dims := d.Conv.stateDims()
	dims[deltaMemory] = []int{d.Shape.Values, d.Shape.KeySize, d.Shape.ValueSize}
	return dims
}

// ActivationBytes is what one token saves for the backward pass: the residual stream, the projections, the rule's
// output, and a row of each head's triangular system. No state is saved, since the backward pass computes them again.
func (d GatedDeltaNet) ActivationBytes(matmulType g.DType) int {
	rounded := d.Shape.Channels() + 2*d.Out.In + d.Shape.Values*nn.ChunkSize
	return g.F32.Size()*(d.Out.Out+2*d.Shape.Values) + matmulType.Size()*rounded
}

// Forward implements [Sublayer].
func (d GatedDeltaNet) Forward(s Scope, x, residual *g.Node) *g.Node {
	in := d.In.project(s, x, d.Shape)
	rule := nn.DeltaRule{
		Heads:     d.Shape,
		QKV:       d.Conv.Forward(s, in.qkv),
		Decay:     in.decay,
		Strength:  in.strength,
		LogRate:   s.Weight(d.LogRate),
		DecayBias: s.Weight(d.DecayBias),
	}
	y := recur(s, deltaMemory, func(r nn.Recurrence) (y, states *g.Node) {
		if s.graph.decoding {
			return s.Ops.DeltaStep(rule, r)
		}
		r.Chunks = chunksInput{}.view(s)
		return s.Ops.DeltaRule(rule, r)
	})
	normed := g.Reshape(d.Norm.Forward(s, y), in.gate.Dims...)
	return d.Out.ForwardOnto(s, s.Ops.Gate(in.gate, normed), residual)
}

// separateProjections have one linear layer for each input, as in Qwen3.5.
type separateProjections struct{ QKV, Gate, Strength, Decay Linear }

func (p separateProjections) Weights() []Weight {
	return slices.Concat(p.QKV.Weights(), p.Gate.Weights(), p.Strength.Weights(), p.Decay.Weights())
}

func (p separateProjections) project(s Scope, x *g.Node, _ nn.DeltaHeads) deltaInputs {
	wide := s.Ops.Project(x, bindRounded(s, p.QKV), bindRounded(s, p.Gate))
	narrow := s.Ops.Project(x, p.Strength.bind(s), p.Decay.bind(s))
	return deltaInputs{qkv: wide[0], gate: wide[1], strength: narrow[0], decay: narrow[1]}
}

func bindRounded(s Scope, l Linear) nn.Linear {
	bound := l.bind(s)
	bound.Rounded = true
	return bound
}

// interleavedProjections have two linear layers, whose outputs are ordered by key head, as in Qwen3-Next.
// For each key head, Wide gives its query, key, values and gates, and Narrow its strengths and decays.
type interleavedProjections struct{ Wide, Narrow Linear }

func (p interleavedProjections) Weights() []Weight {
	return slices.Concat(p.Wide.Weights(), p.Narrow.Weights())
}

func (p interleavedProjections) project(s Scope, x *g.Node, heads nn.DeltaHeads) deltaInputs {
	tokens := x.Dims[0]
	// separate cuts each key head's outputs into parts of the given sizes, and gathers each part from all heads.
	separate := func(outputs *g.Node, sizes ...int) []*g.Node {
		byHead := g.Reshape(outputs, tokens, heads.Keys, -1)
		var parts []*g.Node
		start := 0
		for _, size := range sizes {
			parts = append(parts, g.Reshape(g.Slice(byHead, start, start+size), tokens, -1))
			start += size
		}
		return parts
	}
	group := heads.Values / heads.Keys
	outputs := s.Ops.Project(x, bindRounded(s, p.Wide), p.Narrow.bind(s))
	// Through float32, the parts' gradients all have one type when they are joined.
	wide := separate(g.Convert(outputs[0], g.F32),
		heads.KeySize, heads.KeySize, group*heads.ValueSize, group*heads.ValueSize)
	narrow := separate(outputs[1], group, group)
	qkv := g.Concat(g.Concat(wide[0], wide[1]), wide[2])
	return deltaInputs{
		qkv:      g.Convert(qkv, s.MatmulType),
		gate:     g.Convert(wide[3], s.MatmulType),
		strength: narrow[0],
		decay:    narrow[1],
	}
}
