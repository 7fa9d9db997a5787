package nn

// This file is Plain's paged attention.

import (
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

const (
	// consecutiveBlock is how many consecutive tokens share one gathered copy of their keys.
	consecutiveBlock = 32
	// attentionBudget bounds the number of attention scores and gathered keys and values that exist at once.
	// With it, memory grows with the length of a text and not with its square.
	attentionBudget = 1 << 25
	// maskedScore stands for minus infinity, which would give NaN for a padding token that attends to nothing.
	maskedScore = -1e30
)

// AttentionLayout implements [Ops].
func (Plain) AttentionLayout(contexts []Context, tokens, _ int, consecutive bool) Layout {
	blockSize := 1
	if consecutive {
		blockSize = min(tokens, consecutiveBlock)
	}
	paddedPages := func(longest int) int { return max(minPadded, ceilPowerOfTwo(longest)) }
	return NewLayout(contexts, tokens, blockSize, paddedPages)
}

// NewCache implements [Ops]. The cache is [slots, Hkv, D].
func (p Plain) NewCache(pages, heads, size int) *g.Node {
	return g.Zeros(p.MatmulType.Of(pages*PageSize, heads, size))
}

// AttendCached implements [Ops].
func (p Plain) AttendCached(q, k, v, slots *g.Node, cache KVCache, view View) (*g.Node, KVCache) {
	cache = p.Store(k, v, slots, cache)
	return p.Attend(q, cache.Keys, cache.Values, view), cache
}

// Store returns the cache with k and v in their slots.
func (p Plain) Store(k, v, slots *g.Node, cache KVCache) KVCache {
	return KVCache{
		Keys:   g.Put(cache.Keys, slots, g.Convert(k, p.MatmulType)),
		Values: g.Put(cache.Values, slots, g.Convert(v, p.MatmulType)),
	}
}

// Attend implements [Ops]. It works through the view's blocks of tokens, as many at a time as fit the budget.
func (p Plain) Attend(q, k, v *g.Node, view View) *g.Node {
	heads := q.Dims[1]
	kvHeads := k.Dims[1]
	headSize := k.Dims[2]
	blocks := view.Pages.Dims[0]
	blockSize := q.Dims[0] / blocks
	keysPerBlock := view.Pages.Dims[1] * PageSize

	elementsPerBlock := keysPerBlock * (blockSize*heads + 2*kvHeads*headSize)
	blocksAtOnce := max(1, min(blocks, attentionBudget/elementsPerBlock))
	for blocks%blocksAtOnce != 0 {
		blocksAtOnce--
	}

	perBlock := []*g.Node{
		g.Reshape(q, blocks, blockSize, kvHeads, -1, headSize),
		view.Pages,
		g.Reshape(view.Ranges, blocks, 1, blockSize, 1, rangesPerToken),
	}
	inPages := func(x *g.Node) *g.Node { return g.Reshape(g.Convert(x, p.MatmulType), -1, PageSize, kvHeads, headSize) }
	shared := []*g.Node{inPages(k), inPages(v)}
	if view.Softmax.Sinks != nil {
		shared = append(shared, g.Reshape(view.Softmax.Sinks, kvHeads, 1, -1, 1))
	}
	attend := func(perBlock, shared []*g.Node) []*g.Node { return p.attendBlocks(perBlock, shared, view.Softmax) }
	output := g.Chunks{Size: blocksAtOnce}.Map(perBlock, shared, attend)[0]
	return g.Save(g.Convert(g.Reshape(output, q.Dims...), p.MatmulType))
}

// attendBlocks is the attention of some blocks of tokens. In its products b is the block, q the token in the block,
// k the key, h the key and value head, g the query head among those that share h, and d the index within a head.
func (p Plain) attendBlocks(perBlock, shared []*g.Node, settings Softmax) []*g.Node {
	queries := perBlock[0] // [b, q, h, g, d]
	pages := perBlock[1]   // [b, pages]
	ranges := perBlock[2]  // [b, 1, q, 1, 4]
	keyPages := shared[0]  // [all pages, PageSize, h, d]
	valuePages := shared[1]

	keyCount := pages.Dims[1] * PageSize
	kvHeads := keyPages.Dims[2]
	headSize := keyPages.Dims[3]
	gather := func(allPages *g.Node) *g.Node {
		return g.Reshape(g.Take(allPages, pages), pages.Dims[0], keyCount, kvHeads, headSize)
	}
	inSpan := func(offset int) *g.Node {
		from := g.Slice(ranges, offset, offset+1)
		to := g.Slice(ranges, offset+1, offset+2)
		return g.And(g.LessEqual(from, g.Iota(keyCount)), g.Less(g.Iota(keyCount), to))
	}

	scores := g.Scale(p.matmul("bqhgd,bkhd->bhqgk", queries, gather(keyPages)), settings.ScaleFor(headSize))
	visible := g.Or(inSpan(sharedSpanOffset), inSpan(ownSpanOffset))
	scores = g.Where(visible, softCap(scores, settings.Cap), g.Float(maskedScore))
	var weights *g.Node
	if settings.Sinks == nil {
		weights = softmax(scores)
	} else {
		weights = softmaxWithSinks(scores, shared[2]) // the sinks are [h, 1, g, 1]
	}
	return []*g.Node{p.matmul("bhqgk,bkhd->bqhgd", weights, gather(valuePages))}
}

// softmax works along the last axis. Its custom gradient needs only its result.
func softmax(x *g.Node) *g.Node {
	exps := g.Exp(g.Sub(x, g.Max(x)))
	y := g.Mul(exps, g.Div(g.Float(1), g.Sum(exps)))
	backward := func(grads []*g.Node, _ []bool) []*g.Node {
		meanGrad := g.Sum(g.Mul(grads[0], y))
		return []*g.Node{g.Mul(y, g.Sub(grads[0], meanGrad))}
	}
	return g.CustomGrad([]*g.Node{y}, []*g.Node{x}, backward)[0]
}

// softmaxWithSinks is softmax with one more score in each row, whose weight is left out of the result.
func softmaxWithSinks(scores, sinks *g.Node) *g.Node {
	keys := scores.Dims[len(scores.Dims)-1]
	oneForEachRow := append(slices.Clone(scores.Dims[:len(scores.Dims)-1]), 1)
	return g.Slice(softmax(g.Concat(scores, g.Broadcast(sinks, oneForEachRow...))), 0, keys)
}
