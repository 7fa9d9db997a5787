package model

import "fmt"

var olmo3Family = family{
	modelType: "olmo3",
	class:     "Olmo3ForCausalLM",
	defaults: func() familyConfig {
		config := &olmo3Config{olmo2Config: olmo2Defaults()}
		config.SlidingWindow = new(4096)
		config.ropePerLayerType = true
		return config
	},
}

// olmo3Config is OLMo 2 with a sliding window in three layers of four. Only the other layers' RoPE is scaled.
type olmo3Config struct {
	olmo2Config
	slidingConfig
}

func (c *olmo3Config) build() (*Config, error) {
	const (
		theta  = 500000
		period = 4
	)
	// transformers 4 gives rope_theta to all layers, and transformers 5 only to those with full attention.
	if c.Theta != nil && *c.Theta != theta {
		return nil, fmt.Errorf("rope_theta %g is not supported for olmo3; give rope_parameters for each layer type", *c.Theta)
	}
	return c.buildDecoder(func(i int, layer DecoderLayer) (Layer, error) {
		typ, window, err := c.attentionOf(i, c.Layers, period)
		if err != nil {
			return nil, err
		}
		layer.Attention.Window = window
		layer.Attention.Rope, err = c.newRopeOfLayerType(typ, theta, c.HeadDim)
		return c.withNormsAfter(layer), err
	})
}
