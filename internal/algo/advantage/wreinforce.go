package advantage

import "github.com/rlpipe/rlpipe/internal/base/method"

var wReinforceMethod = method.Entry[Estimator]{
	Name:    "w-reinforce",
	Summary: "lambda for a correct rollout, and -1 for a wrong one",
	New:     func() Estimator { return &wReinforce{} },
}

// wReinforce is weighted REINFORCE. It has no baseline:
//
//	A = lambda if the rollout is correct, and −1 if it is wrong
//
// Source: the authors' code.
type wReinforce struct {
	lambda float64
}

func (w *wReinforce) Settings() []method.Setting { return []method.Setting{lambdaSetting(&w.lambda)} }

func lambdaSetting(lambda *float64) method.Setting {
	return method.Float(lambda, "lambda", 0.1, "the advantage of a correct rollout").Above(0)
}

func (*wReinforce) Needs() Needs { return Needs{Verdicts: true} }

func (w *wReinforce) Estimate(step *Step) error {
	setByVerdict(step.Rollouts(), w.lambda, -1)
	return nil
}

// setByVerdict gives all correct rollouts one advantage, and all wrong ones another.
func setByVerdict(rollouts Group, ifCorrect, ifWrong float64) {
	for _, r := range rollouts {
		if r.Correct {
			r.Advantage = ifCorrect
		} else {
			r.Advantage = ifWrong
		}
	}
}
