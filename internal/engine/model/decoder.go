package model

// This file has Llama's pre-norm decoder. The other families are written as changes to it.

import (
	"encoding/json"
	"errors"
	"fmt"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// A DecoderLayer is Llama's layer: a [Block] whose modules have known types, so a family can change their settings.
// A family that replaces a whole module calls Block first.
type DecoderLayer struct {
	AttentionNorm RMSNorm
	Attention     Attention
	MLPNorm       RMSNorm
	MLP           GatedMLP
}

// Block returns the same layer in its general form.
func (l DecoderLayer) Block() Block {
	return Block{MixerNorm: l.AttentionNorm, Mixer: l.Attention, MLPNorm: l.MLPNorm, MLP: l.MLP}
}

// Weights implements [Layer].
func (l DecoderLayer) Weights() []Weight { return l.Block().Weights() }

// Inputs implements [Layer].
func (l DecoderLayer) Inputs() []TokenInput { return l.Block().Inputs() }

// Heads implements [Layer].
func (l DecoderLayer) Heads() nn.Heads { return l.Block().Heads() }

// EmptyCache implements [Layer].
func (l DecoderLayer) EmptyCache(ops nn.Ops, pages int) g.Named {
	return l.Block().EmptyCache(ops, pages)
}

// ActivationBytes implements [Layer].
func (l DecoderLayer) ActivationBytes(matmulType g.DType) int {
	return l.Block().ActivationBytes(matmulType)
}

// Forward implements [Layer].
func (l DecoderLayer) Forward(s Scope, x *g.Node) *g.Node { return l.Block().Forward(s, x) }

// decoderConfig holds the keys of config.json that all Llama-like families have, as transformers 4 and 5 write them.
type decoderConfig struct {
	VocabSize        int       `json:"vocab_size"`
	HiddenSize       int       `json:"hidden_size"`
	IntermediateSize int       `json:"intermediate_size"`
	Layers           int       `json:"num_hidden_layers"`
	Heads            int       `json:"num_attention_heads"`
	KVHeads          int       `json:"num_key_value_heads"` // 0 means Heads
	HeadDim          int       `json:"head_dim"`            // 0 means HiddenSize / Heads
	MaxPositions     int       `json:"max_position_embeddings"`
	NormEps          float64   `json:"rms_norm_eps"`
	Activation       string    `json:"hidden_act"`
	TiedEmbeddings   bool      `json:"tie_word_embeddings"`
	PadID            paddingID `json:"pad_token_id"`
	ropeConfig
	// PerLayer has the settings of single layers, by their numbers.
	PerLayer map[string]map[string]json.RawMessage `json:"per_layer_config"`

	readsPerLayer     bool             // the family applies PerLayer, which is otherwise refused
	prefix            string           // the start of the names of all weights but the head's
	ropesByType       map[string]*Rope // so that layers share their RoPEs; see newRopeOfLayerType
	ropePerLayerType  bool             // the family gives each layer its RoPE, from newRopeOfLayerType
	geluMLP           bool             // the MLP is GeGLU, and the family checks its own key for that
	zeroCenteredNorms bool             // see RMSNorm.ZeroCentered
}

func decoderDefaults() decoderConfig {
	return decoderConfig{
		NormEps:     1e-6,
		Activation:  "silu",
		PadID:       noPadding,
		prefix:      "model.",
		ropesByType: map[string]*Rope{},
	}
}

// buildDecoder assembles the model.
// For each layer it passes a Llama layer without biases to customize, which returns the family's own layer.
func (c *decoderConfig) buildDecoder(customize func(i int, layer DecoderLayer) (Layer, error)) (*Config, error) {
	if err := c.complete(); err != nil {
		return nil, err
	}
	var rope *Rope
	if !c.ropePerLayerType {
		var err error
		if rope, err = c.newRope(c.HeadDim); err != nil {
			return nil, err
		}
	}
	config := &Config{
		VocabSize:    c.VocabSize,
		HiddenSize:   c.HiddenSize,
		MaxPositions: c.MaxPositions,
		Embedding: Embedding{
			Name:      c.prefix + "embed_tokens",
			VocabSize: c.VocabSize,
			Size:      c.HiddenSize,
			PadID:     int(c.PadID),
		},
		LayerList: c.prefix + "layers",
		FinalNorm: c.preNorm(c.prefix + "norm"),
		Heads:     map[string]Head{LanguageHead: {Name: LanguageHead, Outputs: c.VocabSize, Tied: c.TiedEmbeddings}},
	}
	for i := range c.Layers {
		layer, err := customize(i, c.plainLayer(rope))
		if err != nil {
			return nil, err
		}
		config.Layers = append(config.Layers, layer)
	}
	return config, nil
}

// norm returns a norm of the hidden state. Its output is float32, and so can be added to the residual stream.
func (c *decoderConfig) norm(name string) RMSNorm {
	return RMSNorm{Name: name, Size: c.HiddenSize, Eps: c.NormEps, ZeroCentered: c.zeroCenteredNorms}
}

// headNorm returns a norm of each head of the queries or the keys.
func (c *decoderConfig) headNorm(name string) *RMSNorm {
	norm := c.norm(name)
	norm.Size = c.HeadDim
	return &norm
}

// preNorm returns a norm of the hidden state whose output only linear layers or a head may read.
func (c *decoderConfig) preNorm(name string) RMSNorm {
	norm := c.norm(name)
	norm.Rounded = true
	return norm
}

func (c *decoderConfig) plainLayer(rope *Rope) DecoderLayer {
	hidden := c.HiddenSize
	return DecoderLayer{
		AttentionNorm: c.preNorm("input_layernorm"),
		Attention: Attention{
			Q:       Linear{Name: "self_attn.q_proj", In: hidden, Out: c.Heads * c.HeadDim},
			K:       Linear{Name: "self_attn.k_proj", In: hidden, Out: c.KVHeads * c.HeadDim},
			V:       Linear{Name: "self_attn.v_proj", In: hidden, Out: c.KVHeads * c.HeadDim},
			O:       Linear{Name: "self_attn.o_proj", In: c.Heads * c.HeadDim, Out: hidden},
			HeadDim: c.HeadDim,
			Rope:    rope,
		},
		MLPNorm: c.preNorm("post_attention_layernorm"),
		MLP: GatedMLP{
			Gate: Linear{Name: "mlp.gate_proj", In: hidden, Out: c.IntermediateSize},
			Up:   Linear{Name: "mlp.up_proj", In: hidden, Out: c.IntermediateSize},
			Down: Linear{Name: "mlp.down_proj", In: c.IntermediateSize, Out: hidden},
			GELU: c.geluMLP,
		},
	}
}

// complete fills in the default KVHeads and HeadDim, and refuses settings that the decoder does not support.
func (c *decoderConfig) complete() error {
	if !c.geluMLP && c.Activation != "silu" && c.Activation != "swish" {
		return fmt.Errorf("hidden_act %q is not supported; only silu is", c.Activation)
	}
	if c.NormEps < 0 {
		return fmt.Errorf("rms_norm_eps is %g", c.NormEps)
	}
	if len(c.PerLayer) > 0 && !c.readsPerLayer {
		return errors.New("per_layer_config is not supported for this model_type")
	}
	if c.KVHeads == 0 {
		c.KVHeads = c.Heads
	}
	if c.HeadDim == 0 && c.Heads > 0 {
		c.HeadDim = c.HiddenSize / c.Heads
	}
	err := checkSizes([]configSize{
		{"vocab_size", c.VocabSize, maxSize},
		{"hidden_size", c.HiddenSize, maxSize},
		{"intermediate_size", c.IntermediateSize, maxSize},
		{"num_hidden_layers", c.Layers, maxLayers},
		{"num_attention_heads", c.Heads, maxSize},
		{"num_key_value_heads", c.KVHeads, maxSize},
		{"head_dim", c.HeadDim, maxHeadDim},
		{"max_position_embeddings", c.MaxPositions, maxSize},
	})
	if err != nil {
		return err
	}
	if c.Heads%c.KVHeads != 0 || c.HeadDim%2 != 0 {
		return fmt.Errorf("%d heads of size %d over %d key heads are not supported", c.Heads, c.HeadDim, c.KVHeads)
	}
	return nil
}
