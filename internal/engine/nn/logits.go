package nn

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

// distribution is softmax(logits * coldness), in the pieces that scoring and drawing share.
type distribution struct {
	shifted, weights *g.Node // [T, V]: the largest weight is 1, and shifted is its logarithm
	total            *g.Node // [T, 1]
}

func newDistribution(logits, coldness *g.Node) distribution {
	shifted := g.Mul(g.Sub(logits, g.Max(logits)), coldness)
	weights := g.Exp(shifted)
	return distribution{shifted, weights, g.Sum(weights)}
}

// score takes tokens as [T, 1], and returns vectors.
func (d distribution) score(tokens *g.Node) (logProbs, entropy *g.Node) {
	chosen := g.Sum(g.Where(g.Equal(g.Iota(d.shifted.Dims[1]), tokens), d.shifted, g.Float(0)))
	mean := g.Div(g.Sum(g.Mul(d.weights, d.shifted)), d.total)
	logTotal := g.Log(d.total)
	return g.Reshape(g.Sub(chosen, logTotal), -1), g.Reshape(g.Sub(logTotal, mean), -1)
}

// logitBudget bounds the logits that exist at once, in elements.
const logitBudget = 1 << 26

// chunks cuts the scored tokens into equal chunks of up to so many.
func (s Scoring) chunks(most int) g.Chunks {
	n := s.Places.Len()
	chunks := g.Chunks{Size: n, Used: g.Reshape(s.Count)}
	for parts := 2; chunks.Size > max(1, most); parts++ {
		if n%parts == 0 {
			chunks.Size = n / parts
		}
	}
	return chunks
}

// Score implements Ops.
func (p Plain) Score(x, head *g.Node, what Scoring) (logProbs, entropy *g.Node) {
	chunks := what.chunks(logitBudget / head.Dims[0])
	picked := g.Take(x, what.Places)
	out := chunks.Map([]*g.Node{picked, what.Targets, what.InvTemperature}, []*g.Node{g.Convert(head, p.Products)}, func(rows, head []*g.Node) []*g.Node {
		logProbs, entropy := newDistribution(p.product("ti,vi->tv", rows[0], head[0]), g.Reshape(rows[2], -1, 1)).score(g.Reshape(rows[1], -1, 1))
		if !what.PrecomputeGrad {
			return []*g.Node{logProbs, entropy}
		}
		ones := g.Broadcast(g.Float(1), logProbs.Dims...)
		return []*g.Node{logProbs, entropy, g.Grad([]*g.Node{logProbs}, []*g.Node{ones}, rows[:1])[0]}
	})
	if what.PrecomputeGrad {
		slope := g.Save(out[2])
		out[0] = g.WithRule(out[:1], []*g.Node{picked}, func(push []*g.Node, _ []bool) []*g.Node {
			return []*g.Node{g.Mul(g.Reshape(push[0], -1, 1), slope)}
		})[0]
	}
	return out[0], out[1]
}

// Draw implements Ops.
func (p Plain) Draw(x, head, uniform *g.Node, how Sampling) []*g.Node {
	var tokens *g.Node
	d := newDistribution(p.product("ti,vi->tv", x, head), g.Float(float64(1/how.ScoredAt())))
	if how.Temperature == 0 {
		tokens = first(g.Equal(d.shifted, g.Float(0)))
	} else {
		weights := d.weights
		if how.TopK > 0 {
			weights = keepLargest(weights, g.Broadcast(g.Float(1), weights.Dims...), g.Float(float64(how.TopK)))
		}
		if how.TopP < 1 {
			weights = keepLargest(weights, weights, g.Scale(g.Sum(weights), how.TopP))
		}
		tokens = invert(weights, g.Reshape(uniform, -1, 1))
	}
	logProbs, entropy := d.score(tokens)
	results := []*g.Node{g.Reshape(tokens, -1), logProbs, entropy}
	if !how.Margins {
		return results
	}
	second := g.Max(g.Where(g.Equal(g.Iota(head.Dims[0]), first(g.Equal(d.shifted, g.Float(0)))), g.Float(0), d.weights))
	return append(results, g.Reshape(g.Div(g.Sub(g.Float(1), second), d.total), -1))
}

// first is the place of each row's first true value, or of its last value if there is none.
func first(test *g.Node) *g.Node {
	n := test.Dims[1]
	return g.Neg(g.Max(g.Neg(g.Where(test, g.Iota(n), g.Int(n-1)))))
}

// keepLargest zeroes all but the fewest largest weights whose worth adds up to enough. Equal weights
// stay or go together. It finds the cut bit by bit, which is quicker than sorting the vocabulary.
func keepLargest(weights, worth, enough *g.Node) *g.Node {
	const bitsOfOne = 30 // no weight is above 1.0, which is 0x3F800000
	from := func(cut, x *g.Node) *g.Node { return g.Where(g.AtMost(cut, g.Bits(weights)), x, g.Float(0)) }
	start := []*g.Node{g.Zeros(g.I32.Of(weights.Dims[0], 1)), g.Int(1 << (bitsOfOne - 1))}
	cut := g.For(g.Int(bitsOfOne), start, func(_ *g.Node, state []*g.Node) []*g.Node {
		cut, bit := state[0], state[1]
		higher := g.Add(cut, bit)
		return []*g.Node{g.Where(g.AtMost(enough, g.Sum(from(higher, worth))), higher, cut), g.Div(bit, g.Int(2))}
	})[0]
	return from(cut, weights)
}

// invert finds where each row's running sum of weights passes the given share of their total:
// first among stretches of the vocabulary, then inside one.
func invert(weights, share *g.Node) *g.Node {
	const stretch = 256
	rows, stretches := weights.Dims[0], (weights.Dims[1]+stretch-1)/stretch
	cut := g.Reshape(g.Pad(weights, 0, stretches*stretch-weights.Dims[1]), rows*stretches, stretch)
	sums := g.Reshape(g.Sum(cut), rows, stretches)
	which, rest := passing(sums, g.Mul(share, g.Sum(sums)))
	inside, _ := passing(g.Take(cut, g.Add(g.Mul(g.Iota(rows), g.Int(stretches)), g.Reshape(which, -1))), rest)
	return g.Add(g.Mul(which, g.Int(stretch)), inside)
}

// passing is the last place with a positive weight where the weights before it do not exceed
// target, and what is left of target there. Rounding can never make it pick a weight of zero.
func passing(weights, target *g.Node) (place, rest *g.Node) {
	n := weights.Dims[1]
	before := g.Einsum("ti,ij->tj", weights, g.Convert(g.Less(g.Reshape(g.Iota(n), n, 1), g.Iota(n)), g.F32))
	possible := g.And(g.Less(g.Float(0), weights), g.AtMost(before, target))
	place = g.Max(g.Where(possible, g.Iota(n), g.Int(0)))
	return place, g.Sub(target, g.Sum(g.Where(g.Equal(g.Iota(n), place), before, g.Float(0))))
}
