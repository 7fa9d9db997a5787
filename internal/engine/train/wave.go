package train

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// A wave is micro-batches that go through the model at once, each on a device of its own.
//
// With several devices each trained weight has one home, with its gradient and its moments. A program
// on another device fetches it for as long as it runs.
type wave []*pass

// packFor cuts examples so that the last wave too has work for every device.
func packFor(m *model.Model, examples []*Example, l limits) [][]*Example {
	if devices := len(m.Device.Peers()); devices > 1 {
		total, longest := 0, 0
		for _, group := range byPrompt(examples) {
			total += len(group[0].Prompt)
			for _, e := range group {
				total, longest = total+e.length(), max(longest, e.length())
			}
		}
		waves := total/(devices*l.usual) + 1
		l.usual = min(l.usual, total/(devices*waves)+longest)
	}
	return pack(examples, l)
}

// inWaves hands work each wave, and frees it afterwards.
func inWaves(m *model.Model, batches [][]*Example, how func(batch []*Example) mode, work func(wave) error) error {
	devices := m.Device.Peers()
	for some := range slices.Chunk(batches, len(devices)) {
		var w wave
		for i, batch := range some {
			w = append(w, newPass(m, devices[i], batch, how(batch)))
		}
		err := work(w)
		for _, p := range w {
			p.free()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w wave) each(work func(i int, p *pass) error) error {
	if len(w) == 1 {
		return work(0, w[0])
	}
	var all errgroup.Group
	for i, p := range w {
		all.Go(func() error { return work(i, p) })
	}
	return all.Wait()
}

// backward adds the gradient of the wave's loss to the trainer's, a stage at a time.
func (t *Trainer) backward(ctx context.Context, w wave) error {
	for i, s := range slices.Backward(stagesOf(t.Model)) {
		if s.kind == "embedding" && t.Model.LoRA.Rank > 0 {
			break
		}
		parts := make([]xla.Values, len(w))
		err := w.each(func(at int, p *pass) (err error) {
			parts[at], err = p.goBack(ctx, i, s, t.state)
			return err
		})
		if err == nil && len(parts[0]) > 0 {
			err = t.addUp(s.prefix(), parts)
		}
		for _, part := range parts {
			part.Free()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addUp sums a stage's gradients over the devices, and adds each to the one at its weight's home.
func (t *Trainer) addUp(prefix string, parts []xla.Values) error {
	sums, err := t.Model.Device.SumOver(parts)
	for _, sum := range sums {
		defer sum.Free()
	}
	for name := range parts[0] {
		if err != nil {
			break
		}
		weight := prefix + strings.TrimSuffix(name, gradSuffix)
		inputs := xla.Values{"sum": sums[slices.Index(t.Model.Device.Peers(), t.Model.Weights[weight].Device())][name]}
		_, err = t.runOn([]string{weight}, weightProgram{"add up", inputs, func(_ *g.Node, state func(string) *g.Node) g.Named {
			return g.Named{gradSuffix: g.Add(state(gradSuffix), inputs.Param("sum"))}
		}})
	}
	return err
}
