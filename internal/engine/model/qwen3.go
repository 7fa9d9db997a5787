package model

var qwen3Family = family{
	modelType: "qwen3",
	class:     "Qwen3ForCausalLM",
	defaults: func() familyConfig {
		config := &qwen3Config{qwen2Config: qwen2Defaults()}
		config.HeadDim = 128
		return config
	},
}

// qwen3Config is Qwen2 without its biases, and with an RMSNorm on each head of the queries and keys.
type qwen3Config struct {
	qwen2Config
	AttentionBias bool `json:"attention_bias"`
}

func (c *qwen3Config) build() (*Config, error) {
	return c.buildDecoder(func(i int, layer DecoderLayer) (_ Layer, err error) {
		layer.Attention.QNorm = c.headNorm("self_attn.q_norm")
		layer.Attention.KNorm = c.headNorm("self_attn.k_norm")
		layer.Attention.setBiases(c.AttentionBias)
		layer.Attention.Window, err = c.windowOf(i)
		return layer, err
	})
}
