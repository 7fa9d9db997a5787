// Package probe fits small models to a few numbers of each row, step after step.
package probe

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/internal/method"
)

// State is all that a head knows. It starts empty.
type State = map[string][]float32

// A Head predicts a target from features, which have one width throughout.
type Head struct {
	// Judge gives what the head makes of each example; NaN if it knows nothing yet.
	Judge func(state State, features [][]float64, targets []float64) []float64
	Learn func(state State, features [][]float64, targets []float64)
	// Weights has, for each output, its bias and then a weight for each feature.
	Weights func(state State, width int) [][]float64
	Check   func(target float64) error
}

// Heads are the choices of the fit command.
var Heads = method.NewRegistry("head",
	method.Simple("linear", "least squares; gives the predicted value", []method.Setting{
		method.Float("ridge", 1e-6, "the penalty on the weights of standardised features").Above(0),
		method.Int("buffer", 4096, "recent rows that it is fitted to").Min(2).Max(1 << 20),
	}, func(v method.Values) Head { return linear(v.Float("ridge"), v.Int("buffer")) }),
	method.Simple("softmax", "a classifier of targets from 0; gives the probability of the row's own", []method.Setting{
		method.Int("classes", 2, "how many there are").Min(2).Max(4096),
		method.Int("passes", 10, "steps of gradient descent on each batch").Min(1).Max(10000),
	}, func(v method.Values) Head { return softmax(v.Int("classes"), v.Int("passes")) }),
)

func widen(values []float32) []float64 {
	wide := make([]float64, len(values))
	for i, value := range values {
		wide[i] = float64(value)
	}
	return wide
}

func narrow(onto []float32, values ...float64) []float32 {
	for _, value := range values {
		onto = append(onto, float32(value))
	}
	return onto
}

// Apply is the bias, weights[0], plus the weighted features.
func Apply(weights, features []float64) float64 {
	return weights[0] + floats.Dot(weights[1:], features)
}

// Ridge regresses targets on standardised features, and gives the weights for them as they are.
func Ridge(features [][]float64, targets []float64, penalty float64) []float64 {
	n, width := len(features), len(features[0])
	x, means, scales := mat.NewDense(n, width, slices.Concat(features...)), make([]float64, width), make([]float64, width)
	for j := range width {
		column, spread := mat.Col(nil, j, x), 0.0
		if means[j], spread = stat.PopMeanStdDev(column, nil); spread > 1e-12 {
			scales[j] = 1 / spread
		}
		floats.AddConst(-means[j], column)
		floats.Scale(scales[j], column)
		x.SetCol(j, column)
	}
	intercept, centred := stat.Mean(targets, nil), slices.Clone(targets)
	floats.AddConst(-intercept, centred)
	var normal, moments, solved mat.Dense
	normal.Mul(x.T(), x)
	for j := range width {
		normal.Set(j, j, normal.At(j, j)+penalty)
	}
	moments.Mul(x.T(), mat.NewVecDense(n, centred))
	_ = solved.Solve(&normal, &moments) // the penalty makes it regular
	weights := mat.Col(nil, 0, &solved)
	floats.Mul(weights, scales)
	return append([]float64{intercept - floats.Dot(weights, means)}, weights...)
}

func linear(penalty float64, buffer int) Head {
	h := Head{Check: func(float64) error { return nil }}
	h.Weights = func(state State, width int) [][]float64 {
		var features [][]float64
		var targets []float64
		for example := range slices.Chunk(widen(state["examples"]), 1+width) {
			targets, features = append(targets, example[0]), append(features, example[1:])
		}
		if targets == nil {
			return [][]float64{slices.Repeat([]float64{math.NaN()}, 1+width)}
		}
		return [][]float64{Ridge(features, targets, penalty)}
	}
	h.Judge = func(state State, features [][]float64, _ []float64) (values []float64) {
		weights := h.Weights(state, len(features[0]))[0]
		for _, x := range features {
			values = append(values, Apply(weights, x))
		}
		return values
	}
	h.Learn = func(state State, features [][]float64, targets []float64) {
		stored := state["examples"]
		for i, x := range features {
			stored = narrow(narrow(stored, targets[i]), x...)
		}
		state["examples"] = stored[max(0, len(stored)-buffer*(1+len(features[0]))):]
	}
	return h
}

func probabilities(weights [][]float64, x []float64) []float64 {
	scores := make([]float64, len(weights))
	for class := range scores {
		scores[class] = Apply(weights[class], x)
	}
	total := floats.LogSumExp(scores)
	for class := range scores {
		scores[class] = math.Exp(scores[class] - total)
	}
	return scores
}

func softmax(classes, passes int) Head {
	h := Head{Check: func(target float64) error {
		if target != math.Floor(target) || target < 0 || target >= float64(classes) {
			return fmt.Errorf("the target is %g, and the classes are 0 to %d", target, classes-1)
		}
		return nil
	}}
	h.Weights = func(state State, width int) [][]float64 {
		all := make([]float64, classes*(1+width))
		copy(all, widen(state["weights"]))
		return slices.Collect(slices.Chunk(all, 1+width))
	}
	h.Judge = func(state State, features [][]float64, targets []float64) (own []float64) {
		weights := h.Weights(state, len(features[0]))
		for i, x := range features {
			own = append(own, probabilities(weights, x)[int(targets[i])])
		}
		return own
	}
	h.Learn = func(state State, features [][]float64, targets []float64) {
		weights := h.Weights(state, len(features[0]))
		for range passes {
			descend(weights, features, targets)
		}
		state["weights"] = narrow(nil, slices.Concat(weights...)...)
	}
	return h
}

// descend takes one step on the cross-entropy. It works on centred features of unit mean square, so
// a rate of 1 is stable whatever their scale: hidden states share a mean far larger than their spread.
func descend(weights, features [][]float64, targets []float64) {
	n, mean, spread := float64(len(features)), make([]float64, len(features[0])), 1e-12
	misses := make([][]float64, len(features))
	for i, x := range features {
		floats.AddScaled(mean, 1/n, x)
		misses[i] = probabilities(weights, x)
		misses[i][int(targets[i])]--
	}
	for _, x := range features {
		spread += math.Pow(floats.Distance(x, mean, 2), 2) / n
	}
	centred := make([]float64, len(mean))
	for i, x := range features {
		shift := floats.Dot(floats.SubTo(centred, x, mean), mean) / spread
		for class, miss := range misses[i] {
			floats.AddScaled(weights[class][1:], -miss/n/spread, centred)
			weights[class][0] -= miss / n * (1 - shift)
		}
	}
}
