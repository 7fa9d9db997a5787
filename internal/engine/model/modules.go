package model

// This file has the small modules that layers are made of.

import (
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// A Weight is a module's declaration of one tensor in the model's files.
type Weight struct {
	Name string // the name in Hugging Face's files; inside a layer, without the layer's prefix
	Dims []int
	// IsLinear marks the matrix [out, in] of a [Linear], which is what LoRA can adapt.
	IsLinear bool
	Format   Format // nil if the files hold the weight as it is declared
	// Precise marks a small weight that bfloat16 would spoil, such as a decay rate. It is always written in float32.
	Precise bool

	Experts int // if not 0, the matrix is that many experts' matrices, one below the other
	Active  int // if not 0, the matrix is a router, which chooses that many experts for each token
	// Blocks, if not 0, says that the rows are that many equal blocks, and that tensor parallelism cuts each of them.
	Blocks int
}

// The last parts of the names of a module's tensors.
const (
	WeightSuffix = ".weight"
	biasSuffix   = ".bias"
)

// Linear is x·Wᵀ, plus a bias if Bias is set.
type Linear struct {
	Name    string
	In, Out int
	Bias    bool
	Format  Format // of the matrix

	summedOver int // if not 0, the number of devices that each have In of the layer's inputs
}

// Weights declares the matrix and the bias.
func (l Linear) Weights() []Weight {
	weights := []Weight{{Name: l.Name + WeightSuffix, Dims: []int{l.Out, l.In}, IsLinear: true, Format: l.Format}}
	if l.Bias {
		weights = append(weights, Weight{Name: l.Name + biasSuffix, Dims: []int{l.Out}})
	}
	return weights
}

// bind gives the operands for [nn.Ops.Project], with whatever the model's adapter adds.
func (l Linear) bind(s Scope) nn.Linear {
	bound := nn.Linear{Weight: s.Weight(l.Name + WeightSuffix)}
	if l.Bias {
		bound.Bias = s.Weight(l.Name + biasSuffix)
	}
	if s.adapter == nil {
		return bound
	}
	return s.adapter.AdaptLinear(s, l.Name, bound)
}

// ForwardOnto returns residual + l(x). The residual may be nil, and then nothing is added.
// The addition is fused into the matrix product, which saves a pass over the residual stream.
func (l Linear) ForwardOnto(s Scope, x, residual *g.Node) *g.Node {
	if l.summedOver > 0 {
		return l.forwardSummed(s, x, residual)
	}
	bound := l.bind(s)
	bound.Onto = residual
	return s.Ops.Project(x, bound)[0]
}

// RMSNorm normalises the last axis, and scales it by a trained vector.
type RMSNorm struct {
	Name string
	Size int
	Eps  float64
	// ZeroCentered says that the scale is 1 plus the stored vector, as in Gemma 2 and Qwen3.5.
	ZeroCentered bool
	// Rounded allows the output to be in the type of the matrix products, such as bfloat16. Set it only if nothing but
	// linear layers or a head read the output. An output that is added to the residual stream must stay float32.
	Rounded bool
}

// Weights declares the scale.
func (n RMSNorm) Weights() []Weight {
	return []Weight{{Name: n.Name + WeightSuffix, Dims: []int{n.Size}}}
}

// Forward normalises x [..., Size].
func (n RMSNorm) Forward(s Scope, x *g.Node) *g.Node {
	norm := nn.Norm{Scale: s.Weight(n.Name + WeightSuffix), Eps: n.Eps, Rounded: n.Rounded}
	if n.ZeroCentered {
		norm.Offset = 1
	}
	return s.Ops.Norm(x, norm)
}

// noPadding is the PadID of a model without a padding token.
const noPadding = -1

// Embedding is the table of token vectors.
type Embedding struct {
	Name            string
	VocabSize, Size int
	PadID           int
}

// Weights declares the table.
func (e Embedding) Weights() []Weight {
	return []Weight{{Name: e.Name + WeightSuffix, Dims: []int{e.VocabSize, e.Size}}}
}

// Forward takes token ids [T] to vectors [T, Size].
func (e Embedding) Forward(s Scope, tokens *g.Node) *g.Node {
	vectors := []*g.Node{s.Ops.Embed(s.Weight(e.Name+WeightSuffix), tokens)}
	// As in transformers, the padding token's vector is not trained, even where that token is real text.
	skipPadding := func(grads []*g.Node, _ []bool) []*g.Node {
		isPadding := g.Equal(g.Reshape(tokens, -1, 1), g.Int(e.PadID))
		return []*g.Node{g.Where(isPadding, g.Float(0), grads[0])}
	}
	return g.CustomGrad(vectors, vectors, skipPadding)[0]
}

// GatedMLP is SwiGLU: Down(silu(Gate(x)) * Up(x)).
type GatedMLP struct{ Gate, Up, Down Linear }

func (m *GatedMLP) setBiases(bias bool) {
	m.Gate.Bias = bias
	m.Up.Bias = bias
	m.Down.Bias = bias
}

// Weights declares the weights of the three projections.
func (m GatedMLP) Weights() []Weight {
	return slices.Concat(m.Gate.Weights(), m.Up.Weights(), m.Down.Weights())
}

// Inputs implements [Sublayer].
func (GatedMLP) Inputs() []TokenInput { return nil }

// ActivationBytes is what one token saves for the backward pass: the residual stream, and the outputs of Gate and Up.
func (m GatedMLP) ActivationBytes(matmulType g.DType) int {
	return g.F32.Size()*m.Gate.In + matmulType.Size()*(m.Gate.Out+m.Up.Out)
}

// Forward returns residual + MLP(x), for x [T, Hidden]. The residual may be nil, and then nothing is added.
func (m GatedMLP) Forward(s Scope, x, residual *g.Node) *g.Node {
	gate := m.Gate.bind(s)
	up := m.Up.bind(s)
	// These are a layer's largest activations, so they are rounded to the type of the matrix products.
	gate.Rounded = true
	up.Rounded = true
	wide := s.Ops.Project(x, gate, up)
	return m.Down.ForwardOnto(s, s.Ops.Gate(wide[0], wide[1]), residual)
}
