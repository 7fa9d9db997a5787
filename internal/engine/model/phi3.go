package model

var phi3Family = family{
	modelType: "phi3",
	class:     "Phi3ForCausalLM",
	defaults: func() familyConfig {
		config := &phi3Config{decoderConfig: decoderDefaults()}
		config.MaxPositions = 4096
		config.OriginalPositions = 4096
		config.NormEps = 1e-5
		config.PadID = 32000
		config.hasPartialRope = true
		return config
	},
}

// phi3Config covers Phi-3, Phi-3.5 and Phi-4: the plain decoder with one matrix for the queries, keys and values,
// and one for the MLP's gate and up projections.
type phi3Config struct {
	decoderConfig
	SlidingWindow *int `json:"sliding_window"`
}

func (c *phi3Config) build() (*Config, error) {
	window, err := newWindow(c.SlidingWindow)
	if err != nil {
		return nil, err
	}
	for _, scaling := range []*ropeScaling{c.Scaling, c.Parameters} {
		if scaling != nil && (scaling.kind() == "su" || scaling.kind() == "yarn") { // Phi-3's first names for LongRoPE
			scaling.Type = "longrope"
		}
	}
	return c.buildDecoder(func(_ int, layer DecoderLayer) (Layer, error) {
		layer.Attention.FusedQKV = "self_attn.qkv_proj"
		layer.Attention.Window = window
		layer.MLP.FusedGateUp = "mlp.gate_up_proj"
		return layer, nil
	})
}
