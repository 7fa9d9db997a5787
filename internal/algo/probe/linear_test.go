package probe

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

func TestLinearPredictsNaNBeforeItHasLearned(t *testing.T) {
	head := &linear{ridge: 1e-9, bufferSize: 20}
	got := head.Predict(State{}, Examples{Features: [][]float64{{1, 2, 3}}})
	if !math.IsNaN(got[0]) {
		t.Errorf("got %v, want NaN", got)
	}
}

func TestLinearFindsTheWeightsOfItsRecentRows(t *testing.T) {
	head := &linear{ridge: 1e-9, bufferSize: 20}
	state := State{}
	stream := random.New("test")
	want := Affine{0.3, 2, -0.5, 0}
	for i := range 30 {
		features := []float64{stream.Normal(), 100 + stream.Normal(), 7}
		// The first ten targets are wrong, and must have left the buffer by the end.
		target := want.Apply(features) + float64(max(0, 10-i))
		head.Learn(state, Examples{Features: [][]float64{features}, Targets: []float64{target}})
	}
	got := head.Weights(state, 3)[0]
	if !floats.EqualApprox(got, want, 1e-3) {
		t.Errorf("got the weights %v, want %v", got, want)
	}
}

// With one standardized feature, the weight is Σxy / (n + penalty).
func TestRidgeShrinksTheWeight(t *testing.T) {
	model := FitRidge([][]float64{{1}, {3}}, []float64{0, 1}, 2)
	got := model.Apply([]float64{3})
	if math.Abs(got-0.75) > 1e-5 {
		t.Errorf("got %v, want 0.75", got)
	}
}
