package probe

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// The classes lie 2 apart in noise of 1, so at best the true class has a mean probability of 0.775.
func TestSoftmaxLearnsDespiteALargeSharedMean(t *testing.T) {
	head := &softmax{classes: 2, passes: 10}
	state := State{}
	stream := random.New("test")
	var meanProbabilities []float64
	for range 10 {
		var examples Examples
		for i := range 1000 {
			class := float64(i % 2)
			features := []float64{500 + stream.Normal() + 2*class, stream.Normal() - 80}
			examples.Features = append(examples.Features, features)
			examples.Targets = append(examples.Targets, class)
		}
		meanProbabilities = append(meanProbabilities, stat.Mean(head.Predict(state, examples), nil))
		head.Learn(state, examples)
	}
	if math.Abs(meanProbabilities[0]-0.5) > 1e-9 || math.Abs(meanProbabilities[9]-0.775) > 0.03 {
		t.Errorf("got %v, want a rise from 0.5 to about 0.775", meanProbabilities)
	}
}
