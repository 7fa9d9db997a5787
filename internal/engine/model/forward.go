package model

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// A Graph builds one program out of parts of a model's forward pass.
type Graph struct {
	// Params holds the weights that were used so far, by their names in the program.
	Params g.Named
	// Input returns one of the per-token inputs by name. It starts as [Input.Param].
	Input func(name string) *g.Node
	// RelativeNames leaves the layer's prefix out of the names of weights, so that one program serves many layers.
	RelativeNames bool

	model         *Model
	hasEmbeddings bool
}

// NewGraph starts a program for inputs of the same shapes as in.
func (m *Model) NewGraph(in Input) *Graph {
	return &Graph{Params: g.Named{}, Input: in.Param, model: m, hasEmbeddings: in.Values[embeddingsInput] != nil}
}

// A Scope is what a module sees while it adds itself to a graph.
type Scope struct {
	Ops        nn.Ops
	MatmulType g.DType // the type that matrix products round their operands to
	// Cache holds the layer's state, which a module replaces as it goes. It is nil when whole texts are scored.
	Cache g.Named

	graph   *Graph
	adapter Adapter
	prefix  string // of the layer; empty outside the layers
}

func (b *Graph) scope(prefix string, cache g.Named) Scope {
	m := b.model
	return Scope{Ops: m.Ops, MatmulType: m.DType, Cache: cache, graph: b, adapter: m.Adapter, prefix: prefix}
}

// VocabSize is the number of the model's own token ids.
func (s Scope) VocabSize() int { return s.graph.model.VocabSize }

// Input returns one of the per-token inputs that the module has declared.
func (s Scope) Input(name string) *g.Node { return s.graph.Input(name) }

// Weight returns one of the weights that the module has declared, or nil if the model has none of that name.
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

// Embed takes token ids [T] to the first hidden states [T, Hidden].
// Where the input has a vector in place of a token, that vector is the state.
func (b *Graph) Embed(tokens *g.Node) *g.Node {
	states := b.embedTokens(tokens)
	if !b.hasEmbeddings {
		return states
	}
	isGiven := g.Equal(g.Reshape(b.Input(hasEmbeddingInput), -1, 1), g.Int(1))
	return g.Where(isGiven, b.Input(embeddingsInput), states)
}

func (b *Graph) embedTokens(tokens *g.Node) *g.Node {
	s := b.scope("", nil)
	lookup := func(tokens *g.Node) *g.Node { return b.model.Embedding.Forward(s, tokens) }
	if s.adapter == nil {
		return lookup(tokens)
	}
	return s.adapter.Embed(s, tokens, lookup)
}

// Layer takes x [T, Hidden] through layer i. With a cache, it replaces that map's entries by their new values.
func (b *Graph) Layer(i int, x *g.Node, cache g.Named) *g.Node {
	return b.model.Layers[i].Forward(b.scope(b.model.LayerPrefix(i), cache), x)
}

// Head returns the two factors of the named head's outputs, from the last layer's result [T, Hidden].
// They stay apart because the logits of all tokens would not fit in memory.
func (b *Graph) Head(name string, x *g.Node) (normed, weight *g.Node) {
	s := b.scope("", nil)
	module := name
	if b.model.Heads[name].Tied {
		module = b.model.Embedding.Name
	}
	return b.model.FinalNorm.Forward(s, x), s.Weight(module + WeightSuffix)
}

// LastHidden is the first result of Head, but always in float32.
func (b *Graph) LastHidden(x *g.Node) *g.Node {
	s := b.scope("", nil)
	s.Ops = nn.Plain{MatmulType: g.F32}
	return b.model.FinalNorm.Forward(s, x)
}
