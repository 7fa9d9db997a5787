package model

import (
	"cmp"
	"fmt"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

var lfm2Family = family{
	modelType: "lfm2",
	class:     "Lfm2ForCausalLM",
	defaults: func() familyConfig {
		config := &lfm2Config{
			decoderConfig: decoderDefaults(),
			Eps:           1e-5,
			ConvWidth:     3,
			AdjustsWidth:  true,
			Multiplier:    new(1.0),
			MultipleOf:    256,
		}
		config.MaxPositions = 128000
		config.IntermediateSize = 12288
		config.KVHeads = 8
		config.TiedEmbeddings = true
		config.PadID = 0
		config.Theta = new(1e6)
		return config
	},
}

// convLayer is the type of a layer with a [GatedConvolution].
const convLayer layerType = "conv"

// lfm2Config is Liquid's LFM2. Most layers have a gated short convolution, and the others have Qwen3's attention.
type lfm2Config struct {
	decoderConfig
	Eps             float64     `json:"norm_eps"`
	Tied            *bool       `json:"tie_embedding"` // it overrides tie_word_embeddings
	ConvWidth       int         `json:"conv_L_cache"`
	ConvBias        bool        `json:"conv_bias"`
	LayerTypes      []layerType `json:"layer_types"`
	AttentionLayers []int       `json:"full_attn_idxs"` // read without LayerTypes; if it is absent too, that is all layers

	// These give the width of the MLP.
	NominalWidth int      `json:"block_ff_dim"` // it overrides intermediate_size
	AdjustsWidth bool     `json:"block_auto_adjust_ff_dim"`
	Multiplier   *float64 `json:"block_ffn_dim_multiplier"`
	MultipleOf   int      `json:"block_multiple_of"`
}

func (c *lfm2Config) build() (*Config, error) {
	c.NormEps = c.Eps
	c.TiedEmbeddings = *cmp.Or(c.Tied, &c.TiedEmbeddings)
	if err := c.adjustWidth(); err != nil {
		return nil, err
	}
	hidden := c.HiddenSize
	mixer := GatedConvolution{
		In:   Linear{Name: "conv.in_proj", In: hidden, Out: 3 * hidden, Bias: c.ConvBias},
		Conv: Convolution{Name: "conv.conv", Channels: hidden, Width: c.ConvWidth, Bias: c.ConvBias},
		Out:  Linear{Name: "conv.out_proj", In: hidden, Out: hidden, Bias: c.ConvBias},
	}
	if err := mixer.Conv.checkWidth("conv_L_cache"); err != nil {
		return nil, err
	}
	config, err := c.buildDecoder(func(i int, layer DecoderLayer) (Layer, error) {
		layer.AttentionNorm.Name = "operator_norm"
		layer.Attention.O.Name = "self_attn.out_proj"
		layer.Attention.QNorm = c.headNorm("self_attn.q_layernorm")
		layer.Attention.KNorm = c.headNorm("self_attn.k_layernorm")
		layer.MLPNorm.Name = "ffn_norm"
		layer.MLP.Gate.Name = "feed_forward.w1"
		layer.MLP.Up.Name = "feed_forward.w3"
		layer.MLP.Down.Name = "feed_forward.w2"
		block := layer.Block()
		typ, err := c.typeOf(i)
		if typ == convLayer {
			block.Mixer = mixer
		}
		return block, err
	})
	if err != nil {
		return nil, err
	}
	config.FinalNorm = c.preNorm("model.embedding_norm")
	return config, nil
}

func (c *lfm2Config) typeOf(i int) (layerType, error) {
	switch {
	case c.LayerTypes != nil:
		return listedType(c.LayerTypes, i, c.Layers, convLayer)
	case c.AttentionLayers == nil || slices.Contains(c.AttentionLayers, i):
		return fullAttention, nil
	default:
		return convLayer, nil
	}
}

// adjustWidth sets IntermediateSize to the width that the MLP really has.
func (c *lfm2Config) adjustWidth() error {
	c.IntermediateSize = cmp.Or(c.NominalWidth, c.IntermediateSize)
	if !c.AdjustsWidth {
		return nil
	}
	c.IntermediateSize = 2 * c.IntermediateSize / 3
	if c.Multiplier == nil {
		return nil
	}
	if c.MultipleOf < 1 {
		return fmt.Errorf("block_multiple_of is %d", c.MultipleOf)
	}
	width := int(*c.Multiplier * float64(c.IntermediateSize))
	c.IntermediateSize = (width + c.MultipleOf - 1) / c.MultipleOf * c.MultipleOf
	return nil
}

// GatedConvolution is LFM2's token mixer: Out(c * Conv(b * v)), where In gives b, c and v.
type GatedConvolution struct {
	withoutAttention
	In   Linear
	Conv Convolution
	Out  Linear
}

// Weights implements [Sublayer].
func (m GatedConvolution) Weights() []Weight {
	return slices.Concat(m.In.Weights(), m.Conv.Weights(), m.Out.Weights())
}

// Inputs implements [Sublayer].
func (GatedConvolution) Inputs() []TokenInput { return []TokenInput{linksInput{}} }

func (m GatedConvolution) stateDims() map[string][]int { return m.Conv.stateDims() }

// ActivationBytes is what one token saves for the backward pass: the residual stream, and the outputs of In.
func (m GatedConvolution) ActivationBytes(g.DType) int { return g.F32.Size() * (m.In.In + m.In.Out) }

// Forward implements [Sublayer].
func (m GatedConvolution) Forward(s Scope, x, residual *g.Node) *g.Node {
	projected := s.Ops.Project(x, m.In.bind(s))[0]
	part := func(i int) *g.Node { return g.Slice(projected, i*m.Conv.Channels, (i+1)*m.Conv.Channels) }
	convolved := m.Conv.Forward(s, g.Mul(part(0), part(2)))
	return m.Out.ForwardOnto(s, g.Mul(part(1), convolved), residual)
}
