package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"

	g "github.com/rlpipe/rlpipe/internal/graph"
	"github.com/rlpipe/rlpipe/internal/model"
	"github.com/rlpipe/rlpipe/internal/nn"
	"github.com/rlpipe/rlpipe/internal/xla"
)

// prefillTokens is how many prompt tokens one pass takes: enough to keep a device busy.
const prefillTokens = 512

func cacheNames(layer int) (keys, values string) {
	return fmt.Sprint("keys ", layer), fmt.Sprint("values ", layer)
}

// fitDevice chooses the sizes that the user did not.
func (s *Sampler) fitDevice() {
	m, rows := s.Model, 256
	if m.Device.IsCPU() {
		rows = 64
	}
	perPage := 2 * m.Layers * m.Ops.CacheShape(1, m.KeyHeads, m.HeadSize).Bytes()
	s.MaxRows, s.CacheTokens = cmp.Or(s.MaxRows, rows), cmp.Or(s.CacheTokens, max(1, m.Device.Memory()/4/perPage)*nn.PageSize)
}

// reserve makes the cache hold at least so many pages. Its size is compiled into the programs, so
// it grows in large steps.
func (s *Sampler) reserve(pages int) {
	if pages <= s.pages {
		return
	}
	s.pages = max(pages, min(1<<bits.Len(uint(pages-1)), nn.Pages(s.CacheTokens)))
	s.cache.Free()
	s.cache = xla.Values{}
	m := s.Model
	for layer := range m.Layers {
		keys, values := cacheNames(layer)
		shape := m.Ops.CacheShape(s.pages, m.KeyHeads, m.HeadSize)
		s.cache[keys], s.cache[values] = m.Device.Zeros(shape), m.Device.Zeros(shape)
	}
}

// pass is the tokens of one call, and the slots for their keys.
type pass struct {
	model.Tokens
	slots   []int32
	uniform []float32 // one for each token when the next ones are to be drawn, else nil
}

func (s *Sampler) prefill(ctx context.Context, prefixes []*prefix) error {
	var p pass
	flush := func() error {
		if len(p.IDs) == 0 {
			return nil
		}
		_, err := s.run(&p)
		p = pass{}
		return errors.Join(err, context.Cause(ctx))
	}
	for _, shared := range prefixes {
		for at, token := range shared.tokens {
			p.Add(token, at, nn.Context{Own: nn.Span{Sequence: &shared.Sequence, To: at + 1}})
			if p.slots = append(p.slots, shared.Slot(at)); len(p.slots) == prefillTokens {
				if err := flush(); err != nil {
					return err
				}
			}
		}
	}
	return flush()
}

type drawn struct {
	tokens            []int32
	logProbs, entropy []float32
}

func (s *Sampler) decode(rows []*row) (drawn, error) {
	var p pass
	for _, r := range rows {
		token, at, context := r.next()
		p.Add(token, len(r.prefix.tokens)+at, context)
		p.slots, p.uniform = append(p.slots, r.own.Slot(at)), append(p.uniform, r.uniform())
	}
	out, err := s.run(&p)
	if err != nil {
		return drawn{}, err
	}
	defer out.Free()
	var d drawn
	var errs [3]error
	d.tokens, errs[0] = out["next"].Ints()
	d.logProbs, errs[1] = out["logprobs"].Floats()
	d.entropy, errs[2] = out["entropy"].Floats()
	return d, errors.Join(errs[:]...)
}

func (s *Sampler) run(p *pass) (xla.Values, error) {
	m, draws := s.Model, p.uniform != nil
	in := m.Place(&p.Tokens, m.Ops.Pad(len(p.IDs)), s.pages, !draws)
	defer in.Free()
	in.Values["slots"] = m.Device.Ints(model.Padded(p.slots, in.Size, math.MaxInt32))
	if draws {
		in.Values["uniform"] = m.Device.Floats(model.Padded(p.uniform, in.Size, 0))
	}
	type key struct {
		inputs string
		pages  int
		how    nn.Sampling
	}
	return m.Run(key{in.Shapes(), s.pages, s.Sampling}, func() g.Program { return s.program(in, draws) }, in.Values, s.cache, m.Weights)
}

// program runs every layer on the input and adds its keys to the cache. Only if it draws tokens
// does anything reach the output layer.
func (s *Sampler) program(in model.Input, draws bool) g.Program {
	b, outputs := s.Model.NewGraph(), g.Named{}
	x, angles := b.Embed(in.Param("tokens")), b.Angles(in.Param("positions"))
	for layer, window := range b.Windows {
		x = b.Layer(layer, x, angles, func(q, k, v *g.Node) *g.Node {
			keys, values := cacheNames(layer)
			mixed, cache := b.Ops.AttendCached(q, k, v, in.Param("slots"), nn.Cache{Keys: s.cache.Param(keys), Values: s.cache.Param(values)}, in.View(window))
			outputs[keys], outputs[values] = cache.Keys, cache.Values
			return mixed
		})
	}
	if draws {
		outputs["next"], outputs["logprobs"], outputs["entropy"] = b.Ops.Draw(b.Logits(x, b.HeadWeights()), in.Param("uniform"), s.Sampling)
	}
	return g.Build(outputs, nil)
}
