package model

import (
	"cmp"
	"errors"
	"math"
)

var gemma3TextFamily = family{
	modelType: "gemma3_text",
	class:     "Gemma3ForCausalLM",
	defaults:  func() familyConfig { return new(gemma3Defaults()) },
}

var gemma3Family = family{
	modelType: "gemma3",
	class:     "Gemma3ForConditionalGeneration",
	defaults: func() familyConfig {
		return &gemma3VisionConfig{Text: gemma3Defaults(), TiedEmbeddings: true}
	},
}

// gemma3Config is Gemma 2 with norms on the queries and keys in place of the cap on their products.
// Five layers in six have a sliding window, and a RoPE of their own.
type gemma3Config struct {
	gemma2Config
	Period       int     `json:"sliding_window_pattern"`
	SlidingTheta float64 `json:"rope_local_base_freq"`
}

func gemma3Defaults() gemma3Config {
	config := gemma3Config{gemma2Config: gemma2Defaults(), Period: 6, SlidingTheta: 1e4}
	config.VocabSize = 262208
	config.ropePerLayerType = true
	return config
}

func (c *gemma3Config) build() (*Config, error) {
	if c.AttentionCap != nil {
		return nil, errors.New("attn_logit_softcapping is not supported for Gemma 3, whose code does not apply it")
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	thetas := map[layerType]float64{fullAttention: *cmp.Or(c.Theta, new(1e6)), slidingAttention: c.SlidingTheta}
	return c.buildGemma(func(i int, layer DecoderLayer) (Layer, error) {
		typ, window, err := c.attentionOf(i, c.Layers, c.Period)
		if err != nil {
			return nil, err
		}
		layer.Attention.Window = window
		layer.Attention.Scale = 1 / math.Sqrt(c.QueryScalar)
		layer.Attention.QNorm = c.headNorm("self_attn.q_norm")
		layer.Attention.KNorm = c.headNorm("self_attn.k_norm")
		layer.Attention.Rope, err = c.newRopeOfLayerType(typ, thetas[typ], c.HeadDim)
		return c.withFourNorms(layer), err
	})
}

// textUnderTowers is the prefix of the text model's weights in a Gemma that also reads pictures.
const textUnderTowers = "model.language_model."

// gemma3VisionConfig is Gemma 3 with a vision tower, as in the sizes from 4B on.
type gemma3VisionConfig struct {
	Text           gemma3Config `json:"text_config"`
	TiedEmbeddings bool         `json:"tie_word_embeddings"`
}

func (c *gemma3VisionConfig) build() (*Config, error) {
	if c.Text.LogitCap != nil {
		return nil, errors.New("final_logit_softcapping is not supported for gemma3, whose code does not apply it")
	}
	c.Text.prefix = textUnderTowers
	c.Text.TiedEmbeddings = c.TiedEmbeddings
	config, err := c.Text.build()
	if err != nil {
		return nil, err
	}
	config.FileNames = FileNames{
		Renames: []Rename{
			{InFiles: "language_model.model.", Declared: textUnderTowers},
			{InFiles: "language_model.lm_head.", Declared: "lm_head."},
		},
		Carried: []string{"vision_tower.", "multi_modal_projector.", "model.vision_tower.", "model.multi_modal_projector."},
	}
	return config, nil
}
