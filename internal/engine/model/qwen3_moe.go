package model

var qwen3MoEFamily = family{
	modelType: "qwen3_moe",
	class:     "Qwen3MoeForCausalLM",
	defaults: func() familyConfig {
		config := &qwen3MoEConfig{decoderConfig: decoderDefaults(), SlidingWindow: new(4096)}
		config.MaxPositions = 32768
		config.KVHeads = 4
		config.IntermediateSize = 6144
		config.Experts = 128
		config.Active = 8
		config.ExpertWidth = 768
		config.SparseStep = 1
		return config
	},
}

// qwen3MoEConfig is Qwen3 with experts. Unlike in Qwen3, a sliding window applies to every layer or to none.
type qwen3MoEConfig struct {
	decoderConfig
	expertsConfig
	AttentionBias    bool `json:"attention_bias"`
	UseSlidingWindow bool `json:"use_sliding_window"`
	SlidingWindow    *int `json:"sliding_window"`
}

func (c *qwen3MoEConfig) build() (*Config, error) {
	if !c.UseSlidingWindow {
		c.SlidingWindow = nil
	}
	window, err := newWindow(c.SlidingWindow)
	if err != nil {
		return nil, err
	}
	return c.buildDecoder(func(i int, layer DecoderLayer) (_ Layer, err error) {
		layer.Attention.QNorm = c.headNorm("self_attn.q_norm")
		layer.Attention.KNorm = c.headNorm("self_attn.k_norm")
		layer.Attention.setBiases(c.AttentionBias)
		layer.Attention.Window = window
		block := layer.Block()
		block.MLP, err = c.mlpOf(i, layer.MLP)
		return block, err
	})
}
