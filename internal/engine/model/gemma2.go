package model

import (
	"cmp"
	"errors"
	"math"
)

var gemma2Family = family{
	modelType: "gemma2",
	class:     "Gemma2ForCausalLM",
	defaults: func() familyConfig {
		config := gemma2Defaults()
		config.VocabSize = 256000
		config.MaxPositions = 8192
		config.AttentionCap = new(50.0)
		config.LogitCap = new(30.0)
		return &config
	},
}

// gemmaConfig holds the keys that all Gemmas have. Their layers have a norm before and after each sublayer, and GeGLU.
// Their embeddings are multiplied by the root of their size.
type gemmaConfig struct {
	decoderConfig
	slidingConfig
	HiddenActivation string   `json:"hidden_activation"` // Gemma does not read hidden_act
	AttentionBias    bool     `json:"attention_bias"`
	LogitCap         *float64 `json:"final_logit_softcapping"`
}

func gemmaDefaults() gemmaConfig {
	config := gemmaConfig{decoderConfig: decoderDefaults(), HiddenActivation: "gelu_pytorch_tanh"}
	config.HiddenSize = 2304
	config.IntermediateSize = 9216
	config.Layers = 26
	config.Heads = 8
	config.KVHeads = 4
	config.HeadDim = 256
	config.MaxPositions = 131072
	config.SlidingWindow = new(4096)
	config.TiedEmbeddings = true
	config.PadID = 0
	config.geluMLP = true
	return config
}

// buildGemma is buildDecoder with Gemma's embedding and logits.
func (c *gemmaConfig) buildGemma(customize func(i int, layer DecoderLayer) (Layer, error)) (*Config, error) {
	if err := cmp.Or(
		checkGELU("hidden_activation", c.HiddenActivation),
		checkPositive("final_logit_softcapping", c.LogitCap),
	); err != nil {
		return nil, err
	}
	config, err := c.buildDecoder(func(i int, layer DecoderLayer) (Layer, error) {
		layer.Attention.setBiases(c.AttentionBias)
		return customize(i, layer)
	})
	if err != nil {
		return nil, err
	}
	config.Embedding.Scale = math.Sqrt(float64(c.HiddenSize))
	config.Logits.Cap = *cmp.Or(c.LogitCap, new(0.0))
	return config, nil
}

// withFourNorms returns the layer with Gemma's norms.
func (c *gemmaConfig) withFourNorms(layer DecoderLayer) Block {
	block := layer.Block()
	block.MixerOutputNorm = c.norm("post_attention_layernorm")
	block.MLPNorm = c.preNorm("pre_feedforward_layernorm")
	block.MLPOutputNorm = c.norm("post_feedforward_layernorm")
	return block
}

// gemma2Config has a sliding window in every other layer, and soft caps on attention's scores and on the logits.
type gemma2Config struct {
	gemmaConfig
	QueryScalar   float64  `json:"query_pre_attn_scalar"` // the scores are divided by its root
	AttentionCap  *float64 `json:"attn_logit_softcapping"`
	Bidirectional bool     `json:"use_bidirectional_attention"`
}

func gemma2Defaults() gemma2Config {
	config := gemma2Config{gemmaConfig: gemmaDefaults(), QueryScalar: 256}
	config.zeroCenteredNorms = true
	return config
}

var errBidirectional = errors.New("use_bidirectional_attention is not supported; the model must be causal")

func (c *gemma2Config) check() error {
	if c.Bidirectional {
		return errBidirectional
	}
	return cmp.Or(
		checkPositive("query_pre_attn_scalar", &c.QueryScalar),
		checkPositive("attn_logit_softcapping", c.AttentionCap),
	)
}

func (c *gemma2Config) build() (*Config, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	return c.buildGemma(func(i int, layer DecoderLayer) (_ Layer, err error) {
		const period = 2
		layer.Attention.Scale = 1 / math.Sqrt(c.QueryScalar)
		layer.Attention.Cap = *cmp.Or(c.AttentionCap, new(0.0))
		_, layer.Attention.Window, err = c.attentionOf(i, c.Layers, period)
		return c.withFourNorms(layer), err
	})
}
