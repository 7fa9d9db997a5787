package model

import (
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// GatedMLP is SwiGLU: Down(silu(Gate(x)) * Up(x)).
type GatedMLP struct {
	Gate, Up, Down Linear
	// FusedGateUp, if not empty, names one module that holds Gate's rows and then Up's.
	FusedGateUp string
	// GELU makes it GeGLU, which has the tanh approximation of GELU in place of silu.
	GELU bool
}

func (m GatedMLP) widening() sameInput {
	return sameInput{parts: []Linear{m.Gate, m.Up}, fusedAs: m.FusedGateUp}
}

func (m *GatedMLP) setBiases(bias bool) {
	m.Gate.Bias = bias
	m.Up.Bias = bias
	m.Down.Bias = bias
}

// Weights declares the weights of the three projections.
func (m GatedMLP) Weights() []Weight {
	return slices.Concat(m.widening().weights(), m.Down.Weights())
}

// Inputs implements [Sublayer].
func (GatedMLP) Inputs() []TokenInput { return nil }

// ActivationBytes is what one token saves for the backward pass: the residual stream, and the outputs of Gate and Up.
func (m GatedMLP) ActivationBytes(matmulType g.DType) int {
	return g.F32.Size()*m.Gate.In + matmulType.Size()*(m.Gate.Out+m.Up.Out)
}

// Forward returns residual + MLP(x), for x [T, Hidden]. The residual may be nil, and then nothing is added.
func (m GatedMLP) Forward(s Scope, x, residual *g.Node) *g.Node {
	// These are a layer's largest activations, so they are rounded to the type of the matrix products.
	const rounded = true
	wide := m.widening().project(s, x, rounded)
	activation := s.Ops.Gate
	if m.GELU {
		activation = s.Ops.GELUGate
	}
	return m.Down.ForwardOnto(s, activation(wide[0], wide[1]), residual)
}

// UngatedMLP is Down(gelu(Up(x))), with the tanh approximation of GELU.
type UngatedMLP struct{ Up, Down Linear }

// Weights implements [Sublayer].
func (m UngatedMLP) Weights() []Weight { return slices.Concat(m.Up.Weights(), m.Down.Weights()) }

// Inputs implements [Sublayer].
func (UngatedMLP) Inputs() []TokenInput { return nil }

// ActivationBytes is what one token saves for the backward pass: the residual stream, and the output of Up.
func (m UngatedMLP) ActivationBytes(g.DType) int { return g.F32.Size() * (m.Up.In + m.Up.Out) }

// Forward implements [Sublayer].
func (m UngatedMLP) Forward(s Scope, x, residual *g.Node) *g.Node {
	return m.Down.ForwardOnto(s, nn.GELU(m.Up.ForwardOnto(s, x, nil)), residual)
}
