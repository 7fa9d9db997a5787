package generate

import (
	"context"
	"maps"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// prefillChunk is how many tokens one pass takes: enough to keep a device busy.
const prefillChunk = 512

// An uncachedToken is a known token whose state is not in the KV cache yet.
type uncachedToken struct {
	id       int32
	position int
	context  nn.Context
	slot     int32
}

// prefill fills the KV cache for the prompts, and then for the rows' uncached tokens, such as a tool's output.
func (s *Sampler) prefill(ctx context.Context, prompts []*sharedPrompt, rows []*row) error {
	var tokens []uncachedToken
	for _, prompt := range prompts {
		for i, id := range prompt.tokens {
			context := nn.Context{Own: nn.Span{Sequence: &prompt.Sequence, To: i + 1}}
			tokens = append(tokens, uncachedToken{id, i, context, prompt.Slot(i)})
		}
	}
	for _, r := range rows {
		for i := r.cached; i < len(r.Tokens); i++ {
			tokens = append(tokens, uncachedToken{r.tokenAt(i), r.positionAt(i), r.contextAt(i), r.own.Slot(i)})
		}
		r.cached = len(r.Tokens)
	}
	for chunk := range slices.Chunk(tokens, prefillChunk) {
		if err := s.prefillChunk(chunk); err != nil {
			return err
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return nil
}

// prefillChunk runs one layer at a time. Chunks come in many sizes, and a single layer compiles quickly.
func (s *Sampler) prefillChunk(chunk []uncachedToken) error {
	m := s.Model
	var tokens model.Tokens
	var slots []int32
	for _, token := range chunk {
		tokens.Add(token.id, token.position, token.context)
		slots = append(slots, token.slot)
	}
	in := m.Upload(&tokens, model.Layout{Size: m.Ops.Pad(len(chunk)), Pages: s.pages, Consecutive: true})
	defer in.Free()
	in.Values[model.SlotsInput] = m.Device.Ints(model.Padded(slots, in.Size, noSlot))

	type embeddingKey struct{ shapes string }
	type layerKey struct {
		shapes      string
		pages, kind int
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
		out, err = m.Run(layerKey{shapes, s.pages, kind}, build,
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
