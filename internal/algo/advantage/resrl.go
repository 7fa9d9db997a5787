package advantage

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

var resRLMethod = method.Entry[Estimator]{
	Name:    "resrl",
	Summary: "grpo, with a smaller penalty for wrong tokens whose hidden states resemble those of correct ones",
	New:     func() Estimator { return &resRL{} },
}

// resRL fits a subspace to the hidden states of a group's positive rollouts, which are those with a reward above 0.
// A negative rollout's token is penalized by its residual, the squared distance of its state from that subspace:
//
//	A   = A_grpo · positive                           for a positive rollout
//	A_t = A_grpo · (floor + (1 − floor) · share_t)    for a negative one
//
// The share rises from 0 to 1 between the 20th and 80th percentile of the group's residuals.
//
// Source: the authors' code. A narrow model gets fewer than their 64 directions.
type resRL struct {
	rank           int
	positiveWeight float64
	floor          float64
}

func (m *resRL) Settings() []method.Setting {
	return []method.Setting{
		method.Int(&m.rank, "rank", 0, "the subspace's rank; 0 means 64, or a quarter of a narrow model's width").Min(0),
		method.Float(&m.positiveWeight, "positive", 0.1, "the weight of a rollout with a positive reward").Min(0),
		method.Float(&m.floor, "floor", 0.1, "the smallest weight of another rollout's token").Min(0).Max(1),
	}
}

func (*resRL) Needs() Needs { return Needs{Rewards: true, Groups: true} }

func (m *resRL) Estimate(step *Step) error {
	states, err := step.VectorsPerToken(format.Hidden)
	if err != nil {
		return err
	}
	setGRPOAdvantages(step.Groups...)
	for _, group := range step.Groups {
		if err := m.reweight(group, states); err != nil {
			return err
		}
	}
	return nil
}

// reweight scales one group's advantages. States is indexed by row and token.
func (m *resRL) reweight(group Group, states [][][]float64) error {
	const minPositiveStates = 4
	var negatives Group
	var positiveStates, negativeStates [][]float64
	for _, r := range group {
		for _, state := range states[r.Row] {
			layerNorm(state)
		}
		if hasPositiveReward(r) {
			r.Advantage *= m.positiveWeight
			positiveStates = append(positiveStates, states[r.Row]...)
		} else {
			negatives = append(negatives, r)
			negativeStates = append(negativeStates, states[r.Row]...)
		}
	}
	if len(positiveStates) < minPositiveStates || len(negativeStates) == 0 {
		return nil
	}

	residuals, err := m.residuals(positiveStates, negativeStates)
	if err != nil {
		return err
	}
	shares := scaleBetweenQuantiles(residuals)
	for _, r := range negatives {
		r.TokenAdvantages = make([]float64, len(states[r.Row]))
		for t := range r.TokenAdvantages {
			r.TokenAdvantages[t] = r.Advantage * (m.floor + (1-m.floor)*shares[t])
		}
		shares = shares[len(r.TokenAdvantages):]
	}
	return nil
}

// layerNorm standardizes one hidden state, in place.
func layerNorm(state []float64) {
	const eps = 1e-5
	standardize(state, func(x []float64) float64 { return math.Sqrt(stat.PopVariance(x, nil) + eps) })
}

// residuals returns each negative state's squared distance from the positive states' subspace, divided by the width.
func (m *resRL) residuals(positive, negative [][]float64) ([]float64, error) {
	const maxFittedStates, defaultRank = 4096, 64
	width := len(positive[0])
	rank := m.rank
	if rank == 0 {
		rank = min(defaultRank, max(1, width/4))
	}
	random.Shuffle(random.New("resrl"), positive)
	subspace, err := fitPCA(positive[:min(len(positive), maxFittedStates)], rank)
	if err != nil {
		return nil, err
	}
	projections := subspace.project(negative)
	residuals := make([]float64, len(negative))
	for i, state := range negative {
		norm := floats.Distance(state, subspace.mean, 2)
		projectedNorm := mat.Norm(projections.RowView(i), 2)
		residuals[i] = max(0, norm*norm-projectedNorm*projectedNorm) / float64(width)
	}
	return residuals, nil
}

// scaleBetweenQuantiles maps the 20th percentile of the residuals to 0 and the 80th to 1, and clamps those outside.
// If the two hardly differ, every residual gets 0.5.
func scaleBetweenQuantiles(residuals []float64) []float64 {
	const minRange = 1e-5
	low := quantile(residuals, 0.2)
	high := quantile(residuals, 0.8)
	shares := slices.Repeat([]float64{0.5}, len(residuals))
	if high-low >= minRange {
		for i, residual := range residuals {
			shares[i] = clamp((residual-low)/(high-low), 0, 1)
		}
	}
	return shares
}
