package loss

import (
	"cmp"
	"math"
	"slices"
)

// Bounds hold the ratio between 1-Low and 1+High. Unless Dual is 0, it also bounds the ratio of a
// token with a negative advantage from above.
type Bounds struct{ Low, High, Dual float64 }

func (b Bounds) clip(t *Token, ratio float64) {
	switch a := t.Advantage; {
	case a > 0 && ratio > 1+b.High:
		t.Loss, t.G, t.Clipped = -a*(1+b.High), 0, +1
	case a < 0 && ratio < 1-b.Low:
		t.Loss, t.G, t.Clipped = -a*(1-b.Low), 0, -1
	case a < 0 && b.Dual > 0 && ratio > b.Dual:
		t.Loss, t.G, t.Clipped = -a*b.Dual, 0, +1
	default:
		t.Loss, t.G, t.Clipped = -a*ratio, a*ratio, 0
	}
}

func (b Bounds) clipEach(row *Row) {
	for i := range row.Tokens {
		b.clip(&row.Tokens[i], row.Tokens[i].Ratio())
	}
}

// Clip is PPO's clipped loss.
func Clip(b Bounds) Loss { return proportional("token-mean", Advantages|Old, b.clipEach) }

// gspo has one ratio for a row: the geometric mean of its tokens'.
func gspo(b Bounds) Loss {
	return proportional("seq-mean", Advantages|Old, func(row *Row) {
		ratio := math.Exp(min(10, row.meanLogRatio()))
		for i := range row.Tokens {
			b.clip(&row.Tokens[i], ratio)
		}
	})
}

// cispo bounds a token's weight, and never cuts its gradient.
func cispo(limit float64) Loss {
	return proportional("token-mean", Advantages|Old, eachToken(func(t *Token) {
		if t.G, t.Clipped = min(t.Ratio(), limit)*t.Advantage, 0; t.Ratio() > limit {
			t.Clipped = +1
		}
		t.Loss = -t.G * t.LogProb
	}))
}

// shaped is for rows that were sampled under another context. Its slope is greatest for the tokens that are
// unlikely without that context, which a clipped ratio would hardly move.
func shaped(gamma float64) Loss {
	l := proportional("token-mean", Advantages|Sampled, eachToken(func(t *Token) {
		ratio := boundedExp(t.LogProb - t.Sampled)
		t.Loss, t.G = -t.Advantage*ratio/(ratio+gamma), t.Advantage*gamma*ratio/((ratio+gamma)*(ratio+gamma))
	}))
	l.AnyPolicy = true
	return l
}

// likelihood is supervised fine-tuning, each token weighted by its advantage.
func likelihood() Loss {
	l := proportional("token-mean", 0, eachToken(func(t *Token) { t.Loss, t.G = -t.Advantage*t.LogProb, t.Advantage }))
	l.AnyPolicy = true
	return l
}

// atLeastOne is a share of n, rounded down.
func atLeastOne(share float64, n int) int { return max(1, int(share*float64(n)+1e-9)) }

// byEntropy lists a row's tokens from the highest entropy down. Ties go to the earlier.
func byEntropy(row *Row) []*Token {
	tokens := make([]*Token, len(row.Tokens))
	for i := range tokens {
		tokens[i] = &row.Tokens[i]
	}
	slices.SortStableFunc(tokens, func(a, b *Token) int { return cmp.Compare(b.Entropy, a.Entropy) })
	return tokens
}

// trace passes each token's push back to the share of earlier tokens with the highest entropy.
func trace(b Bounds, decay, share float64) Loss {
	return proportional("seq-mean", Advantages|Old, func(row *Row) {
		b.clipEach(row)
		receives := map[*Token]bool{}
		for _, t := range byEntropy(row)[:atLeastOne(share, len(row.Tokens))] {
			receives[t] = true
		}
		later := 0.0
		for i := range slices.Backward(row.Tokens) {
			t := &row.Tokens[i]
			if later = t.G + decay*later; receives[t] {
				t.G = later
			}
		}
	})
}

// htpo treats a token by its prompt's difficulty, its row's verdict and its entropy. Outside the
// clip range the authors' code has the opposite sign; this follows their figure.
func htpo(b Bounds, hardBelow float64) Loss {
	const highShare, lowestShare, highestShare = 0.2, 0.006, 0.02
	return proportional("token-mean", Advantages|Old|Verdicts, func(row *Row) {
		b.clipEach(row)
		tokens := byEntropy(row)
		count := atLeastOne(highShare, len(tokens))
		for count < len(tokens) && tokens[count].Entropy == tokens[count-1].Entropy {
			count++
		}
		high, low, hard := tokens[:count], tokens[count:], row.GroupAccuracy < hardBelow
		for _, t := range high {
			switch ratio := t.Ratio(); {
			case row.Correct && !hard:
				if t.Entropy >= high[atLeastOne(highestShare, len(high))-1].Entropy {
					t.G = 0
				}
			case row.Correct && ratio > 1+b.High:
				t.G = (1 + b.High) * t.Advantage
			case row.Correct && ratio < 1-b.Low:
				t.G = t.Advantage / ratio
			case row.Correct:
				t.G = t.Advantage * ratio
			case ratio < 1-b.Low:
				t.G = (1 - b.Low) * t.Advantage
			}
		}
		for _, t := range low {
			if row.Correct && hard && t.Entropy < low[len(low)-atLeastOne(lowestShare, len(low))].Entropy {
				t.G = 0
			}
		}
	})
}
