package model

// This file has the layer that all families share: a token mixer, and then an MLP.

import (
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// A Sublayer is one half of a [Block]. Its declarations mean what those of a [Layer] mean.
type Sublayer interface {
	Weights() []Weight
	Inputs() []TokenInput
	ActivationBytes(matmulType g.DType) int
	// Forward returns residual + f(x), for x [T, Hidden]. The residual may be nil, and then nothing is added.
	Forward(s Scope, x, residual *g.Node) *g.Node
}

// A TokenMixer is the sublayer through which a token reads those before it, such as [Attention].
type TokenMixer interface {
	Sublayer
	Heads() nn.Heads
	EmptyCache(ops nn.Ops, pages int) g.Named
}

// A Norm normalises the last axis.
type Norm interface {
	Weights() []Weight
	Forward(s Scope, x *g.Node) *g.Node
}

// A Block is a token mixer and then an MLP. Each reads the residual stream, and adds its output to the stream.
type Block struct {
	Mixer TokenMixer
	MLP   Sublayer
	// MixerNorm and MLPNorm normalise what the sublayers read. Either may be nil.
	MixerNorm, MLPNorm Norm
	// MixerOutputNorm and MLPOutputNorm normalise what the sublayers add to the stream. Either may be nil.
	MixerOutputNorm, MLPOutputNorm Norm
	// ResidualScale multiplies what the sublayers add to the stream. 0 means 1.
	ResidualScale float64
}

// Weights implements [Layer].
func (b Block) Weights() []Weight {
	return slices.Concat(
		weightsOf(b.MixerNorm), b.Mixer.Weights(), weightsOf(b.MixerOutputNorm),
		weightsOf(b.MLPNorm), b.MLP.Weights(), weightsOf(b.MLPOutputNorm),
	)
}

func weightsOf(norm Norm) []Weight {
	if norm == nil {
		return nil
	}
	return norm.Weights()
}

// Inputs implements [Layer].
func (b Block) Inputs() []TokenInput { return slices.Concat(b.Mixer.Inputs(), b.MLP.Inputs()) }

// Heads implements [Layer].
func (b Block) Heads() nn.Heads { return b.Mixer.Heads() }

// EmptyCache implements [Layer].
func (b Block) EmptyCache(ops nn.Ops, pages int) g.Named { return b.Mixer.EmptyCache(ops, pages) }

// ActivationBytes implements [Layer].
func (b Block) ActivationBytes(matmulType g.DType) int {
	bytes := b.Mixer.ActivationBytes(matmulType) + b.MLP.ActivationBytes(matmulType)
	for _, norm := range []Norm{b.MixerOutputNorm, b.MLPOutputNorm} {
		if norm != nil { // its input is saved, which is as wide as its scale
			bytes += g.F32.Of(norm.Weights()[0].Dims...).Bytes()
		}
	}
	return bytes
}

// Forward implements [Layer].
func (b Block) Forward(s Scope, x *g.Node) *g.Node {
	x = b.addSublayer(s, x, b.MixerNorm, b.Mixer, b.MixerOutputNorm)
	return b.addSublayer(s, x, b.MLPNorm, b.MLP, b.MLPOutputNorm)
}

func (b Block) addSublayer(s Scope, stream *g.Node, inputNorm Norm, sublayer Sublayer, outputNorm Norm) *g.Node {
	x := stream
	if inputNorm != nil {
		x = inputNorm.Forward(s, x)
	}
	if outputNorm == nil && b.ResidualScale == 0 {
		return sublayer.Forward(s, x, stream) // the addition is fused into the sublayer's last product
	}
	y := sublayer.Forward(s, x, nil)
	if outputNorm != nil {
		y = outputNorm.Forward(s, y)
	}
	if b.ResidualScale != 0 {
		y = g.Scale(y, b.ResidualScale)
	}
	return g.Add(stream, y)
}
