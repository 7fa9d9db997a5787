package model

// This file has the small modules that layers are made of.

import (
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

	sections []int // if the matrix fuses several linear layers, the number of rows of each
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

// sameInput is linear layers that read the same input.
type sameInput struct {
	parts []Linear
	// fusedAs, if not empty, names one module that holds all their rows in order. LoRA adapts that module as a whole.
	fusedAs string
}

func (l sameInput) modules() []Linear {
	if l.fusedAs == "" {
		return l.parts
	}
	whole := l.parts[0]
	whole.Name = l.fusedAs
	for _, part := range l.parts[1:] {
		whole.Out += part.Out
	}
	return []Linear{whole}
}

func (l sameInput) weights() []Weight {
	var weights []Weight
	for _, module := range l.modules() {
		weights = append(weights, module.Weights()...)
	}
	if l.fusedAs != "" {
		for _, part := range l.parts {
			weights[0].sections = append(weights[0].sections, part.Out)
		}
	}
	return weights
}

// project returns the result of each part. Rounded is that of [nn.Linear].
func (l sameInput) project(s Scope, x *g.Node, rounded bool) []*g.Node {
	var bound []nn.Linear
	for _, module := range l.modules() {
		operands := module.bind(s)
		operands.Rounded = rounded
		bound = append(bound, operands)
	}
	results := s.Ops.Project(x, bound...)
	if l.fusedAs == "" {
		return results
	}
	var parts []*g.Node
	start := 0
	for _, part := range l.parts {
		parts = append(parts, g.Slice(results[0], start, start+part.Out))
		start += part.Out
	}
	return parts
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

// LayerNorm gives the last axis a mean of 0 and a variance of 1, and then applies a trained scale and bias.
type LayerNorm struct {
	Name string
	Size int
	Eps  float64
}

// Weights declares the scale and the bias.
func (n LayerNorm) Weights() []Weight {
	return []Weight{{Name: n.Name + WeightSuffix, Dims: []int{n.Size}}, {Name: n.Name + biasSuffix, Dims: []int{n.Size}}}
}

// Forward normalises x [..., Size].
func (n LayerNorm) Forward(s Scope, x *g.Node) *g.Node {
	centered := g.Sub(x, g.Scale(g.Sum(x), 1/float64(n.Size)))
	scaled := RMSNorm{Name: n.Name, Size: n.Size, Eps: n.Eps}.Forward(s, centered)
	return g.Add(scaled, s.Weight(n.Name+biasSuffix))
}
