package kernel

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// parts is the shape of the sums over a tensor. Each is one task.
func parts(x *g.Node) g.Shape { return g.F32.Of(1 + x.Len()>>16) }

// Squares implements [nn.Ops].
func (o Ops) Squares(x *g.Node) *g.Node { return o.call("squares", shapes(parts(x)), nodes(x))[0] }

// AdamW implements [nn.Ops].
func (o Ops) AdamW(t nn.Trained, rates *g.Node, how nn.Adam) (nn.Trained, *g.Node) {
	shape, decays := t.Weight.Shape, 0.0
	if t.Decays() {
		decays = 1
	}
	call := o.prepare("adamw", shapes(parts(t.Weight), shape, shape, shape, shape), nodes(t.Weight, t.Grad, t.Moments[0], t.Moments[1], rates),
		how.Beta1, how.Beta2, how.Eps, decays)
	call.InPlace = []int{0, 1, 2, 3}
	results := call.Results()
	return nn.Trained{Weight: results[1], Grad: results[2], Moments: results[3:]}, results[0]
}
