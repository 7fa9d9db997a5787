package loss

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

var popoMethod = method.Entry[Loss]{
	Name:    "popo",
	Summary: "the likelihood of the rows that the popo estimator chose, with an entropy and a similarity term",
	New:     func() Loss { return &popo{} },
}

// popo trains on positive rollouts only. It is the sum of three terms:
//
//   - the likelihood of the rows with a positive advantage, weighted by that advantage;
//   - an entropy bonus on all rows;
//   - minus the cosine between a prediction from each positive row's mean hidden state,
//     and that state under a moving average of the weights, with noise.
//
// Source: the authors' code. With LoRA, the adapter is what is averaged.
type popo struct {
	similarity, entropy, momentum, noise float64
	width                                int

	seed      int64
	predictor predictor

	// These describe the current mini-batch.
	totalWeight     float64 // the sum of the rows' positive advantages
	likelihoodScale float64 // turns the mean over all tokens into a mean over the positive rows' tokens
}

func (p *popo) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&p.similarity, "similarity", 0.1,
			"the weight of the term that pulls hidden states towards those of the weights' moving average").Min(0),
		method.Float(&p.entropy, "entropy", 0.01, "the entropy bonus").Min(0),
		method.Float(&p.momentum, "momentum", 0.995, "the momentum of the moving average").Min(0).Max(1),
		method.Float(&p.noise, "noise", 0.02, "the standard deviation of the noise on the average's states").Min(0),
		method.Int(&p.width, "width", 1024, "the width of the head that predicts those states").Min(2).Max(1 << 16),
	}
}

func (p *popo) Traits() Traits {
	traits := Traits{Aggregation: TokenMean, Needs: Advantages, AverageMomentum: p.momentum}
	if p.entropy != 0 {
		traits.Needs |= EntropyGrad
	}
	if p.similarity > 0 {
		traits.Needs |= HiddenStates
	}
	return traits
}

func (p *popo) Start(hiddenSize int, seed int64) []*Weight {
	if p.similarity == 0 {
		return nil
	}
	p.seed = seed
	p.predictor = newPredictor(hiddenSize, p.width, seed)
	return p.predictor.weights()
}

func positiveWeight(row *Row) float64 { return max(0, row.Tokens[0].Advantage) }

func (p *popo) Prepare(minibatch []*Row, _ bool) error {
	var allTokens, positiveTokens int
	p.totalWeight = 0
	for _, row := range minibatch {
		allTokens += len(row.Tokens)
		if positiveWeight(row) > 0 {
			positiveTokens += len(row.Tokens)
			p.totalWeight += positiveWeight(row)
		}
	}
	p.likelihoodScale = float64(allTokens) / float64(max(1, positiveTokens))
	for _, row := range minibatch {
		isPositive := positiveWeight(row) > 0
		row.Skip = positiveTokens == 0 || !isPositive && p.entropy == 0
		row.WantsAverage = isPositive && p.similarity > 0
	}
	return nil
}

func (p *popo) Compute(rows []*Row) error {
	for _, row := range rows {
		similarityLoss := 0.0
		if row.WantsAverage {
			// The similarity term belongs to the whole row. Divide it so that the weighted token losses add up to the
			// term.
			similarityLoss = p.similarityTerm(row) / (row.Weight * float64(len(row.Tokens)))
		}
		for token := range tokensOf(row) {
			token.weighLikelihood(positiveWeight(row) * p.likelihoodScale)
			token.Loss = similarityLoss + token.Loss - p.entropy*token.Entropy
			token.EntropyGrad = -p.entropy
		}
	}
	return nil
}

// similarityTerm returns the row's part of the third term, and sets the gradients that go with it.
func (p *popo) similarityTerm(row *Row) float64 {
	// Each row of a group needs its own noise. A Row has no index, so its first log-probability seeds the noise.
	identity := int64(math.Float64bits(row.Tokens[0].SamplerLogProb))
	noise := random.New("popo noise", p.seed, row.Step.Number, int64(row.Group), identity)
	target := slices.Clone(row.AveragedHidden)
	for i := range target {
		target[i] += p.noise * noise.Normal()
	}
	scale := -p.similarity * positiveWeight(row) / p.totalWeight
	cosine, grad := p.predictor.cosine(row.Hidden, target, scale)
	row.HiddenGrad = grad
	row.Step.Report("similarity", cosine)
	return scale * cosine
}

// A predictor is linear, layer norm, ReLU, linear. It sees one vector for each row, so it runs on the host.
type predictor struct {
	in, out     hostLinear
	gain, shift *Weight // the layer norm's weights
}

// newPredictor initializes the weights from the same distributions as PyTorch's layers.
func newPredictor(size, width int, seed int64) predictor {
	stream := random.New("popo head", seed)
	uniform := func(name string, mean, bound float64, dims ...int) *Weight {
		count := 1
		for _, dim := range dims {
			count *= dim
		}
		w := &Weight{Name: "predictor." + name, Dims: dims, Values: make([]float32, count), Grad: make([]float32, count)}
		for i := range w.Values {
			w.Values[i] = float32(mean + bound*(2*stream.Uniform()-1))
		}
		return w
	}
	linear := func(name string, in, out int) hostLinear {
		bound := 1 / math.Sqrt(float64(in))
		return hostLinear{matrix: uniform(name+".weight", 0, bound, out, in), bias: uniform(name+".bias", 0, bound, out)}
	}
	return predictor{
		in:    linear("in", size, width),
		out:   linear("out", width, size),
		gain:  uniform("norm.weight", 1, 0, width),
		shift: uniform("norm.bias", 0, 0, width),
	}
}

func (p predictor) weights() []*Weight {
	return []*Weight{p.in.matrix, p.in.bias, p.gain, p.shift, p.out.matrix, p.out.bias}
}

// cosine compares the prediction from x with target. For the loss scale·cosine, it adds to the gradients of the
// predictor's weights, and returns the gradient with respect to x.
func (p predictor) cosine(x, target []float64, scale float64) (cosine float64, gradX []float64) {
	const normEps, minNorm = 1e-5, 1e-8 // PyTorch's, for layer norm and for the cosine
	normed := p.in.forward(x)
	mean, variance := stat.PopMeanVariance(normed, nil)
	std := math.Sqrt(variance + normEps)
	activated := make([]float64, len(normed))
	for i := range normed {
		normed[i] = (normed[i] - mean) / std
		activated[i] = max(0, normed[i]*float64(p.gain.Values[i])+float64(p.shift.Values[i]))
	}
	y := p.out.forward(activated)
	yNorm := max(floats.Norm(y, 2), minNorm)
	targetNorm := max(floats.Norm(target, 2), minNorm)
	cosine = floats.Dot(y, target) / (yNorm * targetNorm)

	grad := make([]float64, len(y))
	for i := range grad {
		grad[i] = scale * (target[i]/targetNorm - cosine*y[i]/yNorm) / yNorm
	}
	grad = p.out.backward(activated, grad)
	for i := range grad { // back through the ReLU and the norm's own weights
		if activated[i] == 0 {
			grad[i] = 0
		}
		p.shift.Grad[i] += float32(grad[i])
		p.gain.Grad[i] += float32(grad[i] * normed[i])
		grad[i] *= float64(p.gain.Values[i]) / std
	}
	// Back through the norm's mean and variance, which take out two directions of the gradient.
	alongNormed := floats.Dot(grad, normed) / float64(len(grad))
	floats.AddConst(-stat.Mean(grad, nil), grad)
	floats.AddScaled(grad, -alongNormed, normed)
	return cosine, p.in.backward(x, grad)
}

type hostLinear struct{ matrix, bias *Weight }

func (l hostLinear) forward(x []float64) []float64 {
	y := make([]float64, len(l.bias.Values))
	for i := range y {
		y[i] = float64(l.bias.Values[i])
		for j, w := range l.matrix.Values[i*len(x):][:len(x)] {
			y[i] += float64(w) * x[j]
		}
	}
	return y
}

// backward takes the gradient with respect to the output, adds to the weights' gradients, and returns the gradient with
// respect to the input x.
func (l hostLinear) backward(x, gradY []float64) []float64 {
	gradX := make([]float64, len(x))
	for i, grad := range gradY {
		l.bias.Grad[i] += float32(grad)
		for j, w := range l.matrix.Values[i*len(x):][:len(x)] {
			l.matrix.Grad[i*len(x)+j] += float32(grad * x[j])
			gradX[j] += grad * float64(w)
		}
	}
	return gradX
}
