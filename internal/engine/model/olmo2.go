package model

var olmo2Family = family{
	modelType: "olmo2",
	class:     "Olmo2ForCausalLM",
	defaults:  func() familyConfig { return new(olmo2Defaults()) },
}

// olmo2Config has its norms after attention and the MLP, and not before them.
// It also normalises the queries and the keys, each over all heads together.
type olmo2Config struct {
	decoderConfig
	AttentionBias bool `json:"attention_bias"`
}

func olmo2Defaults() olmo2Config {
	config := olmo2Config{decoderConfig: decoderDefaults()}
	config.MaxPositions = 2048
	config.NormEps = 1e-5
	config.PadID = 1
	return config
}

func (c *olmo2Config) build() (*Config, error) {
	return c.buildDecoder(func(_ int, layer DecoderLayer) (Layer, error) { return c.withNormsAfter(layer), nil })
}

func (c *olmo2Config) withNormsAfter(layer DecoderLayer) Block {
	attention := layer.Attention
	attention.setBiases(c.AttentionBias)
	attention.QNorm = &RMSNorm{Name: "self_attn.q_norm", Size: attention.Q.Out, Eps: c.NormEps}
	attention.KNorm = &RMSNorm{Name: "self_attn.k_norm", Size: attention.K.Out, Eps: c.NormEps}
	return Block{
		Mixer:           attention,
		MixerOutputNorm: c.norm("post_attention_layernorm"),
		MLP:             layer.MLP,
		MLPOutputNorm:   c.norm("post_feedforward_layernorm"),
	}
}
