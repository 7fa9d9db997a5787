package train

import (
	"context"
	"slices"
)

// An Example is one rollout, as the model reads it.
type Example struct {
	Prompt, Completion []int32 // neither is empty
	// Scored has the indices in Completion of the tokens that count, in rising order. It is not empty.
	Scored      []int
	Temperature float32
	// TopIDs, if there are any, are further tokens to score: k for each scored token, one token's after another's.
	TopIDs []int32
}

// topK is how many TopIDs each scored token has.
func (e *Example) topK() int { return len(e.TopIDs) / len(e.Scored) }

// Scores are what the model makes of an example. The lists have an entry for each scored token.
type Scores struct {
	LogProbs, Entropy []float64
	// TopIDs are the example's or the likeliest, and TopLogProbs their log-probabilities. Each token has k of them.
	TopIDs      []int32
	TopLogProbs []float64
	// Polarity is the first-order change in the entropy, for a step of the logits along the gradient of the
	// token's log-probability.
	Polarity []float64
	Hidden   []HiddenStates // one for each layer that was asked for
}

// HiddenStates has one layer's vectors for the prompt's tokens, and those that predict each scored token.
type HiddenStates struct{ Prompt, Tokens [][]float32 }

// A Gradient is the derivative of the loss in each of an example's [Scores]. A nil list stands for zeros.
type Gradient struct {
	LogProbs, Entropy, TopLogProbs []float64
	// MeanHidden is the derivative in the [Mean] of the last layer's Tokens.
	MeanHidden []float64
}

func (g Gradient) isZero() bool {
	for _, values := range [][]float64{g.LogProbs, g.Entropy, g.TopLogProbs, g.MeanHidden} {
		if slices.ContainsFunc(values, func(x float64) bool { return x != 0 }) {
			return false
		}
	}
	return true
}

// An Objective is the loss of one mini-batch, which runs on the host. For each gradient that it takes, the trainer
// calls Begin, then Prepare, and then Gradients for each micro-batch. Only a [Procedure] may take more than one.
type Objective interface {
	// Begin says what must go through the model.
	Begin() (Work, error)
	// Prepare sees how the examples were packed, before any has gone through the model.
	// A loss that couples examples of different micro-batches scores those here, with [Score].
	Prepare(ctx context.Context, microBatches [][]*Example) error
	// Gradients returns one gradient for each example of a micro-batch, whose scores are in the same order.
	Gradients(microBatch []*Example, scores []Scores) ([]Gradient, error)
}

// Work is what an objective asks of the model.
type Work struct {
	// Examples may leave out those whose gradient is known to be zero.
	Examples []*Example
	// EntropyGrad says that the gradients will have Entropy, which costs computing the logits twice.
	EntropyGrad bool
	// LastHidden asks for the last layer's states in Scores.Hidden, and allows Gradient.MeanHidden.
	LastHidden bool
}

// Mean is the mean of one vector or more.
func Mean(vectors [][]float32) []float64 {
	mean := make([]float64, len(vectors[0]))
	for _, vector := range vectors {
		for i, x := range vector {
			mean[i] += float64(x) / float64(len(vectors))
		}
	}
	return mean
}
