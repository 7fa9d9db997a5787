package loss

import (
	"math"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var adaptiveKLMethod = method.Entry[KLEstimator]{
	Name:    "akl",
	Summary: "k3, with the coefficient times (1 + tanh(the step's accuracy)) / 2",
	New:     func() KLEstimator { return adaptiveKL{} },
}

// adaptiveKL is EXPO's KL term: k3, with a coefficient that grows as the policy gets more prompts right.
//
// Source: our reading of the abstract.
type adaptiveKL struct{}

func (adaptiveKL) needs() Need { return Verdicts }

func (adaptiveKL) at(token *Token) (value, derivative float64) { return k3(token) }

func (adaptiveKL) coefficient(beta float64, step *Step) float64 {
	return beta * ((1 + math.Tanh(step.Accuracy)) / 2)
}
