package model

import "errors"

var mistralFamily = family{
	modelType: "mistral",
	class:     "MistralForCausalLM",
	defaults: func() familyConfig {
		config := &mistralConfig{decoderConfig: decoderDefaults(), SlidingWindow: new(4096)}
		config.MaxPositions = 131072
		config.KVHeads = 8
		return config
	},
}

// mistralConfig is the plain decoder with the same sliding window in every layer.
type mistralConfig struct {
	decoderConfig
	SlidingWindow *int     `json:"sliding_window"` // null means no window
	LayerTypes    []string `json:"layer_types"`
}

func (c *mistralConfig) build() (*Config, error) {
	if c.LayerTypes != nil {
		return nil, errors.New("layer_types is not supported for mistral")
	}
	window, err := newWindow(c.SlidingWindow)
	if err != nil {
		return nil, err
	}
	return c.buildDecoder(func(_ int, layer DecoderLayer) (Layer, error) {
		layer.Attention.Window = window
		return layer, nil
	})
}
