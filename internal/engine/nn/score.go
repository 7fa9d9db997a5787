package nn

// This file is Plain's output layer for scoring tokens that are already chosen.

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// A distribution is softmax(logits / temperature), in the parts that scoring and sampling share.
type distribution struct {
	shifted *g.Node // [T, V]: (logits - their maximum) / temperature
	weights *g.Node // [T, V]: exp(shifted), which are probabilities before normalizing; the largest is 1
	total   *g.Node // [T, 1]: the sum of the weights
}

func newDistribution(logits, invTemperature *g.Node) distribution {
	shifted := g.Mul(g.Sub(logits, g.Max(logits)), invTemperature)
	weights := g.Exp(shifted)
	return distribution{shifted: shifted, weights: weights, total: g.Sum(weights)}
}

// isToken returns the one-hot mask [T, V] of tokens [T, 1].
func (d distribution) isToken(tokens *g.Node) *g.Node {
	return g.Equal(g.Iota(d.shifted.Dims[1]), tokens)
}

// score returns the log-probabilities [T] of tokens [T, 1], and the entropies [T].
func (d distribution) score(tokens *g.Node) (logProbs, entropy *g.Node) {
	chosen := g.Sum(g.Where(d.isToken(tokens), d.shifted, g.Float(0)))
	expected := g.Div(g.Sum(g.Mul(d.weights, d.shifted)), d.total)
	logTotal := g.Log(d.total)
	return asVector(g.Sub(chosen, logTotal)), asVector(g.Sub(logTotal, expected))
}

func asVector(x *g.Node) *g.Node { return g.Reshape(x, -1) }
func asColumn(x *g.Node) *g.Node { return g.Reshape(x, -1, 1) }

// chunks cuts the scored tokens into the largest equal chunks that have at most maxTokens each.
func (s Scoring) chunks(maxTokens int) g.Chunks {
	tokens := s.Places.Len()
	size := tokens
	for parts := 2; size > max(1, maxTokens); parts++ {
		if tokens%parts == 0 {
			size = tokens / parts
		}
	}
	return g.Chunks{Size: size, Used: g.Reshape(s.Count)}
}

// Score implements [Ops].
func (p Plain) Score(x, head *g.Node, scoring Scoring) (logProbs, entropy *g.Node) {
	const logitBudget = 1 << 26
	return p.ScoreInChunks(x, head, scoring, logitBudget)
}

// ScoreInChunks is Score with a bound on the number of logits that exist at once.
func (p Plain) ScoreInChunks(x, head *g.Node, scoring Scoring, logitBudget int) (logProbs, entropy *g.Node) {
	scoreChunk := func(perToken, shared []*g.Node) []*g.Node {
		hidden := perToken[0]
		targets := perToken[1]
		invTemperature := perToken[2]
		logits := scoring.Logits.Of(p.matmul("ti,vi->tv", hidden, shared[0]))
		logProbs, entropy := newDistribution(logits, asColumn(invTemperature)).score(asColumn(targets))
		if !scoring.PrecomputeGrad {
			return []*g.Node{logProbs, entropy}
		}
		ones := g.Broadcast(g.Float(1), logProbs.Dims...)
		unitGrads := g.Grad([]*g.Node{logProbs}, []*g.Node{ones}, []*g.Node{hidden})[0]
		return []*g.Node{logProbs, entropy, unitGrads}
	}

	chunks := scoring.chunks(logitBudget / head.Dims[0])
	hidden := g.Take(x, scoring.Places)
	perToken := []*g.Node{hidden, scoring.Targets, scoring.InvTemperature}
	results := chunks.Map(perToken, []*g.Node{g.Convert(head, p.MatmulType)}, scoreChunk)
	if scoring.PrecomputeGrad {
		return withPrecomputedGrad(results[0], hidden, results[2]), results[1]
	}
	return results[0], results[1]
}

// withPrecomputedGrad gives logProbs [T] a backward pass that only scales the rows of unitGrads [T, in].
// Each row is the gradient of one log-probability with respect to its row of hidden.
func withPrecomputedGrad(logProbs, hidden, unitGrads *g.Node) *g.Node {
	g.Save(unitGrads)
	backward := func(grads []*g.Node, _ []bool) []*g.Node {
		return []*g.Node{g.Mul(asColumn(grads[0]), unitGrads)}
	}
	return g.CustomGrad([]*g.Node{logProbs}, []*g.Node{hidden}, backward)[0]
}
