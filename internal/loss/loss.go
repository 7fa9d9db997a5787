// Package loss has the policy losses. A loss is plain Go: it reads each token's log-probability
// and entropy, and writes how hard to push them. One backward pass serves them all.
package loss

import "math"

// Token is one trained token of a rollout. A loss reads the first fields and writes the last.
type Token struct {
	Advantage float64
	LogProb   float64 // under the weights being trained
	Entropy   float64 // likewise
	Old       float64 // LogProb before the step's first update
	Sampled   float64 // as the sampler reported it; NaN if it did not
	Ref       float64 // under the reference model; set only with a KL term

	Loss     float64
	G        float64 // -d Loss / d LogProb: positive makes the token more likely
	GEntropy float64 // -d Loss / d Entropy; read only if the loss says PushesEntropy
	Clipped  int     // -1 or +1 where the lower or upper bound of the ratio cut the gradient
}

// Ratio is how much more likely the token has become, bounded so that it stays finite.
func (t *Token) Ratio() float64 { return math.Exp(min(20, max(-20, t.LogProb-t.Old))) }

// Row is one rollout, without its masked tokens.
type Row struct {
	Tokens    []Token
	Group     int     // rows with the same number answer the same draw of a prompt
	Reward    float64 // NaN if there is none
	MaxTokens int     // the limit that it was sampled under
	Weight    float64 // of each of its tokens in the step's loss; from the Aggregation
}

// Loss is one policy loss with its settings.
type Loss struct {
	// Apply fills in the tokens of rows.
	Apply func(rows []*Row)
	// Aggregate names the loss's own Aggregation.
	Aggregate string
	// Wide says that Apply compares rows. It then gets a whole mini-batch at once, which costs a
	// forward pass. Otherwise it gets whichever rows are at hand.
	Wide bool
	// Proportional says that a row whose advantages are all zero has no gradient, and can be skipped.
	Proportional bool
	// PushesEntropy says that Apply writes GEntropy.
	PushesEntropy bool
	// OffPolicyOnly names what the user set that matters only once the ratio has left 1, if anything.
	OffPolicyOnly string
}

// Idle reports whether the row's gradient is known to be zero without running the model.
func (l Loss) Idle(row *Row) bool {
	for _, t := range row.Tokens {
		if t.Advantage != 0 || !l.Proportional {
			return false
		}
	}
	return true
}

// eachToken makes an Apply of a function that needs only one token.
func eachToken(f func(*Token)) func([]*Row) {
	return func(rows []*Row) {
		for _, row := range rows {
			for i := range row.Tokens {
				f(&row.Tokens[i])
			}
		}
	}
}

// Clip is PPO's clipped loss, with the ratio held between 1-low and 1+high.
func Clip(low, high float64) Loss {
	return Loss{Aggregate: "token-mean", Proportional: true, Apply: eachToken(func(t *Token) {
		switch ratio := t.Ratio(); {
		case t.Advantage > 0 && ratio > 1+high:
			t.Loss, t.G, t.Clipped = -t.Advantage*(1+high), 0, +1
		case t.Advantage < 0 && ratio < 1-low:
			t.Loss, t.G, t.Clipped = -t.Advantage*(1-low), 0, -1
		default:
			t.Loss, t.G, t.Clipped = -t.Advantage*ratio, t.Advantage*ratio, 0
		}
	})}
}

// KL is the k3 estimate of the divergence from the reference at one token, and its slope in LogProb.
// As in verl, the exponent is bounded, and there is no slope beyond the bound.
func (t *Token) KL() (value, slope float64) {
	gap := t.Ref - t.LogProb
	bounded := min(20, max(-20, gap))
	if value = math.Expm1(bounded) - bounded; bounded == gap {
		slope = -math.Expm1(gap)
	}
	return value, slope
}

// WithKL adds beta times the KL estimate to each token's loss.
func (l Loss) WithKL(beta float64) Loss {
	policy, penalty := l.Apply, eachToken(func(t *Token) {
		value, slope := t.KL()
		t.Loss, t.G = t.Loss+beta*value, t.G-beta*slope
	})
	l.Proportional, l.Apply = false, func(rows []*Row) {
		policy(rows)
		penalty(rows)
	}
	return l
}
