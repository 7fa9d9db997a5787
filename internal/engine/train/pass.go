package train

import (
	"context"
	"errors"
	"slices"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// pass takes one micro-batch through the model, and perhaps back.
type pass struct {
	model    *model.Model
	examples []*Example
	batch    *microBatch
	mode     mode
	shapes   string
	held     []xla.Values // for each stage so far, its input and what its forward program kept
	incoming xla.Values   // on the way back, the gradient in the next stage's outputs

	layers []int               // whose hidden states are wanted
	states map[int][][]float32 // of those layers, for each token of the batch
}

// A recorder takes a trained token's log-probability and entropy.
type recorder = func(t *loss.Token, logProb, entropy float64)

func newPass(m *model.Model, device *xla.Device, examples []*Example, how mode) *pass {
	batch := place(m, examples)
	shapes := batch.Shapes()
	if how.top > 0 && !how.choose {
		batch.placeOthers(m.Device, how.top)
	}
	batch.MoveTo(device)
	return &pass{model: m.On(device), examples: examples, batch: batch, mode: how, shapes: shapes, states: map[int][][]float32{}}
}

func (p *pass) free() {
	p.batch.Free()
	p.incoming.Free()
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
	if s.kind != "head" {
		k.mode.top, k.mode.choose = 0, false
	}
	return p.model.Run(k, func() g.Program { return s.build(p.model, p.batch.Input, p.mode, backward) },
		append(scopes, p.batch.Values, p.model.Weights.Under(s.prefix()))...)
}

// forward hands each trained token to record. Unless it will go back, it frees each stage's input as soon as it can.
func (p *pass) forward(ctx context.Context, willGoBack bool, record recorder) error {
	held := xla.Values{}
	for i, s := range stagesOf(p.model) {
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
		if held = next; i < p.model.Layers && slices.Contains(p.layers, i) {
			if err := p.keepStates(i, held["x"]); err != nil {
				held.Free()
				return err
			}
		}
	}
	head := p.held[len(p.held)-1]
	logProbs, entropy, err := scoresIn(head)
	if err != nil {
		return err
	}
	for i, token := range p.batch.scored {
		record(token, float64(logProbs[i]), float64(entropy[i]))
	}
	if p.mode.top > 0 {
		err = p.recordTop(head, logProbs)
	}
	if err != nil || !p.mode.hidden {
		return err
	}
	if err := p.keepStates(p.model.Layers, head["hidden"]); err != nil || !willGoBack {
		return err
	}
	for _, e := range p.batch.examples {
		e.Hidden = Mean(e.states(p.states[p.model.Layers]).Tokens)
	}
	return nil
}

func scoresIn(head xla.Values) (logProbs, entropy []float32, err error) {
	logProbs, err = head["logprobs"].Floats()
	entropy, entropyErr := head["entropy"].Floats()
	return logProbs, entropy, errors.Join(err, entropyErr)
}

func (p *pass) keepStates(layer int, states *xla.Buffer) error {
	values, err := states.Floats()
	p.states[layer] = slices.Collect(slices.Chunk(values, p.model.Hidden))
	return err
}

// scoreColder follows forward. It runs the head again, at half the temperature.
func (p *pass) scoreColder(ctx context.Context) (logProbs, entropy []float32, err error) {
	coldness, err := p.batch.Values["coldness"].Floats()
	if err != nil {
		return nil, nil, err
	}
	for i := range coldness {
		coldness[i] *= 2
	}
	colder := xla.Values{"coldness": p.model.Device.Floats(coldness)}
	defer colder.Free()
	out, err := p.run(ctx, stage{kind: "head"}, false, colder, xla.Values{"x": p.held[len(p.held)-1]["x"]})
	if err != nil {
		return nil, nil, err
	}
	defer out.Free()
	return scoresIn(out)
}

// pushes are the gradients of the loss in the head's results.
func (p *pass) pushes() xla.Values {
	size, width, device := p.batch.Size, p.model.Hidden, p.model.Device
	logProbs, entropy := make([]float32, 0, size), make([]float32, 0, size)
	for _, e := range p.batch.examples {
		for _, t := range e.Tokens {
			logProbs, entropy = append(logProbs, float32(-e.Weight*t.G)), append(entropy, float32(-e.Weight*t.GEntropy))
		}
	}
	all := xla.Values{}
	if p.mode.top > 0 {
		all["beside"+gradSuffix] = p.pushTop(logProbs)
	}
	all["logprobs"+gradSuffix], all["entropy"+gradSuffix] = device.Floats(logProbs[:size]), device.Floats(entropy[:size])
	if !p.mode.hidden {
		return all
	}
	hidden := make([]float32, size*width)
	for _, e := range p.batch.examples {
		for _, at := range e.Trained {
			for i, push := range e.GHidden {
				hidden[(e.start+at)*width+i] = float32(-push / float64(len(e.Trained)))
			}
		}
	}
	all["hidden"+gradSuffix] = device.Floats(hidden, size, width)
	return all
}

// goBack takes the gradient through stage i. It adds the weights' gradients to grads, or returns them apart.
func (p *pass) goBack(ctx context.Context, i int, s stage, grads xla.Values) (xla.Values, error) {
	if s.kind == "head" {
		p.incoming = p.pushes()
	}
	out, err := p.run(ctx, s, true, p.incoming, p.held[i], grads.Under(s.prefix()))
	if err != nil {
		return nil, err
	}
	p.incoming.Free()
	p.held[i].Free()
	p.incoming["y"+gradSuffix] = out["x"+gradSuffix]
	delete(out, "x"+gradSuffix)
	return out, nil
}
