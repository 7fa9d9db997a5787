package nn

import g "github.com/rlpipe/rlpipe/internal/engine/graph"

// topBudget bounds the elements that these functions hold at once.
const topBudget = 1 << 23

// Likeliest is the ids [T, k] of the largest logits for each scored token.
func Likeliest(ops Ops, x, head *g.Node, what Scoring, k int) *g.Node {
	return what.chunks(topBudget/head.Dims[0]).Map([]*g.Node{g.Take(x, what.Places)}, nil, func(rows, _ []*g.Node) []*g.Node {
		return []*g.Node{g.TopK(ops.Project(rows[0], Linear{Weight: head})[0], k)}
	})[0]
}

// Beside is the log-probability of each of ids [T, k], less the target's. The softmax's
// denominator cancels, so it reads only those rows of the head.
func (p Plain) Beside(x, head, ids *g.Node, what Scoring) *g.Node {
	k, all := ids.Dims[1], g.Concat(ids, g.Reshape(what.Targets, -1, 1))
	rounded := func(x *g.Node) *g.Node { return g.Convert(g.Convert(x, p.Products), g.F32) }
	logits := what.chunks(topBudget/((k+1)*head.Dims[1])).Map([]*g.Node{g.Take(x, what.Places), all}, []*g.Node{head}, func(rows, head []*g.Node) []*g.Node {
		return []*g.Node{g.Einsum("ti,tki->tk", rounded(rows[0]), rounded(g.Take(head[0], rows[1])))}
	})[0]
	return g.Mul(g.Sub(g.Slice(logits, 0, k), g.Slice(logits, k, k+1)), g.Reshape(what.InvTemperature, -1, 1))
}
