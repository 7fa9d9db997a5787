package generate

import (
	"context"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// prefillTokens is how many prompt tokens one pass takes: enough to keep a device busy.
const prefillTokens = 512

// prefill puts the keys of prefixes in the cache, and then those of the tokens that rows were given.
func (s *Sampler) prefill(ctx context.Context, prefixes []*prefix, rows []*row) (err error) {
	var tokens model.Tokens
	var slots []int32
	flush := func() {
		if len(slots) > 0 && err == nil {
			err = s.read(ctx, &tokens, slots)
		}
		tokens, slots = model.Tokens{}, nil
	}
	add := func(token int32, position int, seen nn.Context, slot int32) {
		tokens.Add(token, position, seen)
		if slots = append(slots, slot); len(slots) == prefillTokens {
			flush()
		}
	}
	for _, shared := range prefixes {
		for at, token := range shared.tokens {
			add(token, at, nn.Context{Own: nn.Span{Sequence: &shared.Sequence, To: at + 1}}, shared.Slot(at))
		}
	}
	for _, r := range rows {
		for ; r.known < len(r.Tokens); r.known++ {
			add(r.fed(r.known), len(r.prefix.tokens)+r.known, r.context(r.known), r.own.Slot(r.known))
		}
	}
	flush()
	return err
}

// read runs one layer at a time. Prompts come in many sizes, and a single layer compiles quickly.
func (s *Sampler) read(ctx context.Context, tokens *model.Tokens, slots []int32) error {
	m := s.Model
	in := m.Place(tokens, m.Ops.Pad(len(slots)), s.pages, true)
	defer in.Free()
	in.Values["slots"] = m.Device.Ints(model.Padded(slots, in.Size, noSlot))
	type embedding struct{ size int }
	type layerKey struct {
		inputs      string
		pages, form int
	}
	shapes := in.Shapes()
	out, err := m.Run(embedding{in.Size}, func() g.Program {
		return g.Build(g.Named{"y": m.NewGraph().Embed(in.Param("tokens"))}, nil)
	}, in.Values, m.Weights)
	for layer := 0; layer < m.Layers && err == nil; layer++ {
		prefix, x := model.LayerPrefix(layer), xla.Values{"x": out["y"]}
		out, err = m.Run(layerKey{shapes, s.pages, m.LayerForms[layer]}, func() g.Program {
			b, shape := m.NewGraph(), s.cache[prefix+keysName].Shape
			b.Relative = true
			cache := nn.Cache{Keys: g.Param(keysName, shape), Values: g.Param(valuesName, shape)}
			y := cachedLayer(b, layer, x.Param("x"), in.Param("angles"), in.Param("slots"), in.View(m.Windows[layer]), &cache)
			return g.Build(g.Named{"y": y, keysName: cache.Keys, valuesName: cache.Values}, nil)
		}, x, in.Values, s.cache.Under(prefix), m.Weights.Under(prefix))
		x.Free()
	}
	if out.Free(); err != nil {
		return err
	}
	return context.Cause(ctx)
}
