package kernel

import (
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// Score implements [nn.Ops].
func (o Ops) Score(x, head *g.Node, what nn.Scoring) (logProbs, entropy *g.Node) {
	const softmaxFloats = 3
	inputs, each, slopes := nodes(x, head, what.Places, what.Targets, what.InvTemperature, what.Count), what.InvTemperature.Shape, absent
	if what.PrecomputeGrad {
		slopes = g.F32.Of(each.Len(), x.Dims[1])
	}
	results := o.call("score", shapes(each, each, g.F32.Of(each.Len(), softmaxFloats), slopes), inputs)
	scores := g.WithRule(results[:2], nodes(x, head), func(grads []*g.Node, need []bool) []*g.Node {
		if what.PrecomputeGrad {
			return o.call("spread", shapes(g.F32.Of(x.Dims...)), nodes(g.Save(results[3]), what.Places, what.Count, grads[0]))
		}
		outputs := shapes(g.F32.Of(x.Dims...), absent)
		if need[1] {
			outputs[1] = head.Shape
		}
		return o.call("score_back", outputs, slices.Concat(inputs, nodes(g.Save(results[2])), grads))
	})
	return scores[0], scores[1]
}

// Draw implements [nn.Ops].
func (o Ops) Draw(x, head, uniform *g.Node, how nn.Sampling) []*g.Node {
	outputs, wanted := shapes(g.I32.Of(uniform.Len()), uniform.Shape, uniform.Shape, absent), 3
	if how.Margins {
		outputs[3], wanted = uniform.Shape, 4
	}
	return o.call("draw", outputs, nodes(x, head, uniform), float64(how.Temperature), float64(how.TopK), how.TopP)[:wanted]
}
