package model

import (
	"errors"
	"fmt"
)

var smollm3Family = family{
	modelType: "smollm3",
	class:     "SmolLM3ForCausalLM",
	defaults: func() familyConfig {
		config := &smollm3Config{llamaConfig: llamaConfig{decoderConfig: decoderDefaults()}, NoRopePeriod: 4}
		config.MaxPositions = 32768
		config.KVHeads = 4
		config.Theta = new(2e6)
		config.TiedEmbeddings = true
		config.PadID = 128004
		return config
	},
}

// smollm3Config is Llama in which some layers have no RoPE. Those layers may have a sliding window.
type smollm3Config struct {
	llamaConfig
	slidingConfig
	HasRope          []int `json:"no_rope_layers"` // despite its name, 1 marks a layer with RoPE
	NoRopePeriod     int   `json:"no_rope_layer_interval"`
	UseSlidingWindow bool  `json:"use_sliding_window"`
}

func (c *smollm3Config) build() (*Config, error) {
	return c.buildDecoder(func(i int, layer DecoderLayer) (Layer, error) {
		hasRope, err := c.hasRope(i)
		if err != nil {
			return nil, err
		}
		if !hasRope {
			layer.Attention.Rope = nil
		}
		layer.Attention.setBiases(c.AttentionBias)
		layer.MLP.setBiases(c.MLPBias)
		layer.Attention.Window, err = c.windowOf(i, hasRope)
		return layer, err
	})
}

func (c *smollm3Config) hasRope(layer int) (bool, error) {
	switch {
	case c.HasRope != nil && len(c.HasRope) < c.Layers:
		return false, fmt.Errorf("no_rope_layers has %d entries for %d layers", len(c.HasRope), c.Layers)
	case c.HasRope != nil:
		return c.HasRope[layer] != 0, nil
	case c.NoRopePeriod < 1:
		return false, fmt.Errorf("no_rope_layer_interval is %d", c.NoRopePeriod)
	}
	return (layer+1)%c.NoRopePeriod != 0, nil
}

func (c *smollm3Config) windowOf(layer int, hasRope bool) (Window, error) {
	if c.LayerTypes == nil {
		if hasRope || !c.UseSlidingWindow {
			return 0, nil
		}
		return newWindow(c.SlidingWindow)
	}
	_, window, err := c.attentionOf(layer, c.Layers, 1)
	if window > 0 && !c.UseSlidingWindow {
		return 0, errors.New("layer_types has sliding_attention, but use_sliding_window is false")
	}
	return window, err
}
