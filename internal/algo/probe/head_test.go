package probe

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

func TestLinearFindsTheWeightsOfItsRecentRows(t *testing.T) {
	h, state, stream, want := linear(1e-9, 20), State{}, random.New("test"), []float64{0.3, 2, -0.5, 0}
	if got := h.Judge(state, [][]float64{{1, 2, 3}}, nil); !math.IsNaN(got[0]) {
		t.Errorf("without examples it predicts %v", got)
	}
	for i := range 30 {
		x := []float64{stream.Normal(), 100 + stream.Normal(), 7}
		h.Learn(state, [][]float64{x}, []float64{Apply(want, x) + float64(max(0, 10-i))})
	}
	if got := h.Weights(state, 3)[0]; !floats.EqualApprox(got, want, 1e-3) {
		t.Error(got)
	}
}

// The classes lie 2 apart in noise of 1, so the best mean probability of the true one is 0.775.
func TestSoftmaxLearnsDespiteALargeSharedMean(t *testing.T) {
	h, state, stream := softmax(2, 10), State{}, random.New("test")
	var means []float64
	for range 10 {
		var features [][]float64
		var targets []float64
		for i := range 1000 {
			features, targets = append(features, []float64{500 + stream.Normal() + float64(i%2*2), stream.Normal() - 80}), append(targets, float64(i%2))
		}
		means = append(means, stat.Mean(h.Judge(state, features, targets), nil))
		h.Learn(state, features, targets)
	}
	if math.Abs(means[0]-0.5) > 1e-9 || math.Abs(means[9]-0.775) > 0.03 {
		t.Error(means)
	}
}
