// Package nn has the operations that models are made of, and their plain StableHLO forms.
//
// Shapes are written with T for tokens, H for query heads, Hkv for key heads, D for a head's size
// and V for the vocabulary. Activations are float32, but a result that only feeds matrix products
// may already have their type: that of Gate, of attention, and of Norm on a matrix.
package nn

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// Ops builds a model's operations for one kind of device. Those that training uses have gradients.
type Ops interface {
	// Storage is the type in which to hold a frozen matrix that its file has in the given type.
	Storage(file g.DType) g.DType
	// Pad is the size, at least n, to compile for when there are n tokens or rows.
	Pad(n int) int
	// Locate lays out what each token attends to, among pages of keys. There may be fewer contexts
	// than tokens. Running says that neighbouring tokens mostly continue each other.
	Locate(contexts []Context, tokens, pages int, running bool) Layout

	// Embed is table[tokens].
	Embed(table, tokens *g.Node) *g.Node
	// Norm is RMSNorm over the last axis.
	Norm(x, scale *g.Node, eps float64) *g.Node
	// Project applies each layer to x [T, in].
	Project(x *g.Node, layers ...Linear) []*g.Node
	// Gate is silu(gate) * up.
	Gate(gate, up *g.Node) *g.Node
	// Rotate turns the pairs (i, i + D/2) of x [T, heads, D] by angles [T, D]: cosines, then sines.
	Rotate(x, angles *g.Node) *g.Node
	// Attend is attention of q [T, H, D] to k and v [T, Hkv, D], whose tokens in order fill the pages.
	Attend(q, k, v *g.Node, view View) *g.Node
	// NewCache is room for one layer's cached keys, or for its values.
	NewCache(pages, heads, size int) *g.Node
	// AttendCached writes k and v to their slots in the cache, then attends to the cache.
	// A slot past the end is not written.
	AttendCached(q, k, v, slots *g.Node, cache Cache, view View) (*g.Node, Cache)
	// Score gives each target's log-probability, and the entropy, under softmax(x·headᵀ * coldness).
	// Head is [V, in]. The logits of all tokens never exist at once.
	Score(x, head *g.Node, what Scoring) (logProbs, entropy *g.Node)
	// Draw picks a token for each row of x with that row's uniform number in [0, 1), and scores it.
	// The results are the tokens, their log-probabilities, the entropies, and the margins if they are wanted.
	Draw(x, head, uniform *g.Node, how Sampling) []*g.Node

	// Squares is numbers that add up to the sum of x's squares.
	Squares(x *g.Node) *g.Node
	// AdamW takes one step, as [Trained.Step] does.
	AdamW(t Trained, rates *g.Node, how Adam) (next Trained, faults *g.Node)
}

// Scoring says which tokens to score. Its vectors have one length, as have the results.
type Scoring struct {
	Places         *g.Node // the row of x that predicts each; all differ
	Targets        *g.Node
	InvTemperature *g.Node // one over the temperature
	Count          *g.Node // [1]: how many of them are in use
	// PrecomputeGrad says that the head is frozen and only log-probabilities will be pushed. Each token's
	// gradient is then its push times a slope that is taken at once, which saves computing the logits again.
	PrecomputeGrad bool
}

// Linear is x·Weightᵀ + Bias + Scale·x·Aᵀ·Bᵀ + Onto. All but Weight may be nil.
type Linear struct {
	Weight, Bias *g.Node // [out, in], [out]
	A, B         *g.Node // LoRA: [rank, in], [out, rank]
	Scale        float64
	Onto         *g.Node // the residual stream, [T, out]
	Rounded      bool    // to the type of the products, which halves the largest activations; only Gate takes such results
}

// Result is the type of the layer's result.
func (l Linear) Result(products g.DType) g.DType {
	if l.Rounded {
		return products
	}
	return g.F32
}

// Cache is one layer's keys and values.
type Cache struct{ Keys, Values *g.Node }

// Sampling shapes the distribution that tokens are drawn from.
type Sampling struct {
	Temperature float32 // 0 is greedy
	TopK        int     // 0 is off
	TopP        float64 // 1 is off
	// Margins asks for the likeliest token's probability less the next one's.
	Margins bool
}

// ScoredAt is the temperature at which log-probabilities are reported.
func (s Sampling) ScoredAt() float32 {
	if s.Temperature == 0 {
		return 1
	}
	return s.Temperature
}
