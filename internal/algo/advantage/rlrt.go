package advantage

import (
	"math"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var rlrtMethod = method.Entry[Estimator]{
	Name:    "rlrt",
	Summary: "grpo, with more weight on the tokens of correct rollouts that the teacher did not expect",
	New:     func() Estimator { return &rlrt{} },
}

// rlrt reverses self-distillation. The teacher is the policy itself, shown a solution, and a correct rollout's tokens
// get more advantage if the teacher finds them less likely than the policy does:
//
//	w_t = clamp((π_t / π_teacher,t)^sign(A_grpo), 1 − eps, 1 + eps)
//	A_t = A_grpo · (1 − λ + λ · w_t), where λ falls linearly from lambda to 0
//
// Wrong rollouts, and rollouts that the teacher did not score, keep GRPO's advantage.
//
// Source: second-hand.
type rlrt struct {
	lambda     float64
	decaySteps int
	eps        float64
}

func (rt *rlrt) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&rt.lambda, "lambda", 0.5, "the share of the advantage that is reweighted at step 0").Min(0).Max(1),
		method.Int(&rt.decaySteps, "steps", 30, "the number of steps over which lambda falls to 0").Min(1),
		method.Float(&rt.eps, "eps", 0.5, "how far a token's weight may be from 1").Min(0).Max(1),
	}
}

func (*rlrt) Needs() Needs { return Needs{Rewards: true, Verdicts: true, Groups: true} }

func (rt *rlrt) Estimate(step *Step) error {
	logProbs, err := step.LogProbs()
	if err != nil {
		return err
	}
	teacher, err := step.PerTokenOrNil(format.TeacherLogprobs)
	if err != nil {
		return err
	}
	setGRPOAdvantages(step.Groups...)
	lambda := rt.lambda * max(0, 1-float64(step.Number)/float64(rt.decaySteps))
	for _, r := range step.Rollouts().Filter(isCorrect) {
		for t, teacherLogProb := range teacher[r.Row] {
			logRatio := logProbs[r.Row][t] - teacherLogProb
			weight := clamp(math.Exp(signOf(r.Advantage)*logRatio), 1-rt.eps, 1+rt.eps)
			r.TokenAdvantages = append(r.TokenAdvantages, r.Advantage*(1-lambda+lambda*weight))
		}
	}
	step.Report("teacher_share", lambda)
	return nil
}
