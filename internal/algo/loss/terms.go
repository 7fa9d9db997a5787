package loss

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/internal/method"
)

// A Term changes a loss, whichever that is.
type Term func(Loss) Loss

// then has more follow the loss's own Apply.
func (l Loss) then(needs Need, more func(*Row)) Loss {
	first := l.Apply
	l.Needs, l.Apply = l.Needs|needs, func(row *Row) {
		first(row)
		more(row)
	}
	return l
}

// plus is then for a term that gives every row a gradient.
func (l Loss) plus(needs Need, term func(*Row)) Loss {
	prepare := l.Prepare
	l.Prepare = func(rows []*Row, onPolicy bool) {
		prepare(rows, onPolicy)
		for _, row := range rows {
			row.Idle = false
		}
	}
	return l.then(needs, term)
}

// WithEntropyBonus takes bonus times the entropy off each token's loss.
func (l Loss) WithEntropyBonus(bonus float64) Loss {
	own := l.Has(EntropyPushed)
	return l.plus(EntropyPushed, eachToken(func(t *Token) {
		if !own {
			t.GEntropy = 0
		}
		t.Loss, t.GEntropy = t.Loss-bonus*t.Entropy, t.GEntropy+bonus
	}))
}

// A KL estimates the divergence from the reference at one token.
type KL struct {
	needs Need
	at    func(t *Token) (value, slope float64)
	scale func(*Step) float64 // of the coefficient; nil is 1
}

func k1(t *Token) (value, slope float64) { return t.LogProb - t.Ref, 1 }

func k2(t *Token) (value, slope float64) {
	gap := t.LogProb - t.Ref
	return gap * gap / 2, gap
}

// k3 bounds its exponent as verl does, and has no slope beyond the bound.
func k3(t *Token) (value, slope float64) {
	gap := t.Ref - t.LogProb
	bounded := min(20, max(-20, gap))
	if value = math.Expm1(bounded) - bounded; bounded == gap {
		slope = -math.Expm1(gap)
	}
	return value, slope
}

// KLs are the choices of --kl-term.
var KLs = method.NewRegistry("KL term",
	method.Fixed("k3", "exp(-d) + d - 1, where d is the log-ratio to the reference", KL{at: k3}),
	method.Fixed("k1", "d, whose gradient is 0 on average", KL{at: k1}),
	method.Fixed("k2", "d²/2, which has the divergence's gradient", KL{at: k2}),
	method.Fixed("k3+", "the value of k3 and the gradient of k2, as in verl", KL{at: func(t *Token) (float64, float64) {
		value, _ := k3(t)
		return value, t.LogProb - t.Ref
	}}),
	method.Fixed("k3-ratio", "k3 times the token's ratio, as by default in TRL 1.20", KL{needs: Old, at: func(t *Token) (float64, float64) {
		value, slope := k3(t)
		return value * t.Ratio(), (value + slope) * t.Ratio()
	}}),
	method.Fixed("akl", "k3, with the coefficient times (1 + tanh(the step's accuracy)) / 2", KL{Verdicts, k3, func(s *Step) float64 {
		return (1 + math.Tanh(s.Accuracy)) / 2
	}}),
)

// WithKL adds beta times an estimate to each token's loss.
func (l Loss) WithKL(beta float64, kl KL) Loss {
	return l.plus(Ref|kl.needs, func(row *Row) {
		beta := beta
		if kl.scale != nil {
			beta *= kl.scale(row.Step)
			row.Step.Report("kl_coefficient", beta)
		}
		for i := range row.Tokens {
			t := &row.Tokens[i]
			value, slope := kl.at(t)
			t.Loss, t.G = t.Loss+beta*value, t.G-beta*slope
			row.Step.Report("kl", value)
		}
	})
}

// Corrections are the choices of --importance. They weigh the policy loss by how much likelier the
// trainer finds a token than the sampler did.
var Corrections = method.NewRegistry("importance correction",
	method.Fixed[Term]("none", "the sampler's log-probabilities are not used", func(l Loss) Loss { return l }),
	correction("truncate", "a weight above the cap becomes the cap", func(limit float64) float64 { return limit }),
	correction("mask", "a weight above the cap becomes 0", func(float64) float64 { return 0 }),
)

func correction(name, summary string, beyond func(limit float64) float64) method.Entry[Term] {
	settings := []method.Setting{
		method.Float("cap", 2, "the largest weight").Above(0),
		method.Choice("level", []string{"token", "sequence"}, "a weight for each token, or their product for all of a row"),
	}
	return method.Simple(name, summary, settings, func(v method.Values) Term {
		limit, whole := v.Float("cap"), v.String("level") == "sequence"
		gap := func(t *Token) float64 {
			if t.Advised { // the sampler did not draw it
				return 0
			}
			return t.Old - t.Sampled
		}
		return func(l Loss) Loss {
			return l.then(Old|Sampled, func(row *Row) {
				ofRow := row.mean(gap) * float64(len(row.Tokens))
				for i := range row.Tokens {
					t, weight := &row.Tokens[i], boundedExp(ofRow)
					if !whole {
						weight = boundedExp(gap(t))
					}
					if weight > limit {
						weight = beyond(limit)
					}
					if t.Loss, t.G = weight*t.Loss, weight*t.G; t.Top != nil {
						floats.Scale(weight, t.Top.G)
					}
					row.Step.Report("sampling/importance_sampling_ratio/mean", weight)
				}
			})
		}
	})
}
