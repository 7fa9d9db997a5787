package model

import "errors"

var qwen35TextFamily = family{
	modelType: "qwen3_5_text",
	class:     "Qwen3_5ForCausalLM",
	defaults:  func() familyConfig { return qwen35Defaults() },
}

var qwen35Family = family{
	modelType: "qwen3_5",
	class:     "Qwen3_5ForConditionalGeneration",
	defaults:  func() familyConfig { return &qwen35VisionConfig{Text: qwen35Defaults()} },
}

// qwen35Config is the text model of the dense Qwen3.5. For text, the three axes of its RoPE are one.
type qwen35Config struct{ qwenHybridConfig }

func qwen35Defaults() *qwen35Config {
	config := &qwen35Config{qwenHybridDefaults()}
	config.KVHeads = 4
	return config
}

func (c *qwen35Config) build() (*Config, error) { return c.buildText(denseMLP) }

// qwen35TextPrefix is where a checkpoint with a vision tower has its text model.
const qwen35TextPrefix = "model.language_model."

// buildText is buildHybrid for Qwen3.5, whose text model transformers also reads out of a whole checkpoint's files.
func (c *qwenHybridConfig) buildText(mlpOf func(i int, dense GatedMLP) (Sublayer, error)) (*Config, error) {
	config, err := c.buildHybrid(mlpOf)
	if err != nil {
		return nil, err
	}
	config.FileNames.Carried = append(config.FileNames.Carried, "model.visual.")
	if c.prefix != qwen35TextPrefix {
		config.FileNames.Renames = []Rename{{InFiles: qwen35TextPrefix, Declared: c.prefix}}
	}
	return config, nil
}

// qwen35VisionConfig is Qwen3.5 as it is published: a text model, and a vision tower that is only carried along.
type qwen35VisionConfig struct {
	Text interface {
		familyConfig
		nestInVisionModel(tiedEmbeddings bool)
	} `json:"text_config"`
	TiedEmbeddings bool `json:"tie_word_embeddings"`
}

func (c *qwen35VisionConfig) build() (*Config, error) {
	if c.Text == nil {
		return nil, errors.New("text_config is null")
	}
	c.Text.nestInVisionModel(c.TiedEmbeddings)
	return c.Text.build()
}

func (c *qwenHybridConfig) nestInVisionModel(tiedEmbeddings bool) {
	c.prefix = qwen35TextPrefix
	// Which of the two settings transformers reads depends on the class that loads the model.
	// If the files have an output layer of their own, that is used either way.
	c.TiedEmbeddings = c.TiedEmbeddings || tiedEmbeddings
}
