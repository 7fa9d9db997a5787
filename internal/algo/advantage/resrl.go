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
	Summary: "grpo, with a smaller penalty for wrong tokens whose hidden states resemble those of correct rollouts",
	New:     func() Estimator { return &resRL{} },
}

// resRL fits a subspace to the hidden states of a group's positive rollouts, which are those with a reward above 0.
// The other rollouts are negative. The penalty on a negative rollout's token grows with the token's residual, the
// squared distance of its state from that subspace:
//
//	A   = A_grpo · positive                           for a positive rollout
//	A_t = A_grpo · (floor + (1 − floor) · share_t)    for a negative rollout
//
// share_t is 0 for a residual at or below the group's 20th percentile, and rises linearly to 1 at the 80th.
//
// Source: the authors' code. They always use a subspace of rank 64. Here the default rank is at most a quarter of the
// hidden size.
type resRL struct {
	rank           int
	positiveWeight float64
	floor          float64
}

func (rr *resRL) Settings() []method.Setting {
	return []method.Setting{
		method.Int(&rr.rank, "rank", 0, "the subspace's rank; 0 means min(64, a quarter of the hidden size)").Min(0),
		method.Float(&rr.positiveWeight, "positive", 0.1, "the weight of a rollout with a positive reward").Min(0),
		method.Float(&rr.floor, "floor", 0.1, "the smallest token weight in the other rollouts").Min(0).Max(1),
	}
}

func (*resRL) Needs() Needs { return Needs{Rewards: true, Groups: true} }

func (rr *resRL) Estimate(step *Step) error {
	states, err := step.VectorsPerToken(format.Hidden)
	if err != nil {
		return err
	}
	setGRPOAdvantages(step.Groups...)
	for _, group := range step.Groups {
		if err := rr.reweight(group, states); err != nil {
			return err
		}
	}
	return nil
}

// reweight scales one group's advantages. States is indexed by row and token.
func (rr *resRL) reweight(group Group, states [][][]float64) error {
	const minPositiveStates = 4
	var negatives Group
	var positiveStates, negativeStates [][]float64
	for _, r := range group {
		for _, state := range states[r.Row] {
			layerNorm(state)
		}
		if hasPositiveReward(r) {
			r.Advantage *= rr.positiveWeight
			positiveStates = append(positiveStates, states[r.Row]...)
		} else {
			negatives = append(negatives, r)
			negativeStates = append(negativeStates, states[r.Row]...)
		}
	}
	if len(positiveStates) < minPositiveStates || len(negativeStates) == 0 {
		return nil
	}

	residuals, err := rr.residuals(positiveStates, negativeStates)
	if err != nil {
		return err
	}
	shares := scaleBetweenQuantiles(residuals)
	for _, r := range negatives {
		r.TokenAdvantages = make([]float64, len(states[r.Row]))
		for t := range r.TokenAdvantages {
			r.TokenAdvantages[t] = r.Advantage * (rr.floor + (1-rr.floor)*shares[t])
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

// residuals returns each negative state's squared distance from the positive states' subspace, divided by the hidden
// size.
func (rr *resRL) residuals(positive, negative [][]float64) ([]float64, error) {
	const maxFittedStates, defaultRank = 4096, 64
	width := len(positive[0])
	rank := rr.rank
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

// scaleBetweenQuantiles maps the 20th percentile of the residuals to 0 and the 80th to 1, and clamps to [0, 1].
// If the two percentiles hardly differ, every residual gets 0.5.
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
