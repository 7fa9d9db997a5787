package train

import (
	"context"
	"errors"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/graph"
	"github.com/rlpipe/rlpipe/internal/loss"
	"github.com/rlpipe/rlpipe/internal/model"
	"github.com/rlpipe/rlpipe/internal/xla"
)

// pass takes one micro-batch through the model, and perhaps back.
type pass struct {
	model  *model.Model
	batch  *microBatch
	mode   mode
	shapes string
	held   []xla.Values // for each stage so far, its input and what its forward program kept
}

func newPass(m *model.Model, examples []*Example, how mode) *pass {
	batch := place(m, examples)
	return &pass{model: m, batch: batch, mode: how, shapes: batch.Shapes()}
}

func (p *pass) free() {
	p.batch.Free()
	for _, values := range p.held {
		values.Free()
	}
}

func (p *pass) run(ctx context.Context, s stage, backward bool, scopes ...xla.Scope) (xla.Values, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	type key struct {
		kind, shapes string
		form         int
		mode         mode
		backward     bool
	}
	k := key{s.kind, p.shapes, s.form, p.mode, backward}
	if s.kind != "layer" {
		k.shapes = p.batch.Values["tokens"].String() // it does not attend
	}
	return p.model.Run(k, func() g.Program { return s.build(p.model, p.batch.Input, p.mode, backward) },
		append(scopes, p.batch.Values, p.model.Weights.Under(s.prefix()))...)
}

// forward hands each trained token to record, with its log-probability and entropy.
// Unless it will go back, it frees each stage's input as soon as it can.
func (p *pass) forward(ctx context.Context, willGoBack bool, record func(t *loss.Token, logProb, entropy float64)) error {
	held := xla.Values{}
	for _, s := range stagesOf(p.model) {
		p.held = append(p.held, held)
		out, err := p.run(ctx, s, false, held)
		if err != nil {
			return err
		}
		if s.kind != "head" && !willGoBack {
			held.Free()
		}
		next := xla.Values{"x": out["y"]}
		for name, buffer := range out {
			if name != "y" {
				held[name] = buffer
			}
		}
		held = next
	}
	head := p.held[len(p.held)-1]
	logProbs, err := head["logprobs"].Floats()
	entropy, entropyErr := head["entropy"].Floats()
	if err := errors.Join(err, entropyErr); err != nil {
		return err
	}
	for i, token := range p.batch.scored {
		record(token, float64(logProbs[i]), float64(entropy[i]))
	}
	return nil
}

// backward adds the gradient of the batch's loss to grads.
func (p *pass) backward(ctx context.Context, grads xla.Values) error {
	logProbs, entropy := make([]float32, 0, p.batch.Size), make([]float32, 0, p.batch.Size)
	for _, row := range p.batch.rows {
		for _, t := range row.Tokens {
			logProbs, entropy = append(logProbs, float32(-row.Weight*t.G)), append(entropy, float32(-row.Weight*t.GEntropy))
		}
	}
	incoming := xla.Values{
		"logprobs" + gradSuffix: p.model.Device.Floats(logProbs[:p.batch.Size]),
		"entropy" + gradSuffix:  p.model.Device.Floats(entropy[:p.batch.Size]),
	}
	defer incoming.Free()
	for i, s := range slices.Backward(stagesOf(p.model)) {
		if s.kind == "embedding" && !p.mode.full {
			break
		}
		out, err := p.run(ctx, s, true, incoming, p.held[i], grads.Under(s.prefix()))
		if err != nil {
			return err
		}
		incoming.Free()
		p.held[i].Free()
		incoming["y"+gradSuffix] = out["x"+gradSuffix]
	}
	return nil
}

// Score hands record each trained token of examples with its log-probability and entropy under m.
// It takes up to batchTokens tokens at a time.
func Score(ctx context.Context, m *model.Model, examples []*Example, batchTokens int, record func(t *loss.Token, logProb, entropy float64)) error {
	for _, batch := range pack(examples, limitsFor(m, batchTokens)) {
		p := newPass(m, batch, mode{})
		err := p.forward(ctx, false, record)
		if p.free(); err != nil {
			return err
		}
	}
	return nil
}
