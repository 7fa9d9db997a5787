package shapes

// This file counts the least that a workload can cost.

import (
	"math"

	"github.com/rlpipe/rlpipe/internal/engine/model"
)

// bf16Bytes is the size of a weight, and of an entry of a key or a value.
const bf16Bytes = 2

// layerWeights counts the weights of the layers' matrices that at least one of some tokens is multiplied with.
// Experts are taken to be equally likely.
func layerWeights(config *model.Config, tokens int) float64 {
	count := 0.0
	for _, layer := range config.Layers {
		active := 0
		for _, weight := range layer.Weights() { // a router comes before its experts
			active = max(active, weight.Active)
			if !weight.IsLinear {
				continue
			}
			unused := 0.0
			if weight.Experts > 0 {
				unused = math.Pow(1-float64(active)/float64(weight.Experts), float64(tokens))
			}
			count += (1 - unused) * float64(weight.Dims[0]*weight.Dims[1])
		}
	}
	return count
}

func (m Model) headWeights() float64 { return float64(m.Vocab * m.Hidden) }

// WindowOf returns the number of tokens that a layer's attention looks back over, or 0 if there is no limit.
func WindowOf(layer model.Layer) model.Window {
	for _, input := range layer.Inputs() {
		if window, isWindow := input.(model.Window); isWindow {
			return window
		}
	}
	return 0
}

// keysSeen is the number of keys that a layer's attention reads for the last token of a text.
func keysSeen(layer model.Layer, length int) int {
	window := int(WindowOf(layer))
	if window == 0 {
		return length
	}
	return min(length, window)
}

// DecodeBytes is the roofline of decoding: the bytes that must move to give each row one more token, when each
// completion has the given length. They are the matrices and the head, the keys and values in sight with each
// prompt's once, and the recurrent states, which are read and written. Of the embedding, a token reads only its row.
func (w Workload) DecodeBytes(completed int) int {
	config := w.Model.Config()
	bytes := int(layerWeights(config, w.Rows)+w.Model.headWeights()) * bf16Bytes
	for _, layer := range config.Layers {
		own := keysSeen(layer, completed)
		shared := keysSeen(layer, w.PromptTokens()+completed) - own
		heads := layer.Heads()
		bytes += (w.Groups()*shared + w.Rows*own) * 2 * heads.Keys * heads.Size * bf16Bytes
	}
	return bytes + 2*w.Rows*config.StateBytes()
}

// TrainFLOPs is the roofline of training with LoRA: the operations of a forward and a backward pass over all rows,
// if each prompt is computed once and nothing is computed again.
// It leaves out the adapter's own small products, and those of a recurrence.
func (w Workload) TrainFLOPs() float64 {
	config := w.Model.Config()
	promptTokens := float64(w.Groups() * w.PromptTokens())
	completionTokens := float64(w.Rows * w.CompletionTokens())

	// A frozen weight is multiplied and added once going forward, and once going back. Prompts skip the head.
	flops := 4 * (layerWeights(config, 1)*(promptTokens+completionTokens) + w.Model.headWeights()*completionTokens)

	// Attention has two products going forward and four going back, for each pair of a query and a key.
	for _, layer := range config.Layers {
		pairs := 0
		for position := range w.Tokens {
			texts := w.Rows
			if position < w.PromptTokens() {
				texts = w.Groups()
			}
			pairs += texts * keysSeen(layer, position+1)
		}
		heads := layer.Heads()
		flops += float64(pairs * 6 * 2 * heads.Queries * heads.Size)
	}
	return flops
}
