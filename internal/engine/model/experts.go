package model

// This file has the mixture of experts, which takes the place of an MLP.

import (
	"fmt"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// Experts is a sparse mixture of gated MLPs. A router chooses a few for each token, and weighs their outputs.
type Experts struct {
	Router    Linear // its Out is the number of experts
	Active    int    // how many of them a token uses
	Normalize bool   // see [nn.Router]

	GateUp, Down ExpertLinear
	Gate         nn.ExpertGate

	// Shared, if not nil, is an MLP that every token uses. Its output is multiplied by the sigmoid of SharedGate's.
	Shared     *GatedMLP
	SharedGate Linear

	summedOver int // if not 0, the number of devices that each have a slice of every expert's width
}

// An ExpertLinear is a linear layer for each expert. As in transformers 5, the experts' matrices are one weight.
type ExpertLinear struct {
	Name    string // of the weight, which has no suffix
	Experts int
	In, Out int
	Bias    bool
	Format  Format // of the matrices
}

func (l ExpertLinear) biasName() string { return l.Name + "_bias" }

// Weights declares the matrices as [Experts·Out, In], and the biases end to end.
func (l ExpertLinear) Weights() []Weight {
	rows := l.Experts * l.Out
	weights := []Weight{{Name: l.Name, Dims: []int{rows, l.In}, IsLinear: true, Experts: l.Experts, Format: l.Format}}
	if l.Bias {
		weights = append(weights, Weight{Name: l.biasName(), Dims: []int{rows}, Format: stackedVectors{l.Experts}})
	}
	return weights
}

// bind gives the operands for [nn.ProjectExperts], with whatever the model's adapter adds.
func (l ExpertLinear) bind(s Scope, result g.Shape) nn.ExpertLinear {
	bound := nn.Linear{Weight: s.Weight(l.Name)}
	if s.adapter != nil {
		bound = s.adapter.AdaptLinear(s, l.Name, bound)
	}
	return nn.ExpertLinear{Linear: bound, Experts: l.Experts, Result: result}
}

// biasesOf returns the chosen experts' biases, [T·K, Out].
func (l ExpertLinear) biasesOf(s Scope, chosen *g.Node) *g.Node {
	return g.Take(g.Reshape(s.Weight(l.biasName()), l.Experts, l.Out), g.Reshape(chosen, -1))
}

// Weights implements [Sublayer].
func (e Experts) Weights() []Weight {
	router := e.Router.Weights()
	router[0].Active = e.Active
	gateUp := e.GateUp.Weights()
	for i := range gateUp {
		gateUp[i].Blocks = e.GateUp.Experts
		if !e.Gate.Interleaved {
			gateUp[i].Blocks *= 2
		}
	}
	weights := slices.Concat(router, gateUp, e.Down.Weights())
	if e.Shared != nil {
		weights = slices.Concat(weights, e.Shared.Weights(), e.SharedGate.Weights())
	}
	return weights
}

// Inputs implements [Sublayer].
func (Experts) Inputs() []TokenInput { return nil }

// ActivationBytes implements [Sublayer]: the residual stream, the router's logits, and GateUp's output for each choice.
func (e Experts) ActivationBytes(matmulType g.DType) int {
	bytes := g.F32.Size()*(e.Router.In+e.Router.Out) + matmulType.Size()*e.Active*e.GateUp.Out
	if e.Shared != nil {
		bytes += e.Shared.ActivationBytes(matmulType) // in place of the residual stream, it saves its output
	}
	return bytes
}

// Forward implements [Sublayer].
func (e Experts) Forward(s Scope, x, residual *g.Node) *g.Node {
	router := nn.Router{Active: e.Active, Normalize: e.Normalize, Forced: s.graph.ForcedExperts}
	routing := s.Ops.Route(e.Router.ForwardOnto(s, x, nil), router)
	s.graph.PreferredExperts = append(s.graph.PreferredExperts, routing.Preferred)
	groups := s.Ops.GroupByExpert(routing.Chosen, e.Router.Out)
	choices := routing.Chosen.Len()

	gateUp := nn.ProjectExperts(groups, choices, x, e.GateUp.bind(s, s.MatmulType.Of(choices, e.GateUp.Out)))
	if e.GateUp.Bias {
		gateUp = g.Add(g.Convert(gateUp, g.F32), e.GateUp.biasesOf(s, routing.Chosen))
	}
	// Down is linear, so the router's weights can be applied before it.
	// The backward pass then does not need its output for each choice, which would be the largest activation.
	gated := s.Ops.GateExperts(gateUp, routing.Weights, e.Gate)
	down := e.Down.bind(s, g.F32.Of(x.Dims[0], e.Down.Out))
	var y *g.Node
	if e.summedOver == 0 {
		down.Onto = residual
		y = nn.ProjectExperts(groups, choices, gated, down)
	} else {
		y = g.SumOverDevices(nn.ProjectExperts(groups, choices, gated, down), e.summedOver)
		if residual != nil {
			y = g.Add(y, residual)
		}
	}
	if e.Down.Bias {
		weighted := g.Mul(e.Down.biasesOf(s, routing.Chosen), g.Reshape(routing.Weights, -1, 1))
		y = g.Add(y, nn.SumChoices(weighted, y.Shape))
	}

	if e.Shared != nil {
		share := g.Sigmoid(e.SharedGate.ForwardOnto(s, x, nil))
		y = g.Add(y, g.Mul(share, e.Shared.Forward(s, x, nil)))
	}
	return y
}

// split keeps one device's slice of the width of every expert. The devices then have equal work, whatever the routing.
func (e Experts) split(devices int) (Sublayer, error) {
	if e.Down.In%devices != 0 {
		return nil, fmt.Errorf("its experts have a width of %d", e.Down.In)
	}
	e.GateUp.Out /= devices
	e.Down.In /= devices
	e.summedOver = devices
	if e.Shared == nil {
		return e, nil
	}
	shared, err := e.Shared.split(devices)
	if err != nil {
		return nil, err
	}
	e.Shared = new(shared.(GatedMLP))
	return e, nil
}

// maxExperts bounds the experts in a layer, so that a damaged config is refused before anything is allocated.
const maxExperts = 1 << 12

// expertCounts holds the keys of config.json that all families with experts have.
type expertCounts struct {
	Experts      int  `json:"num_experts"`
	LocalExperts *int `json:"num_local_experts"` // another name for Experts
	Active       int  `json:"num_experts_per_tok"`
}

// newExperts returns normalised SwiGLU experts of a width, with the names that transformers 5 has in memory.
// The caller says how the files hold them.
func (c expertCounts) newExperts(hidden, width int) (Experts, error) {
	count := c.Experts
	if c.LocalExperts != nil {
		count = *c.LocalExperts
	}
	switch {
	case count < 1 || count > maxExperts:
		return Experts{}, fmt.Errorf("num_experts or num_local_experts is not between 1 and %d", maxExperts)
	case c.Active < 1 || c.Active > count:
		return Experts{}, fmt.Errorf("num_experts_per_tok is %d, and there are %d experts", c.Active, count)
	case width < 1 || width > maxSize:
		return Experts{}, fmt.Errorf("the experts' intermediate size is not between 1 and %d", maxSize)
	}
	return Experts{
		Router:    Linear{Name: "mlp.gate", In: hidden, Out: count},
		Active:    c.Active,
		Normalize: true,
		GateUp:    ExpertLinear{Name: "mlp.experts.gate_up_proj", Experts: count, In: hidden, Out: 2 * width},
		Down:      ExpertLinear{Name: "mlp.experts.down_proj", Experts: count, In: width, Out: hidden},
		Gate:      nn.SwiGLU,
	}, nil
}

// expertsConfig holds the keys of config.json in Qwen's families with experts.
type expertsConfig struct {
	expertCounts
	ExpertWidth int   `json:"moe_intermediate_size"`
	Normalize   bool  `json:"norm_topk_prob"`
	SparseStep  int   `json:"decoder_sparse_step"` // every so-many-th layer has experts
	DenseLayers []int `json:"mlp_only_layers"`
	SharedWidth int   `json:"shared_expert_intermediate_size"`

	hasShared bool // the family has a shared expert
}

// mlpOf returns the MLP of layer i, which is either experts or the given dense one.
func (c expertsConfig) mlpOf(i int, dense GatedMLP) (Sublayer, error) {
	if c.SparseStep < 1 {
		return nil, fmt.Errorf("decoder_sparse_step is %d", c.SparseStep)
	}
	if slices.Contains(c.DenseLayers, i) || (i+1)%c.SparseStep != 0 {
		return dense, nil
	}
	hidden := dense.Gate.In
	experts, err := c.newExperts(hidden, c.ExpertWidth)
	if err != nil {
		return nil, err
	}
	experts.Normalize = c.Normalize
	experts.GateUp.Format = expertMatrices{parts: []string{"gate_proj", "up_proj"}}
	experts.Down.Format = expertMatrices{parts: []string{"down_proj"}}
	if !c.hasShared {
		return experts, nil
	}
	if c.SharedWidth < 1 || c.SharedWidth > maxSize {
		return nil, fmt.Errorf("shared_expert_intermediate_size is not between 1 and %d", maxSize)
	}
	experts.Shared = &GatedMLP{
		Gate: Linear{Name: "mlp.shared_expert.gate_proj", In: hidden, Out: c.SharedWidth},
		Up:   Linear{Name: "mlp.shared_expert.up_proj", In: hidden, Out: c.SharedWidth},
		Down: Linear{Name: "mlp.shared_expert.down_proj", In: c.SharedWidth, Out: hidden},
	}
	experts.SharedGate = Linear{Name: "mlp.shared_expert_gate", In: hidden, Out: 1}
	return experts, nil
}
