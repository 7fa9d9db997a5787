package kernel

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// AttentionLayout implements [nn.Ops].
// The kernels read only the keys in a token's ranges, so all tokens share one page table.
func (Ops) AttentionLayout(contexts []nn.Context, tokens, pages int, _ bool) nn.Layout {
	return nn.NewLayout(contexts, tokens, tokens, func(int) int { return pages })
}

// Attend implements [nn.Ops].
func (o Ops) Attend(q, k, v *g.Node, view nn.View) *g.Node {
	output := o.call("attend", shapes(o.MatmulType.Of(q.Dims...)), nodes(q, k, v, view.Pages, view.Ranges))[0]
	return withBackward(g.Save(output), nodes(q, k, v), func(grad *g.Node) []*g.Node {
		return o.call("attend_back", shapes(q.Shape, k.Shape, v.Shape), nodes(q, k, v, view.Pages, view.Ranges, grad))
	})
}

// NewCache implements [nn.Ops]. To XLA the cache is a row of 32-bit words for each page. attend.h has their layout.
func (o Ops) NewCache(pages, heads, size int) *g.Node {
	const maxLanes = 16 // the kernels pad a head to whole vectors
	bytesPerPage := nn.PageSize * heads * roundUp(size, maxLanes) * o.MatmulType.Size()
	return o.call("new_cache", shapes(g.I32.Of(pages, bytesPerPage/g.I32.Size())), nil)[0]
}

// AttendCached implements [nn.Ops].
func (o Ops) AttendCached(q, k, v, slots *g.Node, cache nn.KVCache, view nn.View) (*g.Node, nn.KVCache) {
	inputs := nodes(q, k, v, view.Pages, view.Ranges, slots, cache.Keys, cache.Values)
	outputs := shapes(o.MatmulType.Of(q.Dims...), cache.Keys.Shape, cache.Values.Shape)
	call := o.newCall("attend_cached", outputs, inputs)
	call.InPlace = []int{len(inputs) - 2, len(inputs) - 1}
	results := call.Results()
	return results[0], nn.KVCache{Keys: results[1], Values: results[2]}
}
