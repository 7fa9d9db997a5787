package nn

import (
	"math"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

const (
	// runningBlock is how many neighbouring tokens read one copy of their keys.
	runningBlock = 32
	// attentionBudget bounds the scores and gathered keys that exist at once, in elements.
	// So memory grows with the length of a text, not with its square.
	attentionBudget = 1 << 25
	// masked stands for minus infinity, which would give NaN for a token that attends to nothing.
	masked = -1e30
)

// Locate implements Ops.
func (Plain) Locate(contexts []Context, tokens, _ int, running bool) Layout {
	block := 1
	if running {
		block = min(tokens, runningBlock)
	}
	return NewLayout(contexts, tokens, block, func(longest int) int { return max(8, ceilPowerOfTwo(longest)) })
}

// NewCache implements Ops.
func (p Plain) NewCache(pages, heads, size int) *g.Node {
	return g.Zeros(p.Products.Of(pages*PageSize, heads, size))
}

// AttendCached implements Ops.
func (p Plain) AttendCached(q, k, v, slots *g.Node, cache Cache, view View) (*g.Node, Cache) {
	cache.Keys = g.Put(cache.Keys, slots, g.Convert(k, p.Products))
	cache.Values = g.Put(cache.Values, slots, g.Convert(v, p.Products))
	return p.Attend(q, cache.Keys, cache.Values, view), cache
}

// Attend implements Ops.
func (p Plain) Attend(q, k, v *g.Node, view View) *g.Node {
	heads, keyHeads, size := q.Dims[1], k.Dims[1], k.Dims[2]
	blocks, keys := view.Pages.Dims[0], view.Pages.Dims[1]*PageSize
	block := q.Dims[0] / blocks
	chunk := max(1, min(blocks, attentionBudget/(keys*(block*heads+2*keyHeads*size))))
	for blocks%chunk != 0 {
		chunk--
	}
	paged := func(x *g.Node) *g.Node { return g.Reshape(g.Convert(x, p.Products), -1, PageSize, keyHeads, size) }
	rows := []*g.Node{g.Reshape(q, blocks, block, keyHeads, -1, size), view.Pages, g.Reshape(view.Ranges, blocks, 1, block, 1, 4)}
	mixed := g.Chunks{Size: chunk}.Map(rows, []*g.Node{paged(k), paged(v)}, func(rows, pools []*g.Node) []*g.Node {
		q, pages, ranges := rows[0], rows[1], rows[2]
		gather := func(pool *g.Node) *g.Node { return g.Reshape(g.Take(pool, pages), chunk, keys, keyHeads, size) }
		inside := func(at int) *g.Node {
			return g.And(g.AtMost(g.Slice(ranges, at, at+1), g.Iota(keys)), g.Less(g.Iota(keys), g.Slice(ranges, at+1, at+2)))
		}
		scores := g.Scale(p.product("bqhgd,bkhd->bhqgk", q, gather(pools[0])), 1/math.Sqrt(float64(size)))
		weights := softmax(g.Where(g.Or(inside(0), inside(2)), scores, g.Float(masked)))
		return []*g.Node{p.product("bhqgk,bkhd->bqhgd", weights, gather(pools[1]))}
	})
	return g.Save(g.Convert(g.Reshape(mixed[0], q.Dims...), p.Products))
}

func softmax(x *g.Node) *g.Node {
	e := g.Exp(g.Sub(x, g.Max(x)))
	y := g.Mul(e, g.Div(g.Float(1), g.Sum(e)))
	return g.WithRule([]*g.Node{y}, []*g.Node{x}, func(grads []*g.Node, _ []bool) []*g.Node {
		return []*g.Node{g.Mul(y, g.Sub(grads[0], g.Sum(g.Mul(grads[0], y))))}
	})[0]
}
