package loss

import "github.com/rlpipe/rlpipe/internal/base/method"

var htpoMethod = method.Entry[Loss]{
	Name:    "htpo",
	Summary: "the clipped loss, changed for some tokens by difficulty, verdict and entropy",
	New:     func() Loss { return &htpo{} },
}

// htpo starts from the clipped loss, and changes the gradient of these tokens:
//
//	row             tokens               gradient
//	correct, easy   highest in entropy   none
//	correct, hard   high in entropy      kept beyond the clip range: A·(1 + high) above it, and A / r below
//	correct, hard   lowest in entropy    none
//	wrong           high in entropy      kept below the clip range, as A·(1 − low)
//
// Source: the authors' code. Outside the clip range, their code and their figure have opposite signs. We follow the
// figure.
type htpo struct {
	advantageWeighted
	clipRange
	hardBelow float64
}

// The shares of tokens in each class of entropy, as the authors set them.
const (
	htpoHigh    = 0.2   // the share of a row's tokens that count as high
	htpoHighest = 0.02  // the share of the high tokens that count as highest
	htpoLowest  = 0.006 // the share of the other tokens that count as lowest
)

func (h *htpo) Settings() []method.Setting {
	hard := method.Float(&h.hardBelow, "hard", 0.6, "a prompt is hard below this accuracy").Min(0).Max(1)
	return append(h.rangeSettings(clipRange{low: 0.2, high: 0.28, dual: 10}), hard)
}

func (h *htpo) Traits() Traits {
	traits := h.clippedTraits(TokenMean)
	traits.Needs |= Verdicts
	return traits
}

func (h *htpo) Compute(rows []*Row) error {
	h.clipTokens(rows...)
	for _, row := range rows {
		high, low := splitByEntropy(row)
		switch {
		case !row.Correct:
			h.keepPenalties(high)
		case row.GroupAccuracy < h.hardBelow:
			h.keepRewards(high)
			dropLowest(low)
		default:
			dropHighest(high)
		}
	}
	return nil
}

// splitByEntropy returns the high-entropy tokens and the other tokens. A token that ties with a high token is high too.
// Both lists run from the highest entropy down.
func splitByEntropy(row *Row) (high, low []*Token) {
	tokens := byEntropy(row)
	count := shareOf(htpoHigh, len(tokens))
	for count < len(tokens) && tokens[count].Entropy == tokens[count-1].Entropy {
		count++
	}
	return tokens[:count], tokens[count:]
}

func (h *htpo) keepPenalties(tokens []*Token) {
	for _, token := range tokens {
		if token.Ratio() < 1-h.low {
			token.Grad = -(1 - h.low) * token.Advantage
		}
	}
}

func (h *htpo) keepRewards(tokens []*Token) {
	for _, token := range tokens {
		ratio := token.Ratio()
		switch {
		case ratio > 1+h.high:
			token.Grad = -(1 + h.high) * token.Advantage
		case ratio < 1-h.low:
			token.Grad = -token.Advantage / ratio
		default:
			token.Grad = -token.Advantage * ratio
		}
	}
}

func dropHighest(high []*Token) {
	threshold := high[shareOf(htpoHighest, len(high))-1].Entropy
	for _, token := range high {
		if token.Entropy >= threshold {
			token.Grad = 0
		}
	}
}

func dropLowest(low []*Token) {
	if len(low) == 0 {
		return
	}
	threshold := low[len(low)-shareOf(htpoLowest, len(low))].Entropy
	for _, token := range low {
		if token.Entropy < threshold {
			token.Grad = 0
		}
	}
}
