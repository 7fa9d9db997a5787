// Package shapes has the models and the workloads by which the GPU path is judged, and the least that they can cost.
package shapes

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/model"
)

// A Model is the part of config.json that decides what a model costs.
type Model struct {
	Name         string `json:"-"`
	Family       string `json:"model_type"`
	Hidden       int    `json:"hidden_size"`
	Intermediate int    `json:"intermediate_size"`
	Layers       int    `json:"num_hidden_layers"`
	Heads        int    `json:"num_attention_heads"`
	KVHeads      int    `json:"num_key_value_heads"`
	HeadDim      int    `json:"head_dim"`
	Vocab        int    `json:"vocab_size"`
	Tied         bool   `json:"tie_word_embeddings"`

	// More is a JSON object with the keys that only some families have, or is empty.
	More string `json:"more,omitempty"`
}

// Published models. Those without a family in their name are Qwen2.5.
var (
	Qwen05B = Model{
		Name: "0.5B", Family: "qwen2", Hidden: 896, Intermediate: 4864, Layers: 24,
		Heads: 14, KVHeads: 2, HeadDim: 64, Vocab: 151936, Tied: true,
	}
	Qwen15B = Model{
		Name: "1.5B", Family: "qwen2", Hidden: 1536, Intermediate: 8960, Layers: 28,
		Heads: 12, KVHeads: 2, HeadDim: 128, Vocab: 151936, Tied: true,
	}
	Qwen7B = Model{
		Name: "7B", Family: "qwen2", Hidden: 3584, Intermediate: 18944, Layers: 28,
		Heads: 28, KVHeads: 4, HeadDim: 128, Vocab: 152064,
	}
	Qwen32B = Model{
		Name: "32B", Family: "qwen2", Hidden: 5120, Intermediate: 27648, Layers: 64,
		Heads: 40, KVHeads: 8, HeadDim: 128, Vocab: 152064,
	}
	Qwen3Small = Model{
		Name: "Qwen3-0.6B", Family: "qwen3", Hidden: 1024, Intermediate: 3072, Layers: 28,
		Heads: 16, KVHeads: 8, HeadDim: 128, Vocab: 151936, Tied: true,
	}
	Qwen3Experts = Model{
		Name: "Qwen3-30B-A3B", Family: "qwen3_moe", Hidden: 2048, Intermediate: 6144, Layers: 48,
		Heads: 32, KVHeads: 4, HeadDim: 128, Vocab: 151936,
		More: `{"num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768, "norm_topk_prob": true}`,
	}
	Qwen35 = Model{
		Name: "Qwen3.5-4B", Family: "qwen3_5_text", Hidden: 2560, Intermediate: 9216, Layers: 32,
		Heads: 16, KVHeads: 4, HeadDim: 256, Vocab: 248320, Tied: true,
		More: `{"linear_num_key_heads": 16, "linear_num_value_heads": 32, "linear_key_head_dim": 128,
			"linear_value_head_dim": 128, "linear_conv_kernel_dim": 4, "full_attention_interval": 4}`,
	}
	Gemma3 = Model{
		Name: "Gemma-3-4B", Family: "gemma3_text", Hidden: 2560, Intermediate: 10240, Layers: 34,
		Heads: 8, KVHeads: 4, HeadDim: 256, Vocab: 262208, Tied: true,
		More: `{"sliding_window": 1024, "rope_scaling": {"rope_type": "linear", "factor": 8}}`,
	}

	Models = []Model{Qwen05B, Qwen15B, Qwen7B, Qwen32B, Qwen3Small, Qwen3Experts, Qwen35, Gemma3}
)

// Named returns one of the Models.
func Named(name string) (Model, error) {
	var names []string
	for _, m := range Models {
		if m.Name == name {
			return m, nil
		}
		names = append(names, m.Name)
	}
	return Model{}, fmt.Errorf("there is no model %q; there are %s", name, strings.Join(names, ", "))
}

// JSON returns the text of config.json.
func (m Model) JSON() []byte {
	more := m.More
	m.More = ""
	text, _ := json.Marshal(m) // numbers and strings always encode
	if more == "" {
		return text
	}
	return []byte(strings.TrimSuffix(string(text), "}") + "," + strings.TrimPrefix(more, "{"))
}

// Config returns the architecture. It panics if the fields describe none, as they are written in the source.
func (m Model) Config() *model.Config {
	config, err := model.ParseConfig(m.JSON())
	if err != nil {
		panic(fmt.Sprintf("the shapes of %s: %v", m.Name, err))
	}
	return config
}
