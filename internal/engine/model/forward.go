package model

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// A Graph builds one program out of parts of a model's forward pass.
type Graph struct {
	// Params holds the weights that were used so far, by their names in the program.
	Params g.Named
	// Input returns a per-token input by name. It defaults to [Input.Param]. Decoding replaces it, to slice the inputs.
	Input func(name string) *g.Node
	// RelativeNames leaves the layer's prefix out of the names of weights, so that one program serves many layers.
	RelativeNames bool
	// ForcedExperts, if set, is [nn.Router]'s Forced for the layers that are added next.
	ForcedExperts *g.Node
	// PreferredExperts gains the router's own choices [T, K] from each layer with experts that is added.
	PreferredExperts []*g.Node

	model         *Model
	ops           nn.Ops
	hasEmbeddings bool
	decoding      bool // each token belongs to another text
}

// NewGraph starts a program for inputs of the same shapes as in.
func (m *Model) NewGraph(in Input) *Graph {
	ops := m.Ops
	if !in.layout.Consecutive {
		ops = ops.Decoding()
	}
	return &Graph{
		Params:        g.Named{},
		Input:         in.Param,
		model:         m,
		ops:           ops,
		hasEmbeddings: in.Values[embeddingsInput] != nil,
		decoding:      !in.layout.Consecutive,
	}
}

// A Scope is what a module sees while it adds itself to a graph.
type Scope struct {
	Ops        nn.Ops
	MatmulType g.DType // the type that matrix products round their operands to
	// Cache holds the layer's sampling state, whose entries a module replaces with their new values.
	// It is nil in training and scoring.
	Cache g.Named

	graph   *Graph
	adapter Adapter
	prefix  string // the layer's weight prefix; empty outside the layers
}

func (gr *Graph) scope(prefix string, cache g.Named) Scope {
	m := gr.model
	return Scope{Ops: gr.ops, MatmulType: m.DType, Cache: cache, graph: gr, adapter: m.Adapter, prefix: prefix}
}

// VocabSize is the size of the model's vocabulary, without any ids that an adapter adds.
func (s Scope) VocabSize() int { return s.graph.model.VocabSize }

// Input returns one of the per-token inputs that the module has declared.
func (s Scope) Input(name string) *g.Node { return s.graph.Input(name) }

// Weight returns a weight that the module has declared, or nil if the model has no weight of that name.
func (s Scope) Weight(name string) *g.Node {
	buffer := s.graph.model.Weights[s.prefix+name]
	if buffer == nil {
		return nil
	}
	if !s.graph.RelativeNames {
		name = s.prefix + name
	}
	params := s.graph.Params
	if params[name] == nil {
		params[name] = g.Param(name, buffer.Shape)
	}
	if buffer.Skip > 0 { // the matrix is read from a mapped file, where it is not aligned
		return g.Inset(params[name], buffer.Skip)
	}
	return params[name]
}

// Embed takes token ids [T] to the first layer's input.
// Where [Tokens.AddEmbedding] supplied a vector in place of a token, that vector takes the place of its embedding.
func (gr *Graph) Embed(tokens *g.Node) *g.Node {
	tokens = tokensOfFirstDevice(tokens, gr.model.Device.Parts())
	vectors := gr.embedTokens(tokens)
	if gr.hasEmbeddings {
		hasVector := g.Equal(g.Reshape(gr.Input(hasEmbeddingInput), -1, 1), g.Int(1))
		vectors = g.Where(hasVector, gr.Input(embeddingsInput), vectors)
	}
	then := gr.model.Embedding.Then
	if then == nil {
		return vectors
	}
	return then.Forward(gr.scope("", nil), tokens, vectors)
}

func (gr *Graph) embedTokens(tokens *g.Node) *g.Node {
	s := gr.scope("", nil)
	lookup := func(tokens *g.Node) *g.Node { return gr.model.Embedding.Forward(s, tokens) }
	if s.adapter == nil {
		return lookup(tokens)
	}
	return s.adapter.Embed(s, tokens, lookup)
}

// Layer applies layer i to x [T, Hidden]. If cache is not nil, its entries are replaced by their new values.
func (gr *Graph) Layer(i int, x *g.Node, cache g.Named) *g.Node {
	return gr.model.Layers[i].Forward(gr.scope(gr.model.LayerPrefix(i), cache), x)
}

// hiddenPart returns the hidden states [T, Hidden] in what one layer passes to the next. See [Config.StreamSize].
func (gr *Graph) hiddenPart(x *g.Node) *g.Node {
	if x.Dims[1] == gr.model.HiddenSize {
		return x
	}
	return g.Slice(x, 0, gr.model.HiddenSize)
}
