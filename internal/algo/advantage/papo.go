package advantage

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var papoMethod = method.Entry[Estimator]{
	Name:    "papo",
	Summary: "grpo, with more weight on the tokens that work against the entropy's trend",
	New:     func() Estimator { return &papo{} },
}

// papo is polarity-aware policy optimization. It scales each token's GRPO advantage by 1 + tilt if training on the
// token raises the entropy, and by 1 − tilt if it lowers the entropy; see polarity.go. The tilt works against the
// entropy's trend. With h the step's mean token entropy, and h_before that of the previous step:
//
//	slope = 0.9 · slope + 0.1 · (h − h_before) / h_before
//	tilt  = kappa · clamp(−slope / trend, −1, 1)
//
// Source: our reading of the abstract. The controller is ours.
type papo struct {
	kappa    float64
	trend    float64
	polarity string
}

// papoStateKey holds two numbers: the mean entropy and the slope at the step before.
const papoStateKey = "entropy and trend"

func (p *papo) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&p.kappa, "kappa", 0.2, "the largest tilt").Min(0).Max(0.99),
		method.Float(&p.trend, "trend", 0.01, "the relative change in entropy per step that gives the largest tilt").Above(0),
		polaritySetting(&p.polarity),
	}
}

func (*papo) Needs() Needs { return Needs{Rewards: true, Groups: true, State: true} }

func (p *papo) Estimate(step *Step) error {
	entropies, err := step.PerToken(format.Entropy)
	if err != nil {
		return err
	}
	setGRPOAdvantages(step.Groups...)
	changes, err := entropyChanges(step, p.polarity)
	if err != nil {
		return err
	}
	tilt := 0.0
	meanEntropy := stat.Mean(entropies.Concat(step.Rollouts()), nil)
	if !math.IsNaN(meanEntropy) { // It is NaN for a step without tokens.
		slope := updateEntropySlope(step.State, meanEntropy)
		step.Report("entropy_trend", slope)
		tilt = p.kappa * clamp(-slope/p.trend, -1, 1)
	}
	applyTilt(step, changes, tilt)
	return nil
}

// updateEntropySlope stores a step's mean entropy, and returns the moving average of its relative change.
func updateEntropySlope(state map[string][]float32, entropy float64) float64 {
	const momentum, minEntropy = 0.9, 1e-8
	slope := 0.0
	stored := state[papoStateKey]
	if len(stored) == 2 {
		entropyBefore := stored[0]
		slopeBefore := float64(stored[1])
		// The difference is taken in float32, so that an entropy which has not changed gives exactly 0.
		change := float64(float32(entropy) - entropyBefore)
		slope = momentum*slopeBefore + (1-momentum)*change/max(float64(entropyBefore), minEntropy)
	}
	state[papoStateKey] = []float32{float32(entropy), float32(slope)}
	return slope
}
