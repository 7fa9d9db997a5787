// Package probe has the heads of rlpipe fit: small models that learn, step after step, to predict one column from
// others. Each head is a file of its own and a line in [Heads].
package probe

import (
	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

// Heads lists the choices of rlpipe fit --head.
var Heads = method.NewRegistry("head",
	linearMethod,
	softmaxMethod,
)

// A Head predicts a target from features. It keeps all that it learns in a [State], which is saved with the run.
type Head interface {
	// CheckTarget returns an error if the head cannot learn to predict this value.
	CheckTarget(target float64) error
	// Predict returns the head's output for each example, or NaN if the head cannot predict yet.
	Predict(state State, examples Examples) []float64
	// Learn updates state from the examples.
	Learn(state State, examples Examples)
	// Weights returns the linear function behind each of the head's outputs, for examples with width features.
	Weights(state State, width int) []Affine
}

// State is what a head has learned, under keys of its own choice. It starts empty.
type State = map[string][]float32

// Examples holds at least one example. All have the same number of features, in every step.
type Examples struct {
	Features [][]float64
	Targets  []float64
}

func (e Examples) width() int { return len(e.Features[0]) }

// An Affine is a linear function with a bias. Its first element is the bias, and a weight for each feature follows.
type Affine []float64

// Apply returns the bias plus the weighted sum of the features.
func (a Affine) Apply(features []float64) float64 { return a[0] + floats.Dot(a[1:], features) }

func toFloat64s(values []float32) []float64 {
	converted := make([]float64, len(values))
	for i, value := range values {
		converted[i] = float64(value)
	}
	return converted
}

func appendFloat32s(list []float32, values ...float64) []float32 {
	for _, value := range values {
		list = append(list, float32(value))
	}
	return list
}
