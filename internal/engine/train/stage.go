package train

import (
	"fmt"
	"maps"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

const gradSuffix = " grad"

// A stage is the embedding, a layer or the head. It reads "x" unless it is the first, and writes
// "y" unless it is the last. Each has a forward and a backward program, which all layers share.
type stage struct {
	kind  string
	form  int // of a layer
	layer int
}

func stagesOf(m *model.Model) []stage {
	stages := []stage{{kind: "embedding"}}
	for layer, form := range m.LayerForms {
		stages = append(stages, stage{"layer", form, layer})
	}
	return append(stages, stage{kind: "head"})
}

func (s stage) prefix() string {
	if s.kind == "layer" {
		return model.LayerPrefix(s.layer)
	}
	return ""
}

// mode is what the programs of a pass must do.
type mode struct {
	keep    bool // the forward program keeps its dear values for the backward one
	full    bool // every weight is trained, not just the adapter
	entropy bool // the loss has a gradient in the entropy
	hidden  bool // the head also gives the last hidden states, and takes their gradient
	top     int  // the head also scores so many other tokens in each place
	choose  bool // and picks the likeliest for those
	apart   bool // the backward program gives the weights' gradients, as it cannot add to those on other devices
}

// build makes one of the stage's programs. The backward one takes the gradient of each output,
// gives that of "x", and adds to those of the trained weights.
func (s stage) build(m *model.Model, in model.Input, how mode, backward bool) g.Program {
	b := m.NewGraph()
	b.Relative = true
	x := g.Param("x", g.F32.Of(in.Size, m.Hidden))
	outputs := g.Named{}
	switch s.kind {
	case "embedding":
		outputs["y"] = b.Embed(in.Param("tokens"))
	case "layer":
		outputs["y"] = b.Layer(s.layer, x, in.Param("angles"), func(q, k, v *g.Node) *g.Node {
			return b.Ops.Attend(q, k, v, in.View(m.Windows[s.layer]))
		})
	case "head":
		normed, weight := b.Head(x)
		what := nn.Scoring{
			Places: in.Param("places"), Targets: in.Param("targets"), InvTemperature: in.Param("coldness"), Count: in.Param("scored"),
			PrecomputeGrad: how.keep && !how.full && !how.entropy,
		}
		outputs["logprobs"], outputs["entropy"] = b.Ops.Score(normed, weight, what)
		if how.top > 0 {
			ids := g.Param(othersName, g.I32.Of(in.Size, how.top))
			if how.choose {
				ids = nn.Likeliest(b.Ops, b.LastHidden(x), weight, what, how.top)
				outputs["likeliest"] = ids
			}
			outputs["beside"] = nn.Plain{Products: b.DType}.Beside(b.LastHidden(x), weight, ids, what)
		}
		if how.hidden {
			outputs["hidden"] = b.LastHidden(x)
		}
	}
	if !how.keep && !backward {
		return g.Build(outputs, nil)
	}

	var values, incoming []*g.Node
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if name != "entropy" || how.entropy {
			values, incoming = append(values, outputs[name]), append(incoming, g.Param(name+gradSuffix, outputs[name].Shape))
		}
	}
	names, wrt := []string{"x"}, []*g.Node{x}
	for _, name := range slices.Sorted(maps.Keys(b.Params)) {
		if how.full || model.IsAdapterWeight(name) {
			names, wrt = append(names, name), append(wrt, b.Params[name])
		}
	}
	grads := g.Named{}
	var all []*g.Node
	for i, grad := range g.Grad(values, incoming, wrt) {
		if grad == nil {
			continue
		}
		if i > 0 && !how.apart {
			grad = g.Add(g.Accumulator(names[i]+gradSuffix, grad.Shape), grad)
		}
		grads[names[i]+gradSuffix], all = grad, append(all, grad)
	}
	kept := g.Named{}
	if how.keep {
		for i, node := range g.Saved(values, all) {
			kept[fmt.Sprint("kept ", i)] = node
		}
	}
	if backward {
		return g.Build(grads, kept)
	}
	maps.Copy(outputs, kept)
	return g.Build(outputs, nil)
}
