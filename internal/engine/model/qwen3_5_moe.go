package model

import "errors"

var qwen35MoETextFamily = family{
	modelType: "qwen3_5_moe_text",
	class:     "Qwen3_5MoeForCausalLM",
	defaults:  func() familyConfig { return qwen35MoEDefaults() },
}

var qwen35MoEFamily = family{
	modelType: "qwen3_5_moe",
	class:     "Qwen3_5MoeForConditionalGeneration",
	defaults:  func() familyConfig { return &qwen35VisionConfig{Text: qwen35MoEDefaults()} },
}

// qwen35MoEConfig is the text model of Qwen3.5 with experts, which are those of Qwen3-Next in every layer.
type qwen35MoEConfig struct {
	qwenHybridConfig
	expertsConfig
}

func qwen35MoEDefaults() *qwen35MoEConfig {
	config := &qwen35MoEConfig{qwenHybridConfig: qwenHybridDefaults(), expertsConfig: qwenHybridExperts(256, 8)}
	config.IntermediateSize = 1 // no layer has a dense MLP, and config.json gives it no size
	return config
}

func (c *qwen35MoEConfig) build() (*Config, error) {
	if !c.Normalize || c.SparseStep != 1 || len(c.DenseLayers) > 0 {
		return nil, errors.New("norm_topk_prob, decoder_sparse_step and mlp_only_layers cannot be changed " +
			"for this model_type, whose code does not read them")
	}
	return c.buildText(c.mlpOf)
}
