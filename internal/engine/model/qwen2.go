package model

import "fmt"

var qwen2Family = family{
	modelType: "qwen2",
	class:     "Qwen2ForCausalLM",
	defaults:  func() familyConfig { return new(qwen2Defaults()) },
}

// qwen2Config is Qwen2 and Qwen2.5: the plain decoder with biases on the queries, keys and values.
// Its later layers may have a sliding window.
type qwen2Config struct {
	decoderConfig
	UseSlidingWindow bool     `json:"use_sliding_window"`
	SlidingWindow    *int     `json:"sliding_window"`
	FullLayers       int      `json:"max_window_layers"` // the number of first layers without a window
	LayerTypes       []string `json:"layer_types"`       // if present, it overrides FullLayers
}

func qwen2Defaults() qwen2Config {
	config := qwen2Config{decoderConfig: decoderDefaults(), SlidingWindow: new(4096), FullLayers: 28}
	config.MaxPositions = 32768
	config.KVHeads = 32
	return config
}

func (c *qwen2Config) build() (*Config, error) {
	return c.buildDecoder(func(i int, layer DecoderLayer) (_ Layer, err error) {
		layer.Attention.Q.Bias = true
		layer.Attention.K.Bias = true
		layer.Attention.V.Bias = true
		layer.Attention.Window, err = c.windowOf(i)
		return layer, err
	})
}

func (c *qwen2Config) windowOf(layer int) (Window, error) {
	window, err := newWindow(c.SlidingWindow)
	if err != nil {
		return 0, err
	}
	slides := c.UseSlidingWindow && c.SlidingWindow != nil
	if c.LayerTypes == nil {
		if slides && layer >= c.FullLayers {
			return window, nil
		}
		return 0, nil
	}
	if len(c.LayerTypes) != c.Layers {
		return 0, fmt.Errorf("layer_types has %d entries for %d layers", len(c.LayerTypes), c.Layers)
	}
	layerType := c.LayerTypes[layer]
	switch {
	case layerType == "full_attention":
		return 0, nil
	case layerType == "sliding_attention" && slides:
		return window, nil
	default:
		return 0, fmt.Errorf("layer type %q is not supported with these sliding window settings", layerType)
	}
}
