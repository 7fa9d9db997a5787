package kernel_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

func TestExpertsMatchPlain(t *testing.T) {
	for _, c := range []struct {
		tokens, active, experts, in, out, rank int
		summed                                 bool // the layer takes choices to tokens, and not tokens to choices
	}{
		{tokens: 5, active: 3, experts: 40, in: 33, out: 87, rank: 2},
		{tokens: 230, active: 2, experts: 11, in: 64, out: 38, summed: true},
	} {
		compareWithPlain(t, c, func(f *fixture, ops nn.Ops) g.Named {
			// Half of the choices go to one expert, and the odd experts get none.
			chosen := make([]int32, c.tokens*c.active)
			for i := range chosen {
				chosen[i] = int32(i % 2 * (i * i / 3 % c.experts) &^ 1)
			}
			groups := ops.GroupByExpert(f.ints("chosen", chosen, c.tokens, c.active), c.experts)

			layer := nn.ExpertLinear{Experts: c.experts, Result: g.F32.Of(len(chosen), c.out)}
			layer.Weight = f.variable("weight", 0.3, c.experts*c.out, c.in)
			if c.rank > 0 {
				layer.A = f.variable("A", 0.3, c.experts*c.rank, c.in)
				layer.B = f.variable("B", 0.3, c.experts*c.out, c.rank)
				layer.Scale = 1.5
			}
			rows := c.tokens
			if c.summed {
				rows = len(chosen)
				layer.Onto = f.variable("onto", 1, c.tokens, c.out)
				layer.Result = layer.Onto.Shape
			}
			results := f.withGradients(nn.ProjectExperts(groups, len(chosen), f.variable("x", 1, rows, c.in), layer))
			earlier := f.constant("the gradient so far", 1, layer.Weight.Dims...)
			results["the accumulated gradient"] = g.Add(earlier, results["the gradient of weight"])
			return results
		})
	}
}

// A row that is preempted is prefilled again among other tokens, and must go on as it would have.
func TestATokensExpertsGiveTheSameBitsInAnyBatch(t *testing.T) {
	const (
		experts = 3
		active  = 2
		rank    = 3
		in      = 70
		out     = 90
		many    = 40
	)
	f := &fixture{device: mt.Device(t), values: xla.Values{}, random: rand.New(rand.NewPCG(1, 2))}
	defer f.values.Free()
	chosen := f.ints("chosen", slices.Repeat([]int32{2, 0}, many), many, active)
	linear := nn.Linear{
		Weight: f.constant("weight", 1, experts*out, in),
		A:      f.constant("A", 1, experts*rank, in),
		B:      f.constant("B", 1, experts*out, rank),
		Scale:  0.3,
	}
	for _, dtype := range []string{"f32", "bf16"} {
		runtimes := mt.Runtimes(t, dtype)
		for _, runtime := range runtimes[:len(runtimes)-1] { // the last is nn.Plain
			project := func(tokens int) *g.Node {
				groups := runtime.Ops.GroupByExpert(g.Rows(chosen, g.Int(0), tokens), experts)
				x := g.Rows(f.constant("x", 1, many, in), g.Int(0), tokens)
				layer := nn.ExpertLinear{Linear: linear, Experts: experts, Result: g.F32.Of(tokens, out)}
				return nn.ProjectExperts(groups, tokens*active, x, layer)
			}
			got := mt.Compute(t, g.Named{"few": project(2), "many": project(many)}, f.values)
			if !slices.Equal(got["few"], got["many"][:2*out]) {
				t.Errorf("%s: the results depend on the batch", runtime)
			}
		}
	}
}

func TestRouteAndGateExpertsMatchPlain(t *testing.T) {
	const (
		tokens  = 19
		experts = 21
		active  = 3
		width   = 37
	)
	for _, normalize := range []bool{false, true} {
		compareWithPlain(t, normalize, func(f *fixture, ops nn.Ops) g.Named {
			forced := make([]int32, tokens*active)
			for i := range forced {
				forced[i] = int32(i % experts)
				if i/active%3 > 0 {
					forced[i] = -1
				}
			}
			router := nn.Router{Active: active, Normalize: normalize, Forced: f.ints("forced", forced, tokens, active)}
			routing := ops.Route(f.variable("logits", 2, tokens, experts), router)
			gateUp := f.variable("gate and up", 3, tokens*active, 2*width)
			results := f.withGradients(routing.Weights, ops.GateExperts(gateUp, routing.Weights, nn.SwiGLU))
			results["preferred"] = g.Equal(g.Reshape(routing.Preferred, -1, 1), g.Iota(experts))
			results["chosen"] = g.Equal(g.Reshape(routing.Chosen, -1, 1), g.Iota(experts))
			return results
		})
	}
}
