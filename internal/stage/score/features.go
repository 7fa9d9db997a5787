package score

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/train"
)

// A Feature adds columns that are computed from the model's forward pass over each row.
type Feature interface {
	// request turns on, in options, the results that the feature needs from train.Score.
	request(options *train.Scoring, config *model.Config) error
	// outputs returns the feature's columns, still empty. As is the value of --as.
	outputs(as string) []output
}

// Features lists the choices of --feature.
var Features = method.NewRegistry("feature",
	method.Entry[Feature]{
		Name:    "polarity",
		Summary: "adds polarity: how each token's entropy moves for a unit of advantage",
		New:     func() Feature { return polarity{} },
	},
	method.Entry[Feature]{
		Name:    "hidden",
		Summary: "adds hidden: the state that predicts each token, one after another",
		New:     func() Feature { return &hidden{} },
	},
	method.Entry[Feature]{
		Name:    "mean-hidden",
		Summary: "adds prompt_hidden and completion_hidden: the mean hidden state of the prompt and of the completion",
		New:     func() Feature { return &meanHidden{} },
	},
	topFeature,
)

type polarity struct{}

func (polarity) request(options *train.Scoring, _ *model.Config) error {
	options.Polarity = true
	return nil
}

func (polarity) outputs(string) []output {
	return []output{newOutput(format.Polarity, func(s train.Scores) []float32 { return train.ToFloat32(s.Polarity) })}
}

// layerStates is embedded by the features that read one layer's hidden states.
type layerStates struct {
	layer string
	index int // the position of that layer's states in Scores.Hidden
}

func (l *layerStates) layerSetting(defaultLayer string) method.Setting {
	const usage = "0 is the embedding, -1 the last layer after its norm; or middle"
	return method.String(&l.layer, "layer", defaultLayer, usage)
}

func (l *layerStates) request(options *train.Scoring, config *model.Config) error {
	number, err := layerNumber(l.layer, len(config.Layers))
	l.index = len(options.Layers)
	options.Layers = append(options.Layers, number)
	return err
}

// layerNumber parses the setting "layer" into an index of transformers' hidden_states. That list starts with the
// embedding, so it has layers+1 entries.
func layerNumber(name string, layers int) (int, error) {
	if name == "middle" {
		return min(layers, layers/2+1), nil
	}
	n, err := strconv.Atoi(name)
	if err != nil || n > layers || n < -layers-1 {
		return 0, fmt.Errorf("layer must be middle or from %d to %d for this model, not %q", -layers-1, layers, name)
	}
	if n < 0 {
		n += layers + 1
	}
	return n, nil
}

type hidden struct{ layerStates }

func (h *hidden) Settings() []method.Setting { return []method.Setting{h.layerSetting("-2")} }

func (h *hidden) outputs(string) []output {
	states := func(s train.Scores) []float32 { return slices.Concat(s.Hidden[h.index].Tokens...) }
	return []output{newOutput(format.Hidden, states)}
}

type meanHidden struct {
	layerStates
	last int
}

func (m *meanHidden) Settings() []method.Setting {
	return []method.Setting{
		m.layerSetting("-1"),
		method.Int(&m.last, "last", 0, "average only this many of the last states; 0 averages all").Min(0),
	}
}

func (m *meanHidden) outputs(string) []output {
	return []output{
		newOutput(format.PromptHidden, func(s train.Scores) []float32 { return m.mean(s.Hidden[m.index].Prompt) }),
		newOutput(format.CompletionHidden, func(s train.Scores) []float32 { return m.mean(s.Hidden[m.index].Tokens) }),
	}
}

func (m *meanHidden) mean(states [][]float32) []float32 {
	if m.last > 0 {
		states = states[max(0, len(states)-m.last):]
	}
	return train.ToFloat32(train.Mean(states))
}
