package advantage

import (
	"math"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var cwNSRMethod = method.Entry[Estimator]{
	Name:    "cw-nsr",
	Summary: "w-reinforce, with a larger penalty for an error that the model was confident of",
	New:     func() Estimator { return &cwNSR{} },
}

// cwNSR is confidence-weighted negative sample reinforcement.
// A rollout's confidence is the geometric mean of its tokens' probabilities.
//
//	A = lambda                           if the rollout is correct
//	A = −max(floor, confidence^alpha)    if it is wrong
//
// With a schedule, A-NSR's reward replaces lambda, and A-NSR's penalty multiplies a wrong rollout's advantage.
//
// Source: our reading of the abstract.
type cwNSR struct {
	lambda   float64
	alpha    float64
	floor    float64
	schedule nsrSchedule
}

func (c *cwNSR) Settings() []method.Setting {
	own := []method.Setting{
		lambdaSetting(&c.lambda),
		method.Float(&c.alpha, "alpha", 1, "the exponent of the confidence").Min(0),
		method.Float(&c.floor, "floor", 0.1, "the smallest weight of a wrong rollout").Min(0),
	}
	return append(own, c.schedule.settings("constant", "exponential", "cosine", "accuracy")...)
}

func (*cwNSR) Needs() Needs { return Needs{Verdicts: true} }

func (c *cwNSR) Estimate(step *Step) (err error) {
	reward := c.lambda
	penalty := 1.0
	if c.schedule.kind != "constant" {
		reward, penalty, err = c.schedule.weights(step)
		if err != nil {
			return err
		}
	}
	logProbs := make(TokenValues, step.Rows.Len())
	if c.alpha != 0 { // Otherwise the confidence plays no part, and the rows need no log-probabilities.
		logProbs, err = step.LogProbs()
		if err != nil {
			return err
		}
	}
	for _, r := range step.Rollouts() {
		if r.Correct {
			r.Advantage = reward
		} else {
			r.Advantage = -penalty * max(c.floor, math.Exp(c.alpha*logProbs.Mean(r)))
		}
	}
	return nil
}
