package model

var qwen3NextFamily = family{
	modelType: "qwen3_next",
	class:     "Qwen3NextForCausalLM",
	defaults: func() familyConfig {
		config := &qwen3NextConfig{qwenHybridConfig: qwenHybridDefaults(), expertsConfig: qwenHybridExperts(512, 10)}
		config.IntermediateSize = 5632
		config.interleaved = true
		return config
	},
}

// qwen3NextConfig is Qwen3-Next. With a num_experts of 0 it is dense.
type qwen3NextConfig struct {
	qwenHybridConfig
	expertsConfig
}

// qwenHybridExperts returns the defaults for many small experts and a shared one.
func qwenHybridExperts(experts, active int) expertsConfig {
	return expertsConfig{
		expertCounts: expertCounts{Experts: experts, Active: active},
		ExpertWidth:  512,
		SharedWidth:  512,
		Normalize:    true,
		SparseStep:   1,
		hasShared:    true,
	}
}

func (c *qwen3NextConfig) build() (*Config, error) {
	if c.Experts == 0 {
		return c.buildHybrid(denseMLP)
	}
	return c.buildHybrid(c.mlpOf)
}
