package loss

import (
	"math"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

// A KLEstimator estimates the divergence from the reference policy at one token.
type KLEstimator interface {
	// needs returns what the estimator reads in addition to RefLogProbs.
	needs() Need
	// at returns the estimate, and its derivative with respect to the token's log-probability.
	at(token *Token) (value, derivative float64)
}

// A klSchedule is an estimator that also changes the coefficient from step to step.
type klSchedule interface {
	coefficient(beta float64, step *Step) float64
}

// KLEstimators lists the choices of --kl-term. In their summaries, d is the log-ratio of the policy to the reference.
var KLEstimators = method.NewRegistry("KL term",
	klMethod("k3", "exp(-d) + d - 1, where d is the log-ratio to the reference", k3),
	klMethod("k1", "d, whose gradient is 0 on average", k1),
	klMethod("k2", "d²/2, which has the divergence's gradient", k2),
	klMethod("k3+", "the value of k3 and the gradient of k2, as in verl", k3WithK2Gradient),
	method.Entry[KLEstimator]{
		Name:    "k3-ratio",
		Summary: "k3 times the token's ratio, as by default in TRL 1.20",
		New:     func() KLEstimator { return k3TimesRatio{} },
	},
	adaptiveKLMethod,
)

// A klFormula is an estimator that reads only the two log-probabilities.
type klFormula func(token *Token) (value, derivative float64)

func (klFormula) needs() Need { return 0 }

func (f klFormula) at(token *Token) (value, derivative float64) { return f(token) }

func klMethod(name, summary string, formula klFormula) method.Entry[KLEstimator] {
	return method.Entry[KLEstimator]{Name: name, Summary: summary, New: func() KLEstimator { return formula }}
}

func k1(token *Token) (value, derivative float64) { return token.LogProb - token.RefLogProb, 1 }

func k2(token *Token) (value, derivative float64) {
	d := token.LogProb - token.RefLogProb
	return d * d / 2, d
}

// k3 bounds its exponent as verl does, and has no gradient beyond the bound.
func k3(token *Token) (value, derivative float64) {
	exponent := token.RefLogProb - token.LogProb
	bounded := min(maxLogRatio, max(-maxLogRatio, exponent))
	value = math.Expm1(bounded) - bounded
	if bounded != exponent {
		return value, 0
	}
	return value, -math.Expm1(exponent)
}

func k3WithK2Gradient(token *Token) (value, derivative float64) {
	value, _ = k3(token)
	_, derivative = k2(token)
	return value, derivative
}

type k3TimesRatio struct{}

func (k3TimesRatio) needs() Need { return OldLogProbs }

func (k3TimesRatio) at(token *Token) (value, derivative float64) {
	value, derivative = k3(token)
	return value * token.Ratio(), (value + derivative) * token.Ratio()
}

// A KLPenalty is the [Term] that adds Beta times an estimate to each token's loss.
type KLPenalty struct {
	Beta      float64
	Estimator KLEstimator
}

// Needs implements [Term].
func (p KLPenalty) Needs() Need { return RefLogProbs | p.Estimator.needs() }

// Apply implements [Term].
func (p KLPenalty) Apply(row *Row) {
	beta := p.Beta
	if schedule, ok := p.Estimator.(klSchedule); ok {
		beta = schedule.coefficient(beta, row.Step)
		row.Step.Report("kl_coefficient", beta)
	}
	for token := range tokensOf(row) {
		value, derivative := p.Estimator.at(token)
		token.Loss += beta * value
		token.Grad += beta * derivative
		row.Step.Report("kl", value)
	}
}
