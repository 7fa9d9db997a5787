package model

// This file has Gemma 4's layer. In the small models, a layer reads more than the hidden state of the layer before:
// an input of its own that the embedding makes, and perhaps the keys and values of an earlier layer.
// Those travel from layer to layer beside the hidden state, so the trainer and the sampler need not know of them.

import (
	"errors"
	"fmt"
	"math"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// A gemma4Stream lays out what one layer passes to the next: the hidden state, the shared keys and values of each
// layer type, and the inputs of all layers. The next layer's input always comes first, so layers share a program.
type gemma4Stream struct {
	hiddenSize int
	shared     []sharedType
	inputSize  int // of one layer; 0 if layers have no inputs of their own
	layers     int
}

// A sharedType is a layer type whose last layers read the keys and values of an earlier layer.
type sharedType struct {
	typ  layerType
	size int // of one token's keys, and of its values
}

// streamParts is a stream that has been taken apart.
type streamParts struct {
	hidden *g.Node
	shared map[layerType]*keysAndValues
	inputs *g.Node // [T, layers * inputSize], or nil
}

func (s *gemma4Stream) sideChannels() int {
	width := s.layers * s.inputSize
	for _, shared := range s.shared {
		width += 2 * shared.size
	}
	return width
}

// shareKeys makes room for the keys and values that later layers read, and marks the layers that provide them.
func (s *gemma4Stream) shareKeys(layers []gemma4Layer) error {
	providers := map[layerType]*gemma4Layer{}
	for i := range layers {
		layer := &layers[i]
		if !layer.attention().KeysFromEarlierLayer {
			providers[layer.typ] = layer
			continue
		}
		provider := providers[layer.typ]
		if provider == nil || provider.Heads() != layer.Heads() {
			return fmt.Errorf("num_kv_shared_layers leaves layer %d with no earlier layer like itself", i)
		}
		if !provider.providesKeys {
			provider.providesKeys = true
			s.shared = append(s.shared, sharedType{typ: layer.typ, size: layer.attention().K.Out})
		}
	}
	return nil
}

func (s *gemma4Stream) split(stream *g.Node) streamParts {
	if s.sideChannels() == 0 {
		return streamParts{hidden: stream}
	}
	end := 0
	next := func(size int) *g.Node {
		end += size
		return g.Slice(stream, end-size, end)
	}
	parts := streamParts{hidden: next(s.hiddenSize), shared: map[layerType]*keysAndValues{}}
	for _, shared := range s.shared {
		parts.shared[shared.typ] = &keysAndValues{keys: next(shared.size), values: next(shared.size)}
	}
	if s.inputSize > 0 {
		parts.inputs = next(s.layers * s.inputSize)
	}
	return parts
}

func (s *gemma4Stream) join(parts streamParts) *g.Node {
	stream := parts.hidden
	for _, shared := range s.shared {
		keys := g.Reshape(parts.shared[shared.typ].keys, -1, shared.size)
		values := g.Reshape(parts.shared[shared.typ].values, -1, shared.size)
		stream = g.Concat(stream, g.Concat(keys, values))
	}
	if parts.inputs == nil {
		return stream
	}
	return g.Concat(stream, parts.inputs)
}

// gemma4StreamStart is the [EmbeddingStage] that makes the first layer's stream.
// A layer's input is the sum of a vector from Table and of a normed projection of the token's embedding.
type gemma4StreamStart struct {
	Table      Embedding
	Projection Linear
	Norm       RMSNorm

	stream *gemma4Stream
}

func (e gemma4StreamStart) Weights() []Weight {
	if e.stream.inputSize == 0 {
		return nil
	}
	return slices.Concat(e.Table.Weights(), e.Projection.Weights(), e.Norm.Weights())
}

func (gemma4StreamStart) Inputs() []TokenInput { return nil }

func (e gemma4StreamStart) NeedsIDs() bool { return e.stream.inputSize > 0 }

func (e gemma4StreamStart) Forward(s Scope, tokens, vectors *g.Node) *g.Node {
	count := tokens.Len()
	parts := streamParts{hidden: vectors, shared: map[layerType]*keysAndValues{}}
	for _, shared := range e.stream.shared {
		unset := g.Zeros(g.F32.Of(count, shared.size))
		parts.shared[shared.typ] = &keysAndValues{keys: unset, values: unset}
	}
	if e.stream.inputSize > 0 {
		projected := g.Scale(e.Projection.ForwardOnto(s, vectors, nil), 1/math.Sqrt(float64(e.Projection.In)))
		normed := e.Norm.Forward(s, g.Reshape(projected, count, -1, e.Norm.Size))
		looked := g.Scale(e.Table.Forward(s, tokens), math.Sqrt(float64(e.stream.inputSize)))
		parts.inputs = g.Scale(g.Add(g.Reshape(normed, count, -1), looked), 1/math.Sqrt2)
	}
	return e.stream.join(parts)
}

// layerScalar names the factor of a layer's output. It is a constant, which is not trained.
const layerScalar = "layer_scalar"

// A gemma4Layer is a Block, then a gated addition of the layer's own input, and then a constant factor.
type gemma4Layer struct {
	Block
	InputGate, InputProjection Linear
	InputNorm                  RMSNorm

	typ          layerType
	providesKeys bool // later layers read its keys and values
	stream       *gemma4Stream
}

func (l gemma4Layer) attention() Attention { return l.Mixer.(Attention) }

// Weights implements [Layer].
func (l gemma4Layer) Weights() []Weight {
	weights := l.Block.Weights()
	if l.stream.inputSize > 0 {
		weights = slices.Concat(weights, l.InputGate.Weights(), l.InputProjection.Weights(), l.InputNorm.Weights())
	}
	return append(weights, Weight{Name: layerScalar, Dims: []int{1}})
}

// ActivationBytes implements [Layer].
func (l gemma4Layer) ActivationBytes(matmulType g.DType) int {
	floats := l.stream.sideChannels()
	if l.stream.inputSize > 0 {
		floats += l.InputGate.Out + l.InputProjection.Out
	}
	return l.Block.ActivationBytes(matmulType) + g.F32.Size()*floats
}

// Forward implements [Layer].
func (l gemma4Layer) Forward(s Scope, stream *g.Node) *g.Node {
	parts := l.stream.split(stream)
	attention := l.attention()
	if l.providesKeys || attention.KeysFromEarlierLayer {
		attention.shared = parts.shared[l.typ]
	}
	block := l.Block
	block.Mixer = attention
	x := block.Forward(s, parts.hidden)

	if size := l.stream.inputSize; size > 0 {
		gated := s.Ops.GELUGate(l.InputGate.ForwardOnto(s, x, nil), g.Slice(parts.inputs, 0, size))
		x = g.Add(x, l.InputNorm.Forward(s, l.InputProjection.ForwardOnto(s, gated, nil)))
		if l.stream.layers > 1 {
			parts.inputs = g.Pad(g.Slice(parts.inputs, size, l.stream.layers*size), 0, size)
		}
	}
	parts.hidden = g.Mul(x, untrained(s.Weight(layerScalar)))
	return l.stream.join(parts)
}

// untrained returns a weight's value, through which no gradient flows.
func untrained(weight *g.Node) *g.Node { return g.CustomGrad([]*g.Node{weight}, nil, nil)[0] }

// splitLayer implements [layerSplitter].
func (l gemma4Layer) splitLayer(devices int) (Layer, error) {
	if len(l.stream.shared) > 0 {
		return nil, errors.New("tensor parallelism is not supported with num_kv_shared_layers")
	}
	var err error
	l.Block, err = splitBlock(l.Block, devices)
	return l, err
}
