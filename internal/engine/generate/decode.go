package generate

import (
	"errors"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// decode gives each row its next Stride tokens, or as many as end it.
//
// All that a step needs, but for its tokens, is known in advance. So the input has a batch of size
// rows for each step, and the device carries the tokens from one to the next.
func (s *Sampler) decode(rows []*row) error {
	m := s.Model
	size := m.Ops.Pad(len(rows))
	var tokens model.Tokens
	slots, uniform := slices.Repeat([]int32{noSlot}, s.Stride*size), make([]float32, s.Stride*size)
	for i := range slots {
		if i%size >= len(rows) || len(rows[i%size].Tokens)+i/size >= rows[i%size].end {
			tokens.Add(0, 0, nn.Context{})
			continue
		}
		r := rows[i%size]
		at := len(r.Tokens) + i/size
		tokens.Add(r.fed(len(r.Tokens)), len(r.prefix.tokens)+at, r.context(at))
		slots[i], uniform[i] = r.own.Slot(at), r.uniform(at)
	}
	in := m.Place(&tokens, len(slots), s.pages, false)
	defer in.Free()
	in.Values["slots"], in.Values["uniform"] = m.Device.Ints(slots), m.Device.Floats(uniform)
	type key struct {
		inputs      string
		pages, size int
		how         nn.Sampling
	}
	out, err := m.Run(key{in.Shapes(), s.pages, size, s.Sampling}, func() g.Program { return s.decoding(in, size) }, m.Weights, s.cache, in.Values)
	if err != nil {
		return err
	}
	defer out.Free()
	next, nextErr := out["next"].Ints()
	logProbs, logProbsErr := out["logprobs"].Floats()
	entropy, entropyErr := out["entropy"].Floats()
	margins, marginsErr := make([]float32, len(slots)), error(nil)
	if s.Margins {
		margins, marginsErr = out["margins"].Floats()
	}
	if err := errors.Join(nextErr, logProbsErr, entropyErr, marginsErr); err != nil {
		return err
	}
	for first, r := range rows {
		for i := first; i < len(slots) && r.Finish == ""; i += size {
			if err := s.record(r, next[i], logProbs[i], entropy[i], margins[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// decoding is the program for decode.
func (s *Sampler) decoding(in model.Input, size int) g.Program {
	b, floats := s.Model.NewGraph(), g.Zeros(g.F32.Of(in.Size))
	names := []string{"next", "logprobs", "entropy"}
	state := []*g.Node{g.Rows(in.Param("tokens"), g.Int(0), size), in.Param("tokens"), floats, floats}
	if s.Margins {
		names, state = append(names, "margins"), append(state, floats)
	}
	firstCache := len(state)
	for layer := range b.Layers {
		for _, name := range []string{model.LayerPrefix(layer) + keysName, model.LayerPrefix(layer) + valuesName} {
			names, state = append(names, name), append(state, s.cache.Param(name))
		}
	}
	// The state is the tokens to feed, then the values of names.
	step := func(i *g.Node, state []*g.Node) []*g.Node {
		start := g.Mul(i, g.Int(size))
		now := func(all *g.Node) *g.Node { return g.Rows(all, start, min(size, all.Dims[0])) }
		x, angles, slots := b.Embed(state[0]), now(in.Param("angles")), now(in.Param("slots"))
		for layer, window := range b.Windows {
			view, cached := in.View(window), state[firstCache+2*layer:]
			cache := nn.Cache{Keys: cached[0], Values: cached[1]}
			x = cachedLayer(b, layer, x, angles, slots, nn.View{Pages: now(view.Pages), Ranges: now(view.Ranges)}, &cache)
			cached[0], cached[1] = cache.Keys, cache.Values
		}
		normed, head := b.Head(x)
		drawn := b.Ops.Draw(normed, head, now(in.Param("uniform")), s.Sampling)
		for i, result := range drawn {
			state[0], state[1+i] = drawn[0], g.SetRows(state[1+i], start, result)
		}
		return state
	}
	if in.Size == size {
		state = step(g.Int(0), state)
	} else {
		state = g.For(g.Int(in.Size/size), state, step)
	}
	outputs := g.Named{}
	for i, name := range names {
		outputs[name] = state[1+i]
	}
	return g.Build(outputs, nil)
}
