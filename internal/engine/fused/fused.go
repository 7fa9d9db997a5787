// Package fused implements [nn.Ops] for NVIDIA GPUs, with Triton kernels inside XLA's programs.
// Operations that XLA compiles well by itself are those of [nn.Plain], which is also the kernels' reference.
//
// The kernels are written in Python, in the folder triton. The folder ir has them translated to Triton IR, with holes
// for their sizes. XLA has a Triton compiler of its own, so users need no Python. [Check] says which kernels to use.
package fused

import (
	"math/bits"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// Tiles says in which form an operation runs.
type Tiles int

// The forms of an operation.
const (
	Off   Tiles = iota // the plain form
	Small              // a kernel that fits 99 KB of shared memory, as a GeForce card or an L40S has
	Large              // a kernel for an A100 or a later card of that class
)

// multiprocessors is the number in an H100. Work is split until all of them have some, which suits other cards too.
const multiprocessors = 132

// Ops implements [nn.Ops] in bfloat16.
type Ops struct {
	nn.Plain
	Launcher Launcher

	FlashAttention Tiles // attention in training, scoring and prefill
	PagedAttention Tiles // attention in decoding
	Projection     Tiles // the linear layers in decoding
	Sampler        Tiles // drawing tokens from logits
	Experts        Tiles // the linear layers of a mixture of experts
	DeltaChunks    Tiles // the gated delta rule in training, scoring and prefill
	DeltaSteps     Tiles // the gated delta rule in decoding

	decoding bool
}

// New returns the operations with every kernel in one form.
func New(launcher Launcher, tiles Tiles) Ops {
	return Ops{
		Plain:          nn.Plain{MatmulType: g.BF16},
		Launcher:       launcher,
		FlashAttention: tiles,
		PagedAttention: tiles,
		Projection:     tiles,
		Sampler:        tiles,
		Experts:        tiles,
		DeltaChunks:    tiles,
		DeltaSteps:     tiles,
	}
}

// Decoding implements [nn.Ops].
func (o Ops) Decoding() nn.Ops {
	o.decoding = true
	return o
}

// AttentionLayout implements [nn.Ops].
// The kernels read only the keys in a token's ranges, so all tokens share one page table, of one size.
func (o Ops) AttentionLayout(contexts []nn.Context, tokens, pages int, consecutive bool) nn.Layout {
	tiles := o.PagedAttention
	if consecutive {
		tiles = o.FlashAttention
	}
	if tiles == Off {
		return o.Plain.AttentionLayout(contexts, tokens, pages, consecutive)
	}
	return nn.NewLayout(contexts, tokens, tokens, func(int) int { return pages })
}

// AttendCached implements [nn.Ops].
func (o Ops) AttendCached(q, k, v, slots *g.Node, cache nn.KVCache, view nn.View) (*g.Node, nn.KVCache) {
	cache = o.Store(k, v, slots, cache)
	switch {
	case o.decoding && o.PagedAttention != Off:
		return o.attendPaged(rounded(q), cache, view), cache
	case !o.decoding && o.FlashAttention != Off:
		output, _ := o.flashForward(rounded(q), cache.Keys, cache.Values, view, nn.PageSize)
		return output, cache
	default:
		return o.Plain.Attend(q, cache.Keys, cache.Values, view), cache
	}
}

// Score implements [nn.Ops]. Each chunk of tokens reads the head, and adds to its gradient, so the chunks are large.
func (o Ops) Score(x, head *g.Node, scoring nn.Scoring) (logProbs, entropy *g.Node) {
	const logitBudget = 1 << 28
	return o.ScoreInChunks(x, head, scoring, logitBudget)
}

func rounded(x *g.Node) *g.Node { return g.Convert(x, g.BF16) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// tileFor returns the size of a tile that holds n elements.
// Triton's sizes are powers of two, and its matrix products take at least 16.
func tileFor(n int) int { return max(16, 1<<bits.Len(uint(max(n, 1)-1))) }
