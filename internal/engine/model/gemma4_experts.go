package model

import (
	"cmp"
	"math"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// The router's own vectors.
const (
	routerScale = "router.scale"            // [Hidden]: the scale of its norm
	expertScale = "router.per_expert_scale" // [experts]: it multiplies the weight of each chosen expert
)

// gemma4Mixture is the sum of a dense MLP and of GeGLU experts. Each has its own norms, and so has the router.
// So it reads the residual stream without a norm.
type gemma4Mixture struct {
	Dense                          GatedMLP
	DenseNorm, DenseOutputNorm     RMSNorm
	Experts                        Experts // it declares their matrices, and its Forward is not used
	ExpertsNorm, ExpertsOutputNorm RMSNorm
}

func (c *gemma4Config) newMixture(dense GatedMLP) (gemma4Mixture, error) {
	experts, err := expertCounts{Experts: c.Experts, Active: c.ActiveExperts}.newExperts(c.HiddenSize, c.ExpertWidth)
	experts.Router.Name = "router.proj"
	experts.GateUp.Name = "experts.gate_up_proj"
	experts.GateUp.Format = expertMatrices{parts: []string{"gate_proj", "up_proj"}}
	experts.Down.Name = "experts.down_proj"
	experts.Down.Format = expertMatrices{parts: []string{"down_proj"}}
	return gemma4Mixture{
		Dense:             dense,
		DenseNorm:         c.preNorm("pre_feedforward_layernorm"),
		DenseOutputNorm:   c.norm("post_feedforward_layernorm_1"),
		Experts:           experts,
		ExpertsNorm:       c.preNorm("pre_feedforward_layernorm_2"),
		ExpertsOutputNorm: c.norm("post_feedforward_layernorm_2"),
	}, err
}

// Weights implements [Sublayer].
func (m gemma4Mixture) Weights() []Weight {
	router := m.Experts.Router
	return slices.Concat(
		m.DenseNorm.Weights(), m.Dense.Weights(), m.DenseOutputNorm.Weights(),
		[]Weight{{Name: routerScale, Dims: []int{router.In}}, {Name: expertScale, Dims: []int{router.Out}}},
		m.ExpertsNorm.Weights(), m.Experts.Weights(), m.ExpertsOutputNorm.Weights(),
	)
}

// Inputs implements [Sublayer].
func (gemma4Mixture) Inputs() []TokenInput { return nil }

// ActivationBytes implements [Sublayer].
func (m gemma4Mixture) ActivationBytes(matmulType g.DType) int {
	return m.Dense.ActivationBytes(matmulType) + m.Experts.ActivationBytes(matmulType)
}

// Forward implements [Sublayer].
func (m gemma4Mixture) Forward(s Scope, x, residual *g.Node) *g.Node {
	dense := m.DenseOutputNorm.Forward(s, m.Dense.Forward(s, m.DenseNorm.Forward(s, x), nil))
	y := g.Add(dense, m.ExpertsOutputNorm.Forward(s, m.forwardExperts(s, x)))
	if residual == nil {
		return y
	}
	return g.Add(y, residual)
}

func (m gemma4Mixture) forwardExperts(s Scope, x *g.Node) *g.Node {
	e := m.Experts
	scale := g.Scale(s.Weight(routerScale), 1/math.Sqrt(float64(e.Router.In)))
	logits := e.Router.ForwardOnto(s, s.Ops.Norm(x, nn.Norm{Scale: scale, Eps: m.ExpertsNorm.Eps}), nil)
	routing := s.Ops.Route(logits, nn.Router{Active: e.Active, Normalize: true, Forced: s.graph.ForcedExperts})
	s.graph.PreferredExperts = append(s.graph.PreferredExperts, routing.Preferred)
	weights := g.Mul(routing.Weights, g.Take(s.Weight(expertScale), routing.Chosen))
	groups := s.Ops.GroupByExpert(routing.Chosen, e.Router.Out)
	choices := routing.Chosen.Len()

	widening := e.GateUp.bind(s, s.MatmulType.Of(choices, e.GateUp.Out))
	gateUp := nn.ProjectExperts(groups, choices, m.ExpertsNorm.Forward(s, x), widening)
	gated := s.Ops.GELUGate(g.Slice(gateUp, 0, e.Down.In), g.Slice(gateUp, e.Down.In, e.GateUp.Out))
	// As in [Experts.Forward], the router's weights are applied before Down.
	weighted := g.Convert(g.Mul(g.Convert(gated, g.F32), g.Reshape(weights, choices, 1)), s.MatmulType)
	y := nn.ProjectExperts(groups, choices, weighted, e.Down.bind(s, g.F32.Of(x.Dims[0], e.Down.Out)))
	if e.summedOver == 0 {
		return y
	}
	return g.SumOverDevices(y, e.summedOver)
}

func (m gemma4Mixture) split(devices int) (Sublayer, error) {
	dense, denseErr := m.Dense.split(devices)
	experts, expertsErr := m.Experts.split(devices)
	if err := cmp.Or(denseErr, expertsErr); err != nil {
		return nil, err
	}
	m.Dense = dense.(GatedMLP)
	m.Experts = experts.(Experts)
	return m, nil
}
