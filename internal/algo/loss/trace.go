package loss

import (
	"cmp"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var selectiveTraceMethod = method.Entry[Loss]{
	Name:    "s-trace",
	Summary: "the clipped loss, with credit passed back to tokens of high entropy",
	New:     func() Loss { return &trace{selective: true} },
}

var fullTraceMethod = method.Entry[Loss]{
	Name:    "p-trace",
	Summary: "the clipped loss, with credit passed back to every earlier token",
	New:     func() Loss { return &trace{share: 1} },
}

// trace is the clipped loss with eligibility traces. With g_t the gradient of token t under the clipped loss:
//
//	g'_t = g_t + λ·g_{t+1} + λ²·g_{t+2} + …
//
// Only the given share of a row's tokens, those with the highest entropy, get g'_t. The other tokens keep g_t.
//
// Source: our reading of the abstract.
type trace struct {
	advantageWeighted
	clipRange
	lambda, share float64
	selective     bool // True for s-trace, where the user sets share. For p-trace, share is 1.
}

func (t *trace) Settings() []method.Setting {
	lambda := method.Float(&t.lambda, "lambda", 0.9, "the share of credit that is left after each token").Min(0).Max(1)
	settings := append(t.rangeSettings(ppoRange), lambda)
	if !t.selective {
		return settings
	}
	share := method.Float(&t.share, "share", 0.2, "the share of a row's tokens that receive credit").Above(0).Max(1)
	return append(settings, share)
}

func (t *trace) Traits() Traits { return t.clippedTraits(SeqMean) }

func (t *trace) Compute(rows []*Row) error {
	t.clipTokens(rows...)
	for _, row := range rows {
		receives := map[*Token]bool{}
		for _, token := range byEntropy(row)[:shareOf(t.share, len(row.Tokens))] {
			receives[token] = true
		}
		credit := 0.0
		for i := range slices.Backward(row.Tokens) {
			token := &row.Tokens[i]
			credit = token.Grad + t.lambda*credit
			if receives[token] {
				token.Grad = credit
			}
		}
	}
	return nil
}

// shareOf is a share of n, rounded down, but at least 1.
func shareOf(share float64, n int) int {
	const slack = 1e-9 // for a product that should be a whole number, and comes out just below
	return max(1, int(share*float64(n)+slack))
}

// byEntropy lists a row's tokens from the highest entropy down. Tokens that tie stay in their order.
func byEntropy(row *Row) []*Token {
	return slices.SortedStableFunc(tokensOf(row), func(a, b *Token) int { return cmp.Compare(b.Entropy, a.Entropy) })
}
