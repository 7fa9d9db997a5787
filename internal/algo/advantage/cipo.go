package advantage

import (
	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var cipoMethod = method.Entry[Estimator]{
	Name:    "cipo",
	Summary: "grpo for first attempts; reviews are centered, with a penalty for spoiling a correct attempt",
	New:     func() Estimator { return &cipo{} },
}

// cipo is the estimator of correction-oriented policy optimization, for the rows of rounds cipo.
// First attempts get GRPO's advantage. For a group of reviews:
//
//	R = r − lambda if the review is wrong and the attempt that it was shown is correct, and otherwise r
//	A = R − mean
//
// Reviews are not divided by the standard deviation, which would cancel the penalty in a group with two values of R.
//
// Source: our reading of the abstract.
type cipo struct {
	lambda float64
}

func (c *cipo) Settings() []method.Setting {
	return []method.Setting{method.Float(&c.lambda, "lambda", 1, "the penalty for spoiling a correct attempt").Min(0)}
}

func (*cipo) Needs() Needs { return Needs{Rewards: true, Verdicts: true, Groups: true} }

func (c *cipo) Estimate(step *Step) error {
	scan := format.NewScanner(step.Rows)
	attemptCorrect := format.ParentCorrect.Lookup(scan)
	if err := scan.Err(); err != nil {
		return err
	}
	penalizedReward := func(r *Rollout) float64 {
		if attemptCorrect.Or(r.Row, false) && !r.Correct {
			return r.Reward - c.lambda
		}
		return r.Reward
	}
	for _, group := range step.Groups {
		isReview := attemptCorrect.Has(group[0].Row)
		if isReview {
			group.SetAdvantages(center(group.Map(penalizedReward)))
		} else {
			setGRPOAdvantages(group)
		}
	}
	return nil
}
