package model_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

// tensorDims gives the dimensions of tensors by name.
type tensorDims = map[string][]int

// A publishedHybrid has the settings and the tensors of a published model. A * in a name stands for each expert.
type publishedHybrid struct {
	config          string
	prefix          string // of the layers
	layers, experts int
	withAttention   []int
	outside, always tensorDims // the tensors outside the layers, and those in every layer
	attention       tensorDims
	recurrent       tensorDims
	textWeights     int // as transformers counts them
}

func everyFourth(layers int) (numbers []int) {
	for i := 3; i < layers; i += 4 {
		numbers = append(numbers, i)
	}
	return numbers
}

func merged(all ...tensorDims) tensorDims {
	dims := tensorDims{}
	for _, part := range all {
		maps.Copy(dims, part)
	}
	return dims
}

func qwenAttention(hidden, keys int) tensorDims {
	return tensorDims{
		"self_attn.q_proj.weight": {8192, hidden}, "self_attn.o_proj.weight": {hidden, 4096},
		"self_attn.k_proj.weight": {keys, hidden}, "self_attn.v_proj.weight": {keys, hidden},
		"self_attn.q_norm.weight": {256}, "self_attn.k_norm.weight": {256},
	}
}

func qwenDeltaNet(hidden int, projections map[string]int) tensorDims {
	dims := tensorDims{
		"linear_attn.A_log": {32}, "linear_attn.dt_bias": {32}, "linear_attn.conv1d.weight": {8192, 1, 4},
		"linear_attn.norm.weight": {128}, "linear_attn.out_proj.weight": {hidden, 4096},
	}
	for name, outputs := range projections {
		dims["linear_attn.in_proj_"+name+".weight"] = []int{outputs, hidden}
	}
	return dims
}

func qwenSharedExpert(experts int) tensorDims {
	return tensorDims{
		"input_layernorm.weight": {2048}, "post_attention_layernorm.weight": {2048},
		"mlp.gate.weight": {experts, 2048}, "mlp.shared_expert_gate.weight": {1, 2048},
		"mlp.shared_expert.gate_proj.weight": {512, 2048}, "mlp.shared_expert.up_proj.weight": {512, 2048},
		"mlp.shared_expert.down_proj.weight": {2048, 512},
	}
}

const (
	qwenDeltaKeys = `"head_dim": 256, "num_attention_heads": 16, "full_attention_interval": 4, "hidden_act": "silu",
		"linear_conv_kernel_dim": 4, "linear_key_head_dim": 128, "linear_num_key_heads": 16, "linear_num_value_heads": 32,
		"linear_value_head_dim": 128, "max_position_embeddings": 262144, "mlp_only_layers": [], "rms_norm_eps": 1e-06`
	qwen35Keys = qwenDeltaKeys + `, "attention_bias": false, "attn_output_gate": true, "dtype": "bfloat16",
		"eos_token_id": 248044, "vocab_size": 248320, "mamba_ssm_dtype": "float32", "mtp_num_hidden_layers": 1,
		"mtp_use_dedicated_embeddings": false, "rope_parameters": {"mrope_interleaved": true,
		"mrope_section": [11, 11, 10], "rope_type": "default", "rope_theta": 10000000, "partial_rotary_factor": 0.25}`
)

var qwen35Projections = map[string]int{"qkv": 8192, "z": 4096, "b": 32, "a": 32}

// Of the tensors that are only carried, one or two stand for all.
var publishedHybrids = map[string]publishedHybrid{
	"Qwen3.5-4B": {
		config: `{"architectures": ["Qwen3_5ForConditionalGeneration"], "model_type": "qwen3_5", "tie_word_embeddings": true,
			"vision_config": {"model_type": "qwen3_5", "depth": 24, "hidden_size": 1024},
			"text_config": {"model_type": "qwen3_5_text", "hidden_size": 2560, "intermediate_size": 9216,
			"num_hidden_layers": 32, "num_key_value_heads": 4, "tie_word_embeddings": true, ` + qwen35Keys + `}}`,
		prefix: "model.language_model.layers", layers: 32, withAttention: everyFourth(32), textWeights: 4_205_751_296,
		outside: tensorDims{
			"model.language_model.embed_tokens.weight": {248320, 2560}, "model.language_model.norm.weight": {2560},
			"model.visual.patch_embed.proj.weight": {1024, 3, 2, 16, 16}, "mtp.fc.weight": {2560, 5120},
		},
		always: tensorDims{
			"input_layernorm.weight": {2560}, "post_attention_layernorm.weight": {2560},
			"mlp.gate_proj.weight": {9216, 2560}, "mlp.up_proj.weight": {9216, 2560}, "mlp.down_proj.weight": {2560, 9216},
		},
		attention: qwenAttention(2560, 1024), recurrent: qwenDeltaNet(2560, qwen35Projections),
	},
	"Qwen3.5-35B-A3B": {
		config: `{"architectures": ["Qwen3_5MoeForConditionalGeneration"], "model_type": "qwen3_5_moe",
			"tie_word_embeddings": false, "vision_config": {"model_type": "qwen3_5_moe", "depth": 27, "hidden_size": 1152},
			"text_config": {"model_type": "qwen3_5_moe_text", "hidden_size": 2048, "num_hidden_layers": 40,
			"num_key_value_heads": 2, "num_experts": 256, "num_experts_per_tok": 8, "moe_intermediate_size": 512,
			"shared_expert_intermediate_size": 512, "router_aux_loss_coef": 0.001, ` + qwen35Keys + `}}`,
		prefix: "model.language_model.layers", layers: 40, withAttention: everyFourth(40), textWeights: 34_660_610_688,
		outside: tensorDims{
			"model.language_model.embed_tokens.weight": {248320, 2048}, "model.language_model.norm.weight": {2048},
			"lm_head.weight": {248320, 2048}, "model.visual.pos_embed.weight": {2304, 1152}, "mtp.fc.weight": {2048, 4096},
		},
		always: merged(qwenSharedExpert(256), tensorDims{
			"mlp.experts.gate_up_proj": {256, 1024, 2048}, "mlp.experts.down_proj": {256, 2048, 512},
		}),
		attention: qwenAttention(2048, 512), recurrent: qwenDeltaNet(2048, qwen35Projections),
	},
	"Qwen3-Next-80B-A3B": {
		config: `{"architectures": ["Qwen3NextForCausalLM"], "model_type": "qwen3_next", "hidden_size": 2048,
			"intermediate_size": 5120, "num_hidden_layers": 48, "num_key_value_heads": 2, "decoder_sparse_step": 1,
			"num_experts": 512, "num_experts_per_tok": 10, "moe_intermediate_size": 512, "norm_topk_prob": true,
			"shared_expert_intermediate_size": 512, "partial_rotary_factor": 0.25, "rope_scaling": null,
			"rope_theta": 10000000, "use_sliding_window": false, "vocab_size": 151936, ` + qwenDeltaKeys + `}`,
		prefix: "model.layers", layers: 48, experts: 512, withAttention: everyFourth(48), textWeights: 79_674_391_296,
		outside: tensorDims{
			"model.embed_tokens.weight": {151936, 2048}, "model.norm.weight": {2048}, "lm_head.weight": {151936, 2048},
			"mtp.fc.weight": {2048, 4096},
		},
		always: merged(qwenSharedExpert(512), tensorDims{
			"mlp.experts.*.gate_proj.weight": {512, 2048}, "mlp.experts.*.up_proj.weight": {512, 2048},
			"mlp.experts.*.down_proj.weight": {2048, 512},
		}),
		attention: qwenAttention(2048, 512), recurrent: qwenDeltaNet(2048, map[string]int{"qkvz": 12288, "ba": 64}),
	},
	"LFM2-1.2B": {
		config: `{"architectures": ["Lfm2ForCausalLM"], "model_type": "lfm2", "block_auto_adjust_ff_dim": true,
			"block_dim": 2048, "block_ff_dim": 12288, "block_ffn_dim_multiplier": 1.0, "block_multiple_of": 256,
			"block_norm_eps": 1e-05, "block_use_swiglu": true, "conv_L_cache": 3, "conv_bias": false, "conv_dim": 2048,
			"eos_token_id": 7, "full_attn_idxs": [2, 5, 8, 10, 12, 14], "hidden_size": 2048, "norm_eps": 1e-05,
			"max_position_embeddings": 128000, "num_attention_heads": 32, "num_hidden_layers": 16,
			"num_key_value_heads": 8, "pad_token_id": 0, "rope_theta": 1000000.0, "vocab_size": 65536}`,
		prefix: "model.layers", layers: 16, withAttention: []int{2, 5, 8, 10, 12, 14}, textWeights: 1_170_340_608,
		outside: tensorDims{"model.embed_tokens.weight": {65536, 2048}, "model.embedding_norm.weight": {2048}},
		always: tensorDims{
			"operator_norm.weight": {2048}, "ffn_norm.weight": {2048}, "feed_forward.w2.weight": {2048, 8192},
			"feed_forward.w1.weight": {8192, 2048}, "feed_forward.w3.weight": {8192, 2048},
		},
		attention: tensorDims{
			"self_attn.q_proj.weight": {2048, 2048}, "self_attn.out_proj.weight": {2048, 2048},
			"self_attn.k_proj.weight": {512, 2048}, "self_attn.v_proj.weight": {512, 2048},
			"self_attn.q_layernorm.weight": {64}, "self_attn.k_layernorm.weight": {64},
		},
		recurrent: tensorDims{
			"conv.in_proj.weight": {6144, 2048}, "conv.conv.weight": {2048, 1, 3}, "conv.out_proj.weight": {2048, 2048},
		},
	},
}

func (p publishedHybrid) tensors() tensorDims {
	tensors := maps.Clone(p.outside)
	for layer := range p.layers {
		mixer := p.recurrent
		if slices.Contains(p.withAttention, layer) {
			mixer = p.attention
		}
		for name, dims := range merged(p.always, mixer) {
			name = fmt.Sprintf("%s.%d.%s", p.prefix, layer, name)
			for expert := range max(1, p.experts) {
				tensors[strings.Replace(name, "*", strconv.Itoa(expert), 1)] = dims
			}
		}
	}
	return tensors
}

func TestPublishedHybridsOpen(t *testing.T) {
	for name, published := range publishedHybrids {
		t.Run(name, func(t *testing.T) {
			files := mt.Must(model.OpenFiles(writeHollowMixture(t, published.config, published.tensors())))(t)
			defer files.Close()
			if got := files.Config.CountWeights(); got != published.textWeights {
				t.Errorf("the text model has %d weights, want %d", got, published.textWeights)
			}
		})
	}
}

// A text model that transformers has loaded out of a whole checkpoint is saved under the checkpoint's names.
func TestQwen35sTextModelOpensUnderEitherPrefix(t *testing.T) {
	whole := publishedHybrids["Qwen3.5-4B"]
	_, text, _ := strings.Cut(strings.TrimSuffix(whole.config, "}"), `"text_config":`)
	for _, prefix := range []string{"model.", "model.language_model."} {
		tensors := tensorDims{}
		for name, dims := range whole.tensors() {
			tensors[strings.Replace(name, "model.language_model.", prefix, 1)] = dims
		}
		mt.Must(model.OpenFiles(writeHollowMixture(t, text, tensors)))(t).Close()
	}
}

func TestUnsupportedSettingsOfHybridsAreRefused(t *testing.T) {
	const sizes = `"vocab_size": 9, "hidden_size": 16, "intermediate_size": 8, "num_hidden_layers": 2,
		"num_attention_heads": 8`
	for _, c := range []struct{ modelType, settings, want string }{
		{"qwen3_5_text", `"layer_types": ["linear_attention", "sliding_attention"]`, `"sliding_attention" is not supported`},
		{"qwen3_5_text", `"layer_types": ["linear_attention"]`, "layer_types has 1 entries for 2 layers"},
		{"qwen3_5_text", `"full_attention_interval": 0`, "full_attention_interval is 0"},
		{"qwen3_5_text", `"linear_num_key_heads": 5`, "linear_num_value_heads of 32 over linear_num_key_heads of 5"},
		{"qwen3_5_text", `"linear_num_key_heads": 0`, "linear_num_key_heads of 0"},
		{"qwen3_5_text", `"linear_key_head_dim": -1`, "linear_key_head_dim"},
		{"qwen3_5_text", `"linear_conv_kernel_dim": 1`, "linear_conv_kernel_dim"},
		{"qwen3_5_text", `"attn_output_gate": false`, "attn_output_gate"},
		{"qwen3_5_text", `"output_gate_type": "sigmoid"`, "output_gate_type"},
		{"qwen3_5", `"text_config": null`, "text_config is null"},
		{"qwen3_5_moe_text", `"norm_topk_prob": false`, "norm_topk_prob"},
		{"qwen3_next", `"hidden_act": "gelu"`, "hidden_act"},
		{"lfm2", `"conv_L_cache": 99`, "conv_L_cache"},
		{"lfm2", `"block_multiple_of": 0`, "block_multiple_of is 0"},
		{"lfm2", `"layer_types": ["conv", "linear_attention"]`, `"linear_attention" is not supported`},
	} {
		_, err := model.ParseConfig(fmt.Appendf(nil, `{"model_type": %q, %s, %s}`, c.modelType, sizes, c.settings))
		mt.WantError(t, err, c.want)
	}
}
