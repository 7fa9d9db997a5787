package model

import "fmt"

var mixtralFamily = family{
	modelType: "mixtral",
	class:     "MixtralForCausalLM",
	defaults: func() familyConfig {
		config := &mixtralConfig{decoderConfig: decoderDefaults()}
		config.MaxPositions = 131072
		config.KVHeads = 8
		config.NormEps = 1e-5
		config.Theta = new(1e6)
		config.Experts = 8
		config.Active = 2
		return config
	},
}

// mixtralConfig is Mistral with experts in every layer.
type mixtralConfig struct {
	decoderConfig
	expertCounts
	SlidingWindow *int    `json:"sliding_window"`
	Jitter        float64 `json:"router_jitter_noise"`
}

func (c *mixtralConfig) build() (*Config, error) {
	if c.Jitter != 0 {
		return nil, fmt.Errorf("router_jitter_noise is %g, and only 0 is supported", c.Jitter)
	}
	window, err := newWindow(c.SlidingWindow)
	if err != nil {
		return nil, err
	}
	config, err := c.buildDecoder(func(_ int, layer DecoderLayer) (Layer, error) {
		experts, err := c.newExperts(c.HiddenSize, c.IntermediateSize)
		experts.GateUp.Format = expertMatrices{parts: []string{"w1", "w3"}}
		experts.Down.Format = expertMatrices{parts: []string{"w2"}}
		layer.Attention.Window = window
		block := layer.Block()
		block.MLP = experts
		return block, err
	})
	if err != nil {
		return nil, err
	}
	for i := range config.Layers {
		rename := Rename{InFiles: config.LayerPrefix(i) + "block_sparse_moe.", Declared: config.LayerPrefix(i) + "mlp."}
		config.FileNames.Renames = append(config.FileNames.Renames, rename)
	}
	return config, nil
}
