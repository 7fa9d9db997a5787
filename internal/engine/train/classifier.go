package train

// This file has the last segment of a model with a classifier, which gives values in place of log-probabilities.

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// valuesOutput is the classifier's outputs at every token of a micro-batch, [T, labels].
const valuesOutput = "values"

// Pooled returns the example whose only scored token has the classifier's outputs at the last of ids.
// The first shared ids are computed once for all examples that start with them. Shared is less than len(ids).
func Pooled(ids []int32, shared int) *Example {
	// An example scores the state that predicts a token, so one more token must follow. The model never reads it.
	completion := append(append([]int32{}, ids[shared+1:]...), 0)
	return &Example{Prompt: ids[:shared+1], Completion: completion, Scored: []int{len(completion) - 1}, Temperature: 1}
}

func classifierOutputs(graph *model.Graph, x *g.Node) g.Named {
	return g.Named{valuesOutput: graph.Classify(x)}
}

// classifierWeights declares the model's own weights that the last segment reads.
func classifierWeights(m *model.Model) []model.Weight {
	weights := m.FinalNorm.Weights()
	if m.Classifier != nil {
		weights = append(weights, m.Classifier.Weights(m.HiddenSize)...)
	}
	return weights
}

// readValues gives each example the classifier's outputs at its scored tokens.
func (b *microBatch) readValues() ([]Scores, error) {
	values, err := b.headValues()[valuesOutput].Floats()
	if err != nil {
		return nil, err
	}
	labels := len(values) / b.input.Size
	scores := make([]Scores, len(b.examples))
	for i, e := range b.examples {
		for _, token := range e.Scored {
			row := b.placements[e].ownStart + token
			scores[i].Values = append(scores[i].Values, toFloat64(values[row*labels:][:labels])...)
		}
	}
	return scores, nil
}

// setValueGradients is setGradients for a classifier.
func (b *microBatch) setValueGradients(gradients []Gradient) {
	labels := len(b.model.ActiveClassifier().Labels)
	values := make([]float32, b.input.Size*labels)
	for i, e := range b.examples {
		for j, grad := range gradients[i].Values {
			row := b.placements[e].ownStart + e.Scored[j/labels]
			values[row*labels+j%labels] = float32(grad)
		}
	}
	b.outputGrads = xla.Values{valuesOutput + gradSuffix: b.model.Device.Floats(values, b.input.Size, labels)}
}
