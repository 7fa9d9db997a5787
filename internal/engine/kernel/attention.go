package kernel

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// Locate implements [nn.Ops]. The kernels read only what a token's ranges name, so one list serves all.
func (Ops) Locate(contexts []nn.Context, tokens, pages int, _ bool) nn.Layout {
	return nn.NewLayout(contexts, tokens, tokens, func(int) int { return pages })
}

// Attend implements [nn.Ops].
func (o Ops) Attend(q, k, v *g.Node, view nn.View) *g.Node {
	inputs := nodes(q, k, v, view.Pages, view.Ranges)
	return withRule(g.Save(o.call("attend", shapes(o.Products.Of(q.Dims...)), inputs)[0]), inputs[:3], func(grad *g.Node) []*g.Node {
		return o.call("attend_back", shapes(q.Shape, k.Shape, v.Shape), append(inputs, grad))
	})
}

// NewCache implements [nn.Ops]. Only the kernels know what is inside a page.
func (o Ops) NewCache(pages, heads, size int) *g.Node {
	const widest = 16 // lanes in a vector
	padded := (size + widest - 1) / widest * widest
	return o.call("blank", shapes(g.I32.Of(pages, nn.PageSize*heads*padded*o.Products.Size()/4)), nil)[0]
}

// AttendCached implements [nn.Ops].
func (o Ops) AttendCached(q, k, v, slots *g.Node, cache nn.Cache, view nn.View) (*g.Node, nn.Cache) {
	call := o.prepare("attend_cached", shapes(o.Products.Of(q.Dims...), cache.Keys.Shape, cache.Values.Shape), nodes(q, k, v, view.Pages, view.Ranges, slots, cache.Keys, cache.Values))
	call.InPlace = []int{6, 7}
	results := call.Results()
	return results[0], nn.Cache{Keys: results[1], Values: results[2]}
}
