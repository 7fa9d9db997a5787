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

// cipo is the estimator of correction-oriented policy optimization, for the rows that "rounds cipo" writes.
// First attempts get GRPO's advantage. A review is a rollout whose prompt shows an earlier attempt. For a group of
// reviews:
//
//	R = r − lambda if a wrong review was shown a correct attempt, and otherwise R = r
//	A = R − mean
//
// A review's advantage is not divided by the standard deviation. In a group with only two values of R, that division
// would cancel the penalty.
//
// Source: our reading of the abstract.
type cipo struct {
	lambda float64
}

func (c *cipo) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&c.lambda, "lambda", 1, "the penalty for a wrong review of a correct attempt").Min(0),
	}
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
