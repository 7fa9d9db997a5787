package probe

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var softmaxMethod = method.Entry[Head]{
	Name:    "softmax",
	Summary: "a classifier for targets 0, 1, 2 and so on; its output is the probability of the row's own class",
	New:     func() Head { return &softmax{} },
}

// softmax is multinomial logistic regression, trained by gradient descent on each step's examples:
//
//	p(class | x) = softmax(W · x + b)
type softmax struct {
	classes int
	passes  int
}

// weightsKey holds the Affine of each class, one after another.
const weightsKey = "weights"

func (s *softmax) Settings() []method.Setting {
	return []method.Setting{
		method.Int(&s.classes, "classes", 2, "how many classes there are").Min(2).Max(4096),
		method.Int(&s.passes, "passes", 10, "how many gradient steps the head takes on each step's rows").Min(1).Max(10000),
	}
}

func (s *softmax) CheckTarget(target float64) error {
	if target != math.Floor(target) || target < 0 || target >= float64(s.classes) {
		return fmt.Errorf("the target is %g, and the classes are 0 to %d", target, s.classes-1)
	}
	return nil
}

func (s *softmax) Predict(state State, examples Examples) []float64 {
	weights := s.Weights(state, examples.width())
	predictions := make([]float64, len(examples.Features))
	for i, features := range examples.Features {
		class := int(examples.Targets[i])
		predictions[i] = classProbabilities(weights, features)[class]
	}
	return predictions
}

func (s *softmax) Learn(state State, examples Examples) {
	weights := s.Weights(state, examples.width())
	for range s.passes {
		descend(weights, examples)
	}
	state[weightsKey] = appendFloat32s(nil, slices.Concat(weights...)...)
}

func (s *softmax) Weights(state State, width int) []Affine {
	flat := make(Affine, s.classes*(1+width)) // The weights start at 0.
	copy(flat, toFloat64s(state[weightsKey]))
	return slices.Collect(slices.Chunk(flat, 1+width))
}

func classProbabilities(weights []Affine, features []float64) []float64 {
	values := make([]float64, len(weights))
	for class := range values {
		values[class] = weights[class].Apply(features)
	}
	logTotal := floats.LogSumExp(values)
	for class, logit := range values {
		values[class] = math.Exp(logit - logTotal)
	}
	return values
}

// descend takes one gradient step on the mean cross-entropy, in place.
//
// It takes the step as if the features were centered and scaled to a mean squared norm of 1, where a learning rate of 1
// is always stable. That matters for hidden states, which share a mean that is far larger than their spread.
func descend(weights []Affine, examples Examples) {
	n := float64(len(examples.Features))
	mean := make([]float64, examples.width())
	logitGradients := make([][]float64, len(examples.Features))
	for i, features := range examples.Features {
		floats.AddScaled(mean, 1/n, features)
		logitGradients[i] = classProbabilities(weights, features)
		logitGradients[i][int(examples.Targets[i])]--
	}
	variance := 1e-12 // The sum starts above 0, because it becomes a divisor.
	for _, features := range examples.Features {
		variance += math.Pow(floats.Distance(features, mean, 2), 2) / n
	}

	centered := make([]float64, len(mean))
	for i, features := range examples.Features {
		floats.SubTo(centered, features, mean)
		// The weights apply to features that are not centered, so the bias must undo their effect on the mean.
		meanEffect := floats.Dot(centered, mean) / variance
		for class, gradient := range logitGradients[i] {
			floats.AddScaled(weights[class][1:], -gradient/n/variance, centered)
			weights[class][0] -= gradient / n * (1 - meanEffect)
		}
	}
}
