package model

var llamaFamily = family{
	modelType: "llama",
	class:     "LlamaForCausalLM",
	defaults: func() familyConfig {
		config := &llamaConfig{decoderConfig: decoderDefaults()}
		config.MaxPositions = 2048
		return config
	},
}

// llamaConfig covers Llama, SmolLM2 and other models of type llama: the plain decoder, with optional biases.
type llamaConfig struct {
	decoderConfig
	AttentionBias bool `json:"attention_bias"`
	MLPBias       bool `json:"mlp_bias"`
}

func (c *llamaConfig) build() (*Config, error) {
	return c.buildDecoder(func(_ int, layer DecoderLayer) (Layer, error) {
		layer.Attention.setBiases(c.AttentionBias)
		layer.MLP.setBiases(c.MLPBias)
		return layer, nil
	})
}
