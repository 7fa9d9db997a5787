package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/method"
)

// A feature makes a list for each of its columns from what the model found for one row.
type feature struct {
	columns  []format.Column[[]float32]
	polarity bool
	top      *top   // if set, nothing else is
	layer    string // whose states it reads, if any
	lists    func(found train.Features, states train.States) [][]float32
}

func narrow(values []float64) []float32 {
	list := make([]float32, len(values))
	for i, value := range values {
		list[i] = float32(value)
	}
	return list
}

func layerSetting(fallback string) method.Setting {
	return method.String("layer", fallback, "0 is the embedding, -1 the last after its norm; or middle")
}

var features = method.NewRegistry("feature",
	method.Fixed("polarity", "adds polarity: how each token's entropy moves for a unit of advantage", feature{
		columns: []format.Column[[]float32]{format.Polarity}, polarity: true,
		lists: func(found train.Features, _ train.States) [][]float32 { return [][]float32{narrow(found.Polarity)} },
	}),
	method.Simple("hidden", "adds hidden: the state that predicts each token, one after another", []method.Setting{layerSetting("-2")},
		func(v method.Values) feature {
			return feature{columns: []format.Column[[]float32]{format.Hidden}, layer: cmp.Or(v.String("layer"), "none"), lists: func(_ train.Features, states train.States) [][]float32 {
				return [][]float32{slices.Concat(states.Tokens...)}
			}}
		}),
	method.Simple("mean-hidden", "adds prompt_hidden and completion_hidden: the mean of each one's states", []method.Setting{
		layerSetting("-1"), method.Int("last", 0, "only so many, from the end; 0 is all").Min(0),
	}, func(v method.Values) feature {
		mean := func(states [][]float32) []float32 {
			if last := v.Int("last"); last > 0 {
				states = states[max(0, len(states)-last):]
			}
			return narrow(train.Mean(states))
		}
		return feature{columns: []format.Column[[]float32]{format.PromptHidden, format.CompletionHidden}, layer: cmp.Or(v.String("layer"), "none"), lists: func(_ train.Features, states train.States) [][]float32 {
			return [][]float32{mean(states.Prompt), mean(states.Tokens)}
		}}
	}),
	method.Simple("top", "adds NAME_top_ids and NAME_top_logprobs: the likeliest tokens in each place, one place after another", []method.Setting{
		method.Int("k", 100, "how many").Min(1).Max(4096), method.String("of", "", "take the ids that score --as OF found, in place of the likeliest"),
	}, func(v method.Values) feature { return feature{top: &top{v.Int("k"), v.String("of")}} }),
)

// layerNumber counts as transformers' hidden_states does.
func layerNumber(name string, layers int) (int, error) {
	if name == "middle" {
		return min(layers, layers/2+1), nil
	}
	n, err := strconv.Atoi(name)
	if err != nil || n > layers || n < -layers-1 {
		return 0, fmt.Errorf("layer must be middle or from %d to %d for this model, not %q", -layers-1, layers, name)
	}
	return (n + layers + 1) % (layers + 1), nil
}
