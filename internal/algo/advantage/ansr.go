package advantage

import (
	"math"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var aNSRMethod = method.Entry[Estimator]{
	Name:    "a-nsr",
	Summary: "w-reinforce, with a reward that rises and a penalty that falls over the run",
	New:     func() Estimator { return &aNSR{} },
}

// aNSR is W-REINFORCE with both weights on a schedule. With progress = step / planned steps:
//
//	A = 0.05 + 0.15 · progress          if the rollout is correct
//	A = −(min + (max − min) · decay)    if it is wrong
//
// The setting schedule chooses the decay: exp(−kappa · step), (1 + cos(π · progress)) / 2, or 1 − the step's accuracy.
//
// Source: the authors' README, not their code.
type aNSR struct {
	schedule nsrSchedule
}

func (a *aNSR) Settings() []method.Setting {
	return a.schedule.settings("exponential", "cosine", "accuracy")
}

func (*aNSR) Needs() Needs { return Needs{Verdicts: true} }

func (a *aNSR) Estimate(step *Step) error {
	reward, penalty, err := a.schedule.weights(step)
	if err != nil {
		return err
	}
	setByVerdict(step.Rollouts(), reward, -penalty)
	return nil
}

// An nsrSchedule is A-NSR's schedule, which CW-NSR can use too.
type nsrSchedule struct {
	kind       string
	maxPenalty float64
	minPenalty float64
	kappa      float64
}

// settings declares the schedule's settings. The first of kinds is the default.
func (s *nsrSchedule) settings(kinds ...string) []method.Setting {
	return []method.Setting{
		method.Choice(&s.kind, "schedule", kinds, "how the penalty falls"),
		method.Float(&s.maxPenalty, "max", 1.5, "the penalty at the start of a schedule").Min(0),
		method.Float(&s.minPenalty, "min", 0.5, "the penalty that a schedule falls towards").Min(0),
		method.Float(&s.kappa, "kappa", 0.03, "the exponential schedule's rate of decay per step").Min(0),
	}
}

// weights returns the step's reward for a correct rollout and its penalty for a wrong one, and reports both.
func (s *nsrSchedule) weights(step *Step) (reward, penalty float64, err error) {
	const firstReward, rewardRise = 0.05, 0.15
	planned, err := step.PlannedSteps()
	if err != nil {
		return 0, 0, err
	}
	progress := min(1, float64(step.Number)/float64(planned))
	var decay float64
	switch s.kind {
	case "exponential":
		decay = math.Exp(-s.kappa * float64(step.Number))
	case "cosine":
		decay = (1 + math.Cos(math.Pi*progress)) / 2
	case "accuracy":
		decay = 1 - step.Rollouts().Accuracy()
	}
	reward = firstReward + rewardRise*progress
	penalty = s.minPenalty + (s.maxPenalty-s.minPenalty)*decay
	step.Report("positive_weight", reward)
	step.Report("negative_weight", penalty)
	return reward, penalty, nil
}
