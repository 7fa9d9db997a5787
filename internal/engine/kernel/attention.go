package kernel

import (
	"cmp"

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
	inputs, numbers := attentionArguments(q, k, v, view)
	output := g.Save(o.call("attend", shapes(o.MatmulType.Of(q.Dims...)), inputs, numbers...)[0])
	sinks := view.Softmax.Sinks
	return withBackward(output, nodes(q, k, v, cmp.Or(sinks, absentInput)), func(grad *g.Node) []*g.Node {
		sinkGrads := absentOutput
		if sinks != nil {
			sinkGrads = g.F32.Of(q.Dims[1], q.Dims[0])
		}
		grads := o.call("attend_back", shapes(q.Shape, k.Shape, v.Shape, sinkGrads), append(inputs, grad), numbers...)
		if sinks == nil {
			return grads[:3]
		}
		return nodes(grads[0], grads[1], grads[2], g.Reshape(g.Sum(grads[3]), -1))
	})
}

// attentionArguments returns the first inputs of all attention kernels, and their numbers.
func attentionArguments(q, k, v *g.Node, view nn.View) (inputs []*g.Node, numbers []float64) {
	inputs = nodes(q, k, v, view.Pages, view.Ranges, view.Softmax.Sinks)
	return inputs, []float64{view.Softmax.ScaleFor(q.Dims[2]), view.Softmax.Cap}
}

// NewCache implements [nn.Ops]. To XLA the cache is a row of 32-bit words for each page. attend.h has their layout.
func (o Ops) NewCache(pages, heads, size int) *g.Node {
	const maxLanes = 16 // the kernels pad a head to whole vectors
	bytesPerPage := nn.PageSize * heads * roundUp(size, maxLanes) * o.MatmulType.Size()
	return o.call("new_cache", shapes(g.I32.Of(pages, bytesPerPage/g.I32.Size())), nil)[0]
}

// AttendCached implements [nn.Ops].
func (o Ops) AttendCached(q, k, v, slots *g.Node, cache nn.KVCache, view nn.View) (*g.Node, nn.KVCache) {
	inputs, numbers := attentionArguments(q, k, v, view)
	inputs = append(inputs, slots, cache.Keys, cache.Values)
	outputs := shapes(o.MatmulType.Of(q.Dims...), cache.Keys.Shape, cache.Values.Shape)
	call := o.newCall("attend_cached", outputs, inputs, numbers...)
	call.InPlace = []int{len(inputs) - 2, len(inputs) - 1}
	results := call.Results()
	return results[0], nn.KVCache{Keys: results[1], Values: results[2]}
}
