package model

import (
	"fmt"

	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// linearAttention is the type of a layer with a [GatedDeltaNet].
const linearAttention layerType = "linear_attention"

// qwenHybridConfig has what Qwen3-Next and Qwen3.5 share. Most layers have a gated delta net. The others have Qwen3's
// attention, with a gate on its output, and RoPE on a part of each head.
type qwenHybridConfig struct {
	decoderConfig
	AttentionBias bool        `json:"attention_bias"`
	LayerTypes    []layerType `json:"layer_types"`
	Interval      int         `json:"full_attention_interval"` // without LayerTypes, every so-many-th layer has attention
	ConvWidth     int         `json:"linear_conv_kernel_dim"`
	KeyHeads      int         `json:"linear_num_key_heads"`
	ValueHeads    int         `json:"linear_num_value_heads"`
	KeySize       int         `json:"linear_key_head_dim"`
	ValueSize     int         `json:"linear_value_head_dim"`
	// transformers ignores these two, and other programs do not.
	GatesAttention bool   `json:"attn_output_gate"`
	OutputGate     string `json:"output_gate_type"`

	interleaved bool // the delta net has [interleavedProjections]
}

func qwenHybridDefaults() qwenHybridConfig {
	config := qwenHybridConfig{
		decoderConfig:  decoderDefaults(),
		Interval:       4,
		ConvWidth:      4,
		KeyHeads:       16,
		ValueHeads:     32,
		KeySize:        128,
		ValueSize:      128,
		GatesAttention: true,
		OutputGate:     "silu",
	}
	config.MaxPositions = 32768
	config.KVHeads = 2
	config.HeadDim = 256
	config.PartialRotary = 0.25
	config.hasPartialRope = true
	config.zeroCenteredNorms = true
	return config
}

func denseMLP(_ int, dense GatedMLP) (Sublayer, error) { return dense, nil }

// buildHybrid assembles the model. MLPOf returns the MLP of layer i, given a dense one.
func (c *qwenHybridConfig) buildHybrid(mlpOf func(i int, dense GatedMLP) (Sublayer, error)) (*Config, error) {
	deltaNet, err := c.deltaNet()
	if err != nil {
		return nil, err
	}
	config, err := c.buildDecoder(func(i int, layer DecoderLayer) (Layer, error) {
		layer.Attention.Gated = true
		layer.Attention.Q.Out *= 2
		layer.Attention.QNorm = c.headNorm("self_attn.q_norm")
		layer.Attention.KNorm = c.headNorm("self_attn.k_norm")
		layer.Attention.setBiases(c.AttentionBias)
		block := layer.Block()
		typ, err := c.typeOf(i)
		if err != nil {
			return nil, err
		}
		if typ == linearAttention {
			block.Mixer = deltaNet
		}
		block.MLP, err = mlpOf(i, layer.MLP)
		return block, err
	})
	if err != nil {
		return nil, err
	}
	config.FileNames.Carried = []string{"mtp."} // a layer that predicts further tokens, for speculative decoding
	return config, nil
}

func (c *qwenHybridConfig) typeOf(i int) (layerType, error) {
	switch {
	case c.LayerTypes != nil:
		return listedType(c.LayerTypes, i, c.Layers, linearAttention)
	case c.Interval < 1:
		return "", fmt.Errorf("full_attention_interval is %d", c.Interval)
	case (i+1)%c.Interval == 0:
		return fullAttention, nil
	default:
		return linearAttention, nil
	}
}

func (c *qwenHybridConfig) deltaNet() (GatedDeltaNet, error) {
	const prefix = "linear_attn."
	heads := nn.DeltaHeads{Keys: c.KeyHeads, Values: c.ValueHeads, KeySize: c.KeySize, ValueSize: c.ValueSize}
	outputs := heads.Values * heads.ValueSize
	input := func(name string, size int) Linear { return Linear{Name: prefix + name, In: c.HiddenSize, Out: size} }
	net := GatedDeltaNet{
		Shape: heads,
		In: separateProjections{
			QKV:      input("in_proj_qkv", heads.Channels()),
			Gate:     input("in_proj_z", outputs),
			Strength: input("in_proj_b", heads.Values),
			Decay:    input("in_proj_a", heads.Values),
		},
		Conv:      Convolution{Name: prefix + "conv1d", Channels: heads.Channels(), Width: c.ConvWidth, SiLU: true},
		LogRate:   prefix + "A_log",
		DecayBias: prefix + "dt_bias",
		Norm:      RMSNorm{Name: prefix + "norm", Size: heads.ValueSize, Eps: c.NormEps, Rounded: true},
		Out:       Linear{Name: prefix + "out_proj", In: outputs, Out: c.HiddenSize},
	}
	if c.interleaved {
		net.In = interleavedProjections{
			Wide:   input("in_proj_qkvz", heads.Channels()+outputs),
			Narrow: input("in_proj_ba", 2*heads.Values),
		}
	}

	const largest = 1 << 10
	switch {
	case min(c.KeyHeads, c.ValueHeads) < 1 || c.ValueHeads > largest || c.ValueHeads%c.KeyHeads != 0:
		return net, fmt.Errorf("linear_num_value_heads of %d over linear_num_key_heads of %d is not supported",
			c.ValueHeads, c.KeyHeads)
	case min(c.KeySize, c.ValueSize) < 1 || max(c.KeySize, c.ValueSize) > largest:
		return net, fmt.Errorf("linear_key_head_dim or linear_value_head_dim is not between 1 and %d", largest)
	case !c.GatesAttention:
		return net, fmt.Errorf("attn_output_gate of %t is not supported", c.GatesAttention)
	case c.OutputGate != "silu" && c.OutputGate != "swish":
		return net, fmt.Errorf("output_gate_type %q is not supported; only silu is", c.OutputGate)
	}
	return net, net.Conv.checkWidth("linear_conv_kernel_dim")
}
