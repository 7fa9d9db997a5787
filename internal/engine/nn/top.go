package nn

// This file scores a few tokens besides the target at each position, as distillation on a teacher's top k needs.

import g "github.com/rlpipe/rlpipe/internal/engine/graph"

// topBudget bounds the number of elements that these functions hold at once.
const topBudget = 1 << 23

// TopTokens returns the ids [T, k] of the k largest logits at each scored position.
func TopTokens(ops Ops, x, head *g.Node, scoring Scoring, k int) *g.Node {
	topOfChunk := func(hidden, _ []*g.Node) []*g.Node {
		products := ops.Project(hidden[0], Linear{Weight: head})[0] // these have the same order as the logits
		return []*g.Node{g.TopK(products, k)}
	}
	chunks := scoring.chunks(topBudget / head.Dims[0])
	return chunks.Map([]*g.Node{g.Take(x, scoring.Places)}, nil, topOfChunk)[0]
}

// RelativeLogProbs returns the log-probability of each of ids [T, k] minus that of the position's target.
// The softmax's denominator cancels in the difference, so it reads only those tokens' rows of the head.
func (p Plain) RelativeLogProbs(x, head, ids *g.Node, scoring Scoring) *g.Node {
	logitsOfChunk := func(perToken, shared []*g.Node) []*g.Node {
		hidden := p.rounded(perToken[0])
		headRows := p.rounded(g.Take(shared[0], perToken[1]))
		return []*g.Node{scoring.Logits.Of(g.Einsum("ti,tki->tk", hidden, headRows))}
	}
	k := ids.Dims[1]
	idsAndTarget := g.Concat(ids, asColumn(scoring.Targets))
	chunks := scoring.chunks(topBudget / ((k + 1) * head.Dims[1]))
	logits := chunks.Map([]*g.Node{g.Take(x, scoring.Places), idsAndTarget}, []*g.Node{head}, logitsOfChunk)[0]

	differences := g.Sub(g.Slice(logits, 0, k), g.Slice(logits, k, k+1))
	return g.Mul(differences, asColumn(scoring.InvTemperature))
}
