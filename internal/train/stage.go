package train

import (
	"fmt"
	"maps"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/graph"
	"github.com/rlpipe/rlpipe/internal/model"
)

const (
	gradSuffix = " grad"
	// logitBudget bounds the logits that exist at once, in elements.
	logitBudget = 1 << 24
)

// A stage is the embedding, a layer or the head. It reads "x" unless it is the first, and writes
// "y" unless it is the last. Each has a forward and a backward program, which all layers share.
type stage struct {
	kind   string
	window int
	layer  int
}

func stagesOf(m *model.Model) []stage {
	stages := []stage{{kind: "embedding"}}
	for layer, window := range m.Windows {
		stages = append(stages, stage{"layer", window, layer})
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
		outputs["y"] = b.Layer(s.layer, x, b.Angles(in.Param("positions")), func(q, k, v *g.Node) *g.Node {
			return b.Ops.Attend(q, k, v, in.View(s.window))
		})
	case "head":
		outputs["logprobs"], outputs["entropy"] = head(b, in, x, how)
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
		if i > 0 {
			grad = g.Add(g.Param(names[i]+gradSuffix, grad.Shape), grad)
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

// head scores the trained tokens, a chunk of logits at a time.
func head(b *model.Graph, in model.Input, x *g.Node, how mode) (logProbs, entropy *g.Node) {
	chunks := g.Chunks{Size: in.Size, Used: g.Reshape(in.Param("scored"))}
	for parts := 2; chunks.Size > 1 && chunks.Size*b.Vocabulary > logitBudget; parts++ {
		if in.Size%parts == 0 {
			chunks.Size = in.Size / parts
		}
	}
	// If the head is frozen and only log-probabilities are pushed, each token's gradient is its push
	// times a slope that is known now. Taking the slope here saves computing the logits again.
	sloped := how.keep && !how.full && !how.entropy
	picked := g.Take(x, in.Param("places"))
	out := chunks.Map([]*g.Node{picked, in.Param("targets"), in.Param("coldness")}, b.HeadWeights(), func(rows, weights []*g.Node) []*g.Node {
		logProbs, entropy := b.Ops.Score(b.Logits(rows[0], weights), rows[1], rows[2])
		if !sloped {
			return []*g.Node{logProbs, entropy}
		}
		ones := g.Broadcast(g.Float(1), logProbs.Dims...)
		return []*g.Node{logProbs, entropy, g.Grad([]*g.Node{logProbs}, []*g.Node{ones}, rows[:1])[0]}
	})
	if sloped {
		slope := g.Save(out[2])
		out[0] = g.WithRule(out[:1], []*g.Node{picked}, func(push []*g.Node, _ []bool) []*g.Node {
			return []*g.Node{g.Mul(g.Reshape(push[0], -1, 1), slope)}
		})[0]
	}
	return out[0], out[1]
}
