package probe

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var linearMethod = method.Entry[Head]{
	Name:    "linear",
	Summary: "ridge regression; its output is the predicted value",
	New:     func() Head { return &linear{} },
}

// linear stores the most recent examples, and fits a ridge regression to them whenever it is asked to predict:
//
//	w = (XᵀX + ridge · I)⁻¹ Xᵀy, where X holds the standardized features and y the centered targets
type linear struct {
	ridge      float64
	bufferSize int
}

// examplesKey holds the stored examples one after another. Each is its target, followed by its features.
const examplesKey = "examples"

func (l *linear) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&l.ridge, "ridge", 1e-6, "the L2 penalty on the weights of the standardized features").Above(0),
		method.Int(&l.bufferSize, "buffer", 4096, "how many recent rows the head is fitted to").Min(2).Max(1 << 20),
	}
}

func (*linear) CheckTarget(float64) error { return nil }

func (l *linear) Predict(state State, examples Examples) []float64 {
	model := l.Weights(state, examples.width())[0]
	predictions := make([]float64, len(examples.Features))
	for i, features := range examples.Features {
		predictions[i] = model.Apply(features)
	}
	return predictions
}

func (l *linear) Learn(state State, examples Examples) {
	buffer := state[examplesKey]
	for i, features := range examples.Features {
		buffer = appendFloat32s(buffer, examples.Targets[i])
		buffer = appendFloat32s(buffer, features...)
	}
	capacity := l.bufferSize * (1 + examples.width())
	state[examplesKey] = buffer[max(0, len(buffer)-capacity):]
}

func (l *linear) Weights(state State, width int) []Affine {
	var features [][]float64
	var targets []float64
	for example := range slices.Chunk(toFloat64s(state[examplesKey]), 1+width) {
		targets = append(targets, example[0])
		features = append(features, example[1:])
	}
	if len(targets) == 0 {
		return []Affine{slices.Repeat(Affine{math.NaN()}, 1+width)}
	}
	return []Affine{FitRidge(features, targets, l.ridge)}
}

// FitRidge regresses targets on features, with a positive L2 penalty on the weights of the standardized features.
// The function that it returns takes raw features, which need not be standardized.
func FitRidge(features [][]float64, targets []float64, penalty float64) Affine {
	n := len(features)
	width := len(features[0])
	x := mat.NewDense(n, width, slices.Concat(features...))
	means, scales := standardizeColumns(x)
	meanTarget := stat.Mean(targets, nil)
	y := slices.Clone(targets)
	floats.AddConst(-meanTarget, y)

	var xx, xy, solution mat.Dense
	xx.Mul(x.T(), x)
	for j := range width {
		xx.Set(j, j, xx.At(j, j)+penalty)
	}
	xy.Mul(x.T(), mat.NewVecDense(n, y))
	_ = solution.Solve(&xx, &xy) // The penalty makes the matrix invertible.

	weights := mat.Col(nil, 0, &solution)
	floats.Mul(weights, scales)
	bias := meanTarget - floats.Dot(weights, means)
	return append(Affine{bias}, weights...)
}

// standardizeColumns replaces each column by (column − mean) · scale. A constant column gets a scale of 0.
func standardizeColumns(x *mat.Dense) (means, scales []float64) {
	const minStd = 1e-12
	_, width := x.Dims()
	means = make([]float64, width)
	scales = make([]float64, width)
	for j := range width {
		column := mat.Col(nil, j, x)
		mean, std := stat.PopMeanStdDev(column, nil)
		means[j] = mean
		if std > minStd {
			scales[j] = 1 / std
		}
		floats.AddConst(-mean, column)
		floats.Scale(scales[j], column)
		x.SetCol(j, column)
	}
	return means, scales
}
