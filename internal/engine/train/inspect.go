package train

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/engine/model"
)

// Score hands record each trained token of examples with its log-probability and entropy under m.
// It takes up to batchTokens tokens at a time.
func Score(ctx context.Context, m *model.Model, examples []*Example, batchTokens int, record func(t *loss.Token, logProb, entropy float64)) error {
	return Inspect(ctx, m, examples, batchTokens, Wanted{}, func(e *Example, found Features) {
		for i := range e.Tokens {
			record(&e.Tokens[i], found.LogProbs[i], found.Entropy[i])
		}
	})
}

// Wanted says what Inspect finds besides log-probabilities and entropy.
type Wanted struct {
	Polarity bool
	// Top has each token's Top scored. With Likeliest above 0, that first gets the ids of so many.
	Top       bool
	Likeliest int
	// Layers are numbered as transformers' hidden_states: 0 is the embedding, and the last has been through the final norm.
	Layers []int
}

// Features has a value for each trained token of an example.
type Features struct {
	LogProbs, Entropy []float64
	// Polarity is the change in the entropy, to first order, for a step of the logits along the gradient of the token's log-probability.
	Polarity []float64
	Hidden   []States // for each wanted layer
}

// States are the hidden states of a prompt's tokens, and those that predict each trained token.
type States struct{ Prompt, Tokens [][]float32 }

// Mean is the mean of one vector or more.
func Mean(vectors [][]float32) []float64 {
	mean := make([]float64, len(vectors[0]))
	for _, v := range vectors {
		for i, x := range v {
			mean[i] += float64(x) / float64(len(vectors))
		}
	}
	return mean
}

// Inspect takes examples through m, and hands each to use with its features.
func Inspect(ctx context.Context, m *model.Model, examples []*Example, batchTokens int, wanted Wanted, use func(*Example, Features)) error {
	how := func(batch []*Example) mode {
		how := mode{hidden: slices.Contains(wanted.Layers, m.Layers)}
		if wanted.Top {
			how.top, how.choose = cmp.Or(wanted.Likeliest, topWidth(batch)), wanted.Likeliest > 0
		}
		return how
	}
	var using sync.Mutex
	return inWaves(m, packFor(m, examples, limitsFor(m, batchTokens)), how, func(w wave) error {
		return w.each(func(_ int, p *pass) error {
			p.layers = wanted.Layers
			return p.inspect(ctx, wanted, func(e *Example, found Features) {
				using.Lock()
				defer using.Unlock()
				use(e, found)
			})
		})
	})
}

func (p *pass) inspect(ctx context.Context, wanted Wanted, use func(*Example, Features)) error {
	var all Features
	if err := p.forward(ctx, false, func(_ *loss.Token, logProb, entropy float64) {
		all.LogProbs, all.Entropy = append(all.LogProbs, logProb), append(all.Entropy, entropy)
	}); err != nil {
		return err
	}
	if all.Polarity = make([]float64, len(all.LogProbs)); wanted.Polarity {
		logProbs, entropy, err := p.scoreColder(ctx)
		if err != nil {
			return err
		}
		for i := range all.Polarity {
			all.Polarity[i] = polarity(all.LogProbs[i], all.Entropy[i], float64(logProbs[i]), float64(entropy[i]))
		}
	}
	from := 0
	for _, placed := range p.batch.examples {
		to := from + len(placed.Tokens)
		found := Features{LogProbs: all.LogProbs[from:to], Entropy: all.Entropy[from:to], Polarity: all.Polarity[from:to]}
		for _, layer := range wanted.Layers {
			found.Hidden = append(found.Hidden, placed.states(p.states[layer]))
		}
		use(placed.Example, found)
		from = to
	}
	return nil
}

// polarity is Σ p²(ln p + H) - p(ln p + H). At half the temperature the distribution is p² / Σ p²,
// so the token's log-probability and the entropy there give both sums, and no logits need be kept.
func polarity(logProb, entropy, coldLogProb, coldEntropy float64) float64 {
	logSquares := 2*logProb - coldLogProb
	return math.Exp(logSquares)*((logSquares-coldEntropy)/2+entropy) - math.Exp(logProb)*(logProb+entropy)
}
