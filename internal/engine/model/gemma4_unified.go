package model

var gemma4UnifiedTextFamily = family{
	modelType: "gemma4_unified_text",
	class:     "Gemma4UnifiedForCausalLM",
	defaults:  func() familyConfig { return new(gemma4UnifiedDefaults()) },
}

var gemma4UnifiedFamily = family{
	modelType: "gemma4_unified",
	class:     "Gemma4UnifiedForConditionalGeneration",
	defaults: func() familyConfig {
		return &gemma4VisionConfig{Text: gemma4UnifiedDefaults(), TiedEmbeddings: true}
	},
}

// gemma4UnifiedDefaults is for the Gemma 4 that reads pictures and sound without towers.
// Its text model is Gemma 4's, without experts and without an input for each layer.
func gemma4UnifiedDefaults() gemma4Config {
	config := gemma4Defaults()
	config.MaxPositions = 262144
	config.SlidingWindow = new(1024)
	config.LayerInputSize = 0
	return config
}
