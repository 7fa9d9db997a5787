package model

import (
	"cmp"
	"fmt"

	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

var gptOSSFamily = family{
	modelType:    "gpt_oss",
	class:        "GptOssForCausalLM",
	quantization: "mxfp4",
	defaults: func() familyConfig {
		config := &gptOSSConfig{decoderConfig: decoderDefaults(), AttentionBias: true, Sharpness: 1.702, Limit: 7}
		config.MaxPositions = 131072
		config.KVHeads = 8
		config.HeadDim = 64
		config.NormEps = 1e-5
		config.Theta = new(150000.0)
		config.SlidingWindow = new(128)
		config.Experts = 128
		config.Active = 4
		return config
	},
}

// gptOSSConfig has attention sinks, a sliding window in every other layer, and experts with biases and a clamped gate.
type gptOSSConfig struct {
	decoderConfig
	slidingConfig
	expertCounts
	AttentionBias bool    `json:"attention_bias"`
	Sharpness     float64 `json:"swiglu_alpha"`
	Limit         float64 `json:"swiglu_limit"`
}

func (c *gptOSSConfig) build() (*Config, error) {
	const fullAttentionPeriod = 2
	if c.Limit <= 0 {
		return nil, fmt.Errorf("swiglu_limit is %g", c.Limit)
	}
	if c.Scaling == nil && c.Parameters == nil {
		c.Parameters = &ropeScaling{Type: "yarn", Factor: 32, OriginalPositions: 4096, Truncate: new(false)}
	}
	return c.buildDecoder(func(i int, layer DecoderLayer) (Layer, error) {
		_, window, windowErr := c.attentionOf(i, c.Layers, fullAttentionPeriod)
		layer.Attention.Window = window
		layer.Attention.Sinks = "self_attn.sinks"
		layer.Attention.setBiases(c.AttentionBias)

		experts, expertsErr := c.newExperts(c.HiddenSize, c.IntermediateSize)
		experts.Router.Name = "mlp.router"
		experts.Router.Bias = true
		experts.Gate = nn.ExpertGate{Sharpness: c.Sharpness, UpOffset: 1, Limit: c.Limit, Interleaved: true}
		for _, linear := range []*ExpertLinear{&experts.GateUp, &experts.Down} {
			linear.Bias = true
			linear.Format = transposedOrMXFP4{}
		}
		block := layer.Block()
		block.MLP = experts
		return block, cmp.Or(windowErr, expertsErr)
	})
}
