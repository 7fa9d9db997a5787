package generate

import (
	"context"
	"maps"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// An uncachedToken is a known token whose state is not in the KV cache yet.
type uncachedToken struct {
	id       int32
	position int
	context  nn.Context
	slot     int32
	states   model.StateSlots
}

// prefill fills the KV cache with all that the rows know and it lacks.
func (s *Sampler) prefill(ctx context.Context, rows []*row) error {
	for tokens := takeUncached(rows); len(tokens) > 0; {
		taken, size := s.nextPass(tokens)
		if err := s.prefillChunk(tokens[:taken], size); err != nil {
			return err
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		tokens = tokens[taken:]
	}
	return nil
}

// takeUncached returns the tokens to prefill, and counts them as cached. First come the rows' prompts,
// and then their own tokens, such as a tool's output or all that a preempted row had sampled.
func takeUncached(rows []*row) (tokens []uncachedToken) {
	for _, r := range rows {
		prompt := r.shared
		if prompt.cached {
			continue
		}
		for i, id := range prompt.tokens {
			context := nn.Context{Own: nn.Span{Sequence: &prompt.Sequence, To: i + 1}}
			tokens = append(tokens, uncachedToken{id, i, context, prompt.Slot(i), prompt.prefillSlots(i)})
		}
		prompt.cached = true
	}
	for _, r := range rows {
		for ; r.cached < len(r.Tokens); r.cached++ {
			i := r.cached
			token := uncachedToken{r.tokenAt(i), r.positionAt(i), r.contextAt(i), r.own.Slot(i), r.prefillSlots(i)}
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// prefillChunk runs one layer at a time. Chunks come in several sizes, and a single layer compiles quickly.
func (s *Sampler) prefillChunk(chunk []uncachedToken, size int) error {
	m := s.Model
	var tokens model.Tokens
	var slots []int32
	for _, token := range chunk {
		tokens.AddCached(token.id, token.position, token.context, token.states)
		slots = append(slots, token.slot)
	}
	in := m.Upload(&tokens, model.Layout{Size: size, Pages: s.size.pages, Consecutive: true})
	defer in.Free()
	in.Values[model.SlotsInput] = m.Device.Ints(model.Padded(slots, in.Size, noSlot))

	type embeddingKey struct{ shapes string }
	type layerKey struct {
		shapes string
		cache  cacheSize
		kind   int
	}
	embed := func() g.Program {
		return g.Build(g.Named{"y": m.NewGraph(in).Embed(in.Param(model.TokensInput))}, nil)
	}
	out, err := m.Run(embeddingKey{in.ShapesOutsideLayers()}, embed, in.Values, m.Weights)
	if err != nil {
		return err
	}
	shapes := in.Shapes()
	for layer, kind := range m.LayerKinds {
		prefix := m.LayerPrefix(layer)
		hidden := xla.Values{"x": out["y"]}
		build := func() g.Program { return s.prefillProgram(layer, in, hidden.Param("x")) }
		out, err = m.Run(layerKey{shapes, s.size, kind}, build,
			hidden, in.Values, s.cache.Under(prefix), m.Weights.Under(prefix))
		hidden.Free()
		if err != nil {
			return err
		}
	}
	out.Free()
	return nil
}

// prefillProgram takes x through one layer to "y", and updates that layer's cache in place.
func (s *Sampler) prefillProgram(layer int, in model.Input, x *g.Node) g.Program {
	graph := s.Model.NewGraph(in)
	graph.RelativeNames = true
	cache := g.Named{}
	for name, state := range s.cacheShapes[layer] {
		cache[name] = g.Param(name, state.Shape)
	}
	outputs := g.Named{"y": graph.Layer(layer, x, cache)}
	maps.Copy(outputs, cache)
	return g.Build(outputs, nil)
}
