package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
)

var gpt2Family = family{
	modelType: "gpt2",
	class:     "GPT2LMHeadModel",
	defaults: func() familyConfig {
		return &gpt2Config{
			VocabSize:      50257,
			MaxPositions:   1024,
			HiddenSize:     768,
			Layers:         12,
			Heads:          12,
			Activation:     "gelu_new",
			NormEps:        1e-5,
			ScaleByHead:    true,
			TiedEmbeddings: true,
		}
	},
}

// gpt2Config has learned positions, LayerNorm, biases everywhere, and an MLP without a gate.
// Its files hold the matrices transposed, and those of the queries, keys and values as one.
type gpt2Config struct {
	VocabSize        int     `json:"vocab_size"`
	MaxPositions     int     `json:"n_positions"`
	HiddenSize       int     `json:"n_embd"`
	Layers           int     `json:"n_layer"`
	Heads            int     `json:"n_head"`
	IntermediateSize int     `json:"n_inner"` // 0 means 4 * HiddenSize
	Activation       string  `json:"activation_function"`
	NormEps          float64 `json:"layer_norm_epsilon"`
	ScaleByHead      bool    `json:"scale_attn_weights"`
	ScaleByLayer     bool    `json:"scale_attn_by_inverse_layer_idx"`
	CrossAttention   bool    `json:"add_cross_attention"`
	TiedEmbeddings   bool    `json:"tie_word_embeddings"`

	// transformers also takes Llama's names for four sizes, and prefers them.
	LlamaMaxPositions int `json:"max_position_embeddings"`
	LlamaHiddenSize   int `json:"hidden_size"`
	LlamaLayers       int `json:"num_hidden_layers"`
	LlamaHeads        int `json:"num_attention_heads"`
}

func (c *gpt2Config) check() error {
	err := checkSizes([]configSize{
		{"vocab_size", c.VocabSize, maxSize},
		{"n_positions", c.MaxPositions, maxSize},
		{"n_embd", c.HiddenSize, maxSize},
		{"n_layer", c.Layers, maxLayers},
		{"n_head", c.Heads, maxSize},
		{"n_inner", c.IntermediateSize, maxSize},
	})
	switch {
	case err != nil:
		return err
	case c.HiddenSize%c.Heads != 0 || c.HiddenSize/c.Heads > maxHeadDim:
		return fmt.Errorf("%d heads in an n_embd of %d are not supported", c.Heads, c.HiddenSize)
	case c.NormEps < 0:
		return fmt.Errorf("layer_norm_epsilon is %g", c.NormEps)
	case c.CrossAttention:
		return errors.New("add_cross_attention is not supported")
	}
	return checkGELU("activation_function", c.Activation)
}

func (c *gpt2Config) build() (*Config, error) {
	c.MaxPositions = cmp.Or(c.LlamaMaxPositions, c.MaxPositions)
	c.HiddenSize = cmp.Or(c.LlamaHiddenSize, c.HiddenSize)
	c.Layers = cmp.Or(c.LlamaLayers, c.Layers)
	c.Heads = cmp.Or(c.LlamaHeads, c.Heads)
	c.IntermediateSize = cmp.Or(c.IntermediateSize, 4*c.HiddenSize)
	if err := c.check(); err != nil {
		return nil, err
	}
	positions := Embedding{Name: "transformer.wpe", VocabSize: c.MaxPositions, Size: c.HiddenSize, PadID: noPadding}
	config := &Config{
		VocabSize:    c.VocabSize,
		HiddenSize:   c.HiddenSize,
		MaxPositions: c.MaxPositions,
		Embedding: Embedding{
			Name:      "transformer.wte",
			VocabSize: c.VocabSize,
			Size:      c.HiddenSize,
			PadID:     noPadding,
			Then:      learnedPositions{Table: positions},
		},
		LayerList: "transformer.h",
		FinalNorm: c.norm("transformer.ln_f"),
		Heads:     map[string]Head{LanguageHead: {Name: LanguageHead, Outputs: c.VocabSize, Tied: c.TiedEmbeddings}},
		FileNames: FileNames{Derived: []string{".attn.bias", ".attn.masked_bias"}}, // the causal mask
	}
	for _, module := range []string{"wte.", "wpe.", "h.", "ln_f."} { // OpenAI's files lack the prefix
		config.FileNames.Renames = append(config.FileNames.Renames, Rename{module, "transformer." + module})
	}
	for i := range c.Layers {
		config.Layers = append(config.Layers, c.newLayer(i))
	}
	return config, nil
}

func (c *gpt2Config) norm(name string) LayerNorm {
	return LayerNorm{Name: name, Size: c.HiddenSize, Eps: c.NormEps}
}

func (c *gpt2Config) newLayer(i int) Block {
	hidden := c.HiddenSize
	linear := func(name string, in, out int) Linear {
		return Linear{Name: name, In: in, Out: out, Bias: true, Format: Transposed{}}
	}
	third := linear("", hidden, hidden)
	attention := Attention{
		Q:        third,
		K:        third,
		V:        third,
		FusedQKV: "attn.c_attn",
		O:        linear("attn.c_proj", hidden, hidden),
		HeadDim:  hidden / c.Heads,
		Scale:    1,
	}
	if c.ScaleByHead {
		attention.Scale /= math.Sqrt(float64(attention.HeadDim))
	}
	if c.ScaleByLayer {
		attention.Scale /= float64(i + 1)
	}
	return Block{
		MixerNorm: c.norm("ln_1"),
		Mixer:     attention,
		MLPNorm:   c.norm("ln_2"),
		MLP: UngatedMLP{
			Up:   linear("mlp.c_fc", hidden, c.IntermediateSize),
			Down: linear("mlp.c_proj", c.IntermediateSize, hidden),
		},
	}
}

// positionsInput names each token's position in its text.
const positionsInput = "positions"

// learnedPositions is the [EmbeddingStage] that adds a trained vector for each position.
type learnedPositions struct{ Table Embedding }

func (p learnedPositions) Weights() []Weight    { return p.Table.Weights() }
func (p learnedPositions) Inputs() []TokenInput { return []TokenInput{p} }
func (learnedPositions) NeedsIDs() bool         { return false }

func (p learnedPositions) Forward(s Scope, _, vectors *g.Node) *g.Node {
	return g.Add(vectors, p.Table.Forward(s, s.Input(positionsInput)))
}

// upload implements [TokenInput].
func (p learnedPositions) upload(m *Model, tokens *Tokens, in Input) {
	positions := make([]int32, in.Size)
	for i, position := range tokens.positions {
		positions[i] = int32(min(position, p.Table.VocabSize-1)) // a kernel must never read past the table
	}
	in.Values[positionsInput] = m.Device.Ints(positions)
}
