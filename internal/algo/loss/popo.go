package loss

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

type popoSettings struct {
	similarity, entropy, momentum, noise float64
	width                                int
}

// popo is the likelihood of the rows with a positive advantage, which is their weight; an entropy
// bonus on all rows; and a pull of their hidden states towards those of the weights' moving average.
func popo(s popoSettings) Loss {
	var (
		head          predictor
		seed          int64
		weights       float64 // of the mini-batch's rows, added up
		allOverChosen float64 // tokens
	)
	weightOf := func(row *Row) float64 { return max(0, row.Tokens[0].Advantage) }
	l := Loss{Aggregate: "token-mean", Needs: Advantages, Momentum: s.momentum}
	l.Prepare = func(rows []*Row, _ bool) {
		var all, chosen int
		weights = 0
		for _, row := range rows {
			if all += len(row.Tokens); weightOf(row) > 0 {
				chosen, weights = chosen+len(row.Tokens), weights+weightOf(row)
			}
		}
		allOverChosen = float64(all) / float64(max(1, chosen))
		for _, row := range rows {
			row.Idle = chosen == 0 || weightOf(row) == 0 && s.entropy == 0
		}
	}
	l.Apply = func(row *Row) {
		cost := 0.0
		if row.GHidden = nil; s.similarity > 0 && weightOf(row) > 0 {
			target := slices.Clone(row.Averaged)
			noise := random.New("popo noise", seed, row.Step.Number, int64(row.Group), int64(math.Float64bits(row.Tokens[0].Sampled)))
			for i := range target {
				target[i] += s.noise * noise.Normal()
			}
			scale := s.similarity * weightOf(row) / weights
			var cosine float64
			cosine, row.GHidden = head.align(row.Hidden, target, scale)
			cost = -scale * cosine / (row.Weight * float64(len(row.Tokens)))
			row.Step.Report("similarity", cosine)
		}
		for i := range row.Tokens {
			t := &row.Tokens[i]
			t.G, t.GEntropy = weightOf(row)*allOverChosen, s.entropy
			t.Loss = cost - t.G*t.LogProb - s.entropy*t.Entropy
		}
	}
	if s.entropy != 0 {
		l.Needs |= EntropyPushed
	}
	if s.similarity > 0 {
		l.Needs |= Hidden
		l.Start = func(width int, given int64) []*Weight {
			head, seed = newPredictor(width, s.width, given), given
			return []*Weight{head.in.matrix, head.in.bias, head.gain, head.shift, head.out.matrix, head.out.bias}
		}
	}
	return l
}

// A predictor is linear, layer norm, ReLU, linear. It sees one vector a row, so it runs on the host.
type predictor struct {
	in, out     linear
	gain, shift *Weight
}

type linear struct{ matrix, bias *Weight }

// newPredictor starts as PyTorch's layers do.
func newPredictor(width, inner int, seed int64) predictor {
	stream := random.New("popo head", seed)
	weight := func(name string, mean, bound float64, dims ...int) *Weight {
		size := dims[0]
		if len(dims) == 2 {
			size *= dims[1]
		}
		w := &Weight{"predictor." + name, dims, make([]float32, size), make([]float32, size)}
		for i := range w.Values {
			w.Values[i] = float32(mean + bound*(2*stream.Uniform()-1))
		}
		return w
	}
	layer := func(name string, from, to int) linear {
		bound := 1 / math.Sqrt(float64(from))
		return linear{weight(name+".weight", 0, bound, to, from), weight(name+".bias", 0, bound, to)}
	}
	return predictor{layer("in", width, inner), layer("out", inner, width), weight("norm.weight", 1, 0, inner), weight("norm.bias", 0, 0, inner)}
}

func (l linear) forward(x []float64) []float64 {
	y := make([]float64, len(l.bias.Values))
	for i := range y {
		y[i] = float64(l.bias.Values[i])
		for j, w := range l.matrix.Values[i*len(x):][:len(x)] {
			y[i] += float64(w) * x[j]
		}
	}
	return y
}

// backward takes the push on the result, and returns that on x.
func (l linear) backward(x, push []float64) []float64 {
	back := make([]float64, len(x))
	for i, p := range push {
		l.bias.Grad[i] -= float32(p)
		for j, w := range l.matrix.Values[i*len(x):][:len(x)] {
			l.matrix.Grad[i*len(x)+j] -= float32(p * x[j])
			back[j] += p * float64(w)
		}
	}
	return back
}

// align returns the cosine between the prediction from x and target. For the loss -scale·cosine, it
// adds to the weights' gradients and returns the push on x.
func (p predictor) align(x, target []float64, scale float64) (cosine float64, push []float64) {
	normed := p.in.forward(x)
	mean, variance := stat.PopMeanVariance(normed, nil)
	spread, active := math.Sqrt(variance+1e-5), make([]float64, len(normed))
	for i := range normed {
		normed[i] = (normed[i] - mean) / spread
		active[i] = max(0, normed[i]*float64(p.gain.Values[i])+float64(p.shift.Values[i]))
	}
	y := p.out.forward(active)
	size, targetSize := max(floats.Norm(y, 2), 1e-8), max(floats.Norm(target, 2), 1e-8)
	cosine = floats.Dot(y, target) / (size * targetSize)

	push = make([]float64, len(y))
	for i := range push {
		push[i] = scale * (target[i]/targetSize - cosine*y[i]/size) / size
	}
	push = p.out.backward(active, push)
	for i := range push {
		if active[i] == 0 {
			push[i] = 0
		}
		p.shift.Grad[i] -= float32(push[i])
		p.gain.Grad[i] -= float32(push[i] * normed[i])
		push[i] *= float64(p.gain.Values[i]) / spread
	}
	along := floats.Dot(push, normed) / float64(len(push))
	floats.AddConst(-stat.Mean(push, nil), push)
	floats.AddScaled(push, -along, normed)
	return cosine, p.in.backward(x, push)
}
