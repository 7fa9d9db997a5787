package advantage

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var epGRPOMethod = method.Entry[Estimator]{
	Name:    "ep-grpo",
	Summary: "grpo gated by each token's entropy, plus the token's drift from the reference model",
	New:     func() Estimator { return &epGRPO{} },
}

// epGRPO is entropy-progress aligned GRPO:
//
//	A_t = A_grpo · sigmoid(gamma · entropy_t) + eta · drift_t
//	drift_t = sign(A_grpo) · (ln π_t − ln π_ref,t)
//
// The entropy is standardized over the group's tokens. A token's progress is the share of its rollout's total entropy
// that lies in the tokens up to and including it. The group's tokens are put into buckets by progress, and the drift is
// standardized within each bucket. In a group of equal rewards A_grpo is 0, so sign(r − 0.5) replaces its sign.
//
// Source: second-hand. The constants are ours.
type epGRPO struct {
	buckets int
	gamma   float64
	eta     float64
}

const epGRPOEps = 1e-6

func (e *epGRPO) Settings() []method.Setting {
	return []method.Setting{
		method.Int(&e.buckets, "buckets", 10, "how many ranges of progress the tokens are put into").Min(1).Max(1 << 16),
		method.Float(&e.gamma, "gamma", 5, "the steepness of the entropy gate").Min(0),
		method.Float(&e.eta, "eta", 0.2, "the weight of the drift").Min(0),
	}
}

func (*epGRPO) Needs() Needs { return Needs{Rewards: true, Groups: true} }

func (e *epGRPO) Estimate(step *Step) error {
	logRatios, err := step.LogRatiosTo(format.RefLogprobs)
	if err != nil {
		return err
	}
	entropies, err := step.PerToken(format.Entropy)
	if err != nil {
		return err
	}
	setGRPOAdvantages(step.Groups...)
	for _, group := range step.Groups {
		e.gateByEntropy(group, entropies)
		e.addDrift(group, entropies, logRatios)
	}
	return nil
}

func (e *epGRPO) gateByEntropy(group Group, entropies TokenValues) {
	standardized := standardize(entropies.Concat(group), populationStd(epGRPOEps))
	for _, r := range group {
		r.TokenAdvantages = make([]float64, len(entropies[r.Row]))
		for t := range r.TokenAdvantages {
			r.TokenAdvantages[t] = r.Advantage / (1 + math.Exp(-e.gamma*standardized[t]))
		}
		standardized = standardized[len(r.TokenAdvantages):]
	}
}

func (e *epGRPO) addDrift(group Group, entropies, logRatios TokenValues) {
	const passingReward = 0.5
	type bucket struct {
		drifts     []float64
		advantages []*float64 // advantages[i] points to the advantage of the token whose drift is drifts[i].
	}
	buckets := make([]bucket, e.buckets)
	equalRewards := allEqual(group.Rewards())
	for _, r := range group {
		direction := signOf(r.Advantage)
		if equalRewards {
			direction = signOf(r.Reward - passingReward)
		}
		for t, progress := range entropyProgress(entropies[r.Row]) {
			b := &buckets[int(clamp(float64(e.buckets)*progress, 0, float64(e.buckets-1)))]
			b.drifts = append(b.drifts, direction*logRatios[r.Row][t])
			b.advantages = append(b.advantages, &r.TokenAdvantages[t])
		}
	}
	for _, b := range buckets {
		for i, drift := range standardize(b.drifts, populationStd(epGRPOEps)) {
			*b.advantages[i] += e.eta * drift
		}
	}
}

// entropyProgress returns, for each token, the share of the total entropy up to and including it.
// If the total is 0, a token's progress is its position divided by the length.
func entropyProgress(entropies []float64) []float64 {
	length := len(entropies)
	spent := floats.CumSum(make([]float64, length), entropies)
	progress := make([]float64, length)
	for t := range progress {
		total := spent[length-1]
		if total > 0 {
			progress[t] = spent[t] / total
		} else {
			progress[t] = float64(t+1) / float64(length)
		}
	}
	return progress
}
