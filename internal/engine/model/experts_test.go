package model_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
	"github.com/rlpipe/rlpipe/internal/sys/jsonfile"
)

// A publishedMixture has the settings of a published model, and the names and dimensions of one layer's tensors.
// A * in a name stands for each expert.
type publishedMixture struct {
	config                 string
	layers, experts        int
	vocabulary, hidden     int
	layer                  map[string][]int
	tensorCount, weightSum int
}

var publishedMixtures = map[string]publishedMixture{
	"Qwen3-30B-A3B": {
		config: `{"architectures": ["Qwen3MoeForCausalLM"], "model_type": "qwen3_moe", "attention_bias": false,
			"decoder_sparse_step": 1, "head_dim": 128, "hidden_act": "silu", "hidden_size": 2048, "intermediate_size": 6144,
			"max_position_embeddings": 40960, "mlp_only_layers": [], "moe_intermediate_size": 768, "norm_topk_prob": true,
			"num_attention_heads": 32, "num_experts": 128, "num_experts_per_tok": 8, "num_hidden_layers": 48,
			"num_key_value_heads": 4, "rms_norm_eps": 1e-06, "rope_scaling": null, "rope_theta": 1000000.0,
			"sliding_window": null, "tie_word_embeddings": false, "vocab_size": 151936}`,
		layers: 48, experts: 128, vocabulary: 151936, hidden: 2048, tensorCount: 18867, weightSum: 30_532_122_624,
		layer: map[string][]int{
			"self_attn.q_proj.weight": {4096, 2048}, "self_attn.o_proj.weight": {2048, 4096},
			"self_attn.k_proj.weight": {512, 2048}, "self_attn.v_proj.weight": {512, 2048},
			"self_attn.q_norm.weight": {128}, "self_attn.k_norm.weight": {128},
			"mlp.gate.weight": {128, 2048}, "mlp.experts.*.down_proj.weight": {2048, 768},
			"mlp.experts.*.gate_proj.weight": {768, 2048}, "mlp.experts.*.up_proj.weight": {768, 2048},
		},
	},
	"Mixtral-8x7B": {
		config: `{"architectures": ["MixtralForCausalLM"], "model_type": "mixtral", "eos_token_id": 2, "hidden_act": "silu",
			"hidden_size": 4096, "intermediate_size": 14336, "max_position_embeddings": 32768, "num_attention_heads": 32,
			"num_experts_per_tok": 2, "num_hidden_layers": 32, "num_key_value_heads": 8, "num_local_experts": 8,
			"output_router_logits": false, "rms_norm_eps": 1e-05, "rope_theta": 1000000.0, "router_aux_loss_coef": 0.02,
			"sliding_window": null, "tie_word_embeddings": false, "torch_dtype": "bfloat16", "vocab_size": 32000}`,
		layers: 32, experts: 8, vocabulary: 32000, hidden: 4096, tensorCount: 995, weightSum: 46_702_792_704,
		layer: map[string][]int{
			"self_attn.q_proj.weight": {4096, 4096}, "self_attn.o_proj.weight": {4096, 4096},
			"self_attn.k_proj.weight": {1024, 4096}, "self_attn.v_proj.weight": {1024, 4096},
			"block_sparse_moe.gate.weight": {8, 4096}, "block_sparse_moe.experts.*.w2.weight": {4096, 14336},
			"block_sparse_moe.experts.*.w1.weight": {14336, 4096}, "block_sparse_moe.experts.*.w3.weight": {14336, 4096},
		},
	},
	"gpt-oss-20b": {
		config: `{"architectures": ["GptOssForCausalLM"], "model_type": "gpt_oss", "attention_bias": true,
			"eos_token_id": 200002, "experts_per_token": 4, "head_dim": 64, "hidden_act": "silu", "hidden_size": 2880,
			"initial_context_length": 4096, "intermediate_size": 2880, "max_position_embeddings": 131072,
			"layer_types": [` + strings.Repeat(`, "sliding_attention", "full_attention"`, 12)[1:] + `],
			"num_attention_heads": 64, "num_experts_per_tok": 4, "num_hidden_layers": 24, "num_key_value_heads": 8,
			"num_local_experts": 32, "pad_token_id": 199999, "rms_norm_eps": 1e-05, "rope_theta": 150000,
			"quantization_config": {"modules_to_not_convert": ["model.layers.*.self_attn"], "quant_method": "mxfp4"},
			"rope_scaling": {"beta_fast": 32.0, "beta_slow": 1.0, "factor": 32.0, "original_max_position_embeddings": 4096,
				"rope_type": "yarn", "truncate": false},
			"router_aux_loss_coef": 0.9, "sliding_window": 128, "swiglu_limit": 7.0, "vocab_size": 201088}`,
		layers: 24, vocabulary: 201088, hidden: 2880, tensorCount: 459, weightSum: 20_914_757_184,
		layer: map[string][]int{
			"self_attn.q_proj.weight": {4096, 2880}, "self_attn.q_proj.bias": {4096},
			"self_attn.k_proj.weight": {512, 2880}, "self_attn.k_proj.bias": {512},
			"self_attn.v_proj.weight": {512, 2880}, "self_attn.v_proj.bias": {512},
			"self_attn.o_proj.weight": {2880, 4096}, "self_attn.o_proj.bias": {2880},
			"self_attn.sinks": {64}, "mlp.router.weight": {32, 2880}, "mlp.router.bias": {32},
			"mlp.experts.gate_up_proj_blocks": {32, 5760, 90, 16}, "mlp.experts.gate_up_proj_scales": {32, 5760, 90},
			"mlp.experts.down_proj_blocks": {32, 2880, 90, 16}, "mlp.experts.down_proj_scales": {32, 2880, 90},
			"mlp.experts.gate_up_proj_bias": {32, 5760}, "mlp.experts.down_proj_bias": {32, 2880},
		},
	},
}

func (p publishedMixture) tensors() map[string][]int {
	tensors := map[string][]int{
		"model.embed_tokens.weight": {p.vocabulary, p.hidden},
		"model.norm.weight":         {p.hidden},
		"lm_head.weight":            {p.vocabulary, p.hidden},
	}
	for layer := range p.layers {
		prefix := fmt.Sprintf("model.layers.%d.", layer)
		tensors[prefix+"input_layernorm.weight"] = []int{p.hidden}
		tensors[prefix+"post_attention_layernorm.weight"] = []int{p.hidden}
		for name, dims := range p.layer {
			for expert := range max(1, p.experts) {
				tensors[prefix+strings.Replace(name, "*", strconv.Itoa(expert), 1)] = dims
			}
		}
	}
	return tensors
}

// writeHollowMixture writes a model whose tensors all lie in one hole of their file, which takes no room on the disk.
func writeHollowMixture(t *testing.T, config string, tensors map[string][]int) (dir string) {
	header := map[string]any{}
	largest := 0
	for name, dims := range tensors {
		dtype := "BF16"
		size := 2
		if strings.HasSuffix(name, "_blocks") || strings.HasSuffix(name, "_scales") {
			dtype = "U8"
			size = 1
		}
		for _, dim := range dims {
			size *= dim
		}
		header[name] = map[string]any{"dtype": dtype, "shape": dims, "data_offsets": []int{0, size}}
		largest = max(largest, size)
	}
	text := mt.Must(json.Marshal(header))(t)
	start := append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)

	dir = t.TempDir()
	mt.Check(t, folder.At(dir).Bytes(model.ConfigFile, []byte(config)))
	mt.Check(t, folder.At(dir).Bytes(model.WeightsFile, start))
	mt.Check(t, os.Truncate(filepath.Join(dir, model.WeightsFile), int64(len(start)+largest)))
	return dir
}

func TestPublishedMixturesOfExpertsOpen(t *testing.T) {
	for name, published := range publishedMixtures {
		t.Run(name, func(t *testing.T) {
			files := mt.Must(model.OpenFiles(writeHollowMixture(t, published.config, published.tensors())))(t)
			defer files.Close()
			if len(files.Tensors) != published.tensorCount || files.Config.CountWeights() != published.weightSum {
				t.Errorf("there are %d tensors with %d weights", len(files.Tensors), files.Config.CountWeights())
			}
		})
	}
}

func TestDamagedExpertsAreRefused(t *testing.T) {
	const (
		matrix = "model.layers.3.block_sparse_moe.experts.7.w3.weight"
		scales = "model.layers.3.mlp.experts.down_proj_scales"
	)
	for _, c := range []struct {
		model, tensor string
		dims          []int // nil removes the tensor
		want          string
	}{
		{"Mixtral-8x7B", matrix, nil, "experts.7.w3.weight is missing"},
		{"Mixtral-8x7B", matrix, []int{4096, 14336}, "experts.7.w3.weight has shape [4096 14336]"},
		{"Mixtral-8x7B", strings.Replace(matrix, "7", "8", 1), []int{14336, 4096}, `experts.8.w3.weight" has no place`},
		{"gpt-oss-20b", scales, nil, "down_proj_scales is missing"},
		{"gpt-oss-20b", scales, []int{32, 2880, 45}, "its scales U8[32 2880 45]"},
	} {
		published := publishedMixtures[c.model]
		tensors := published.tensors()
		tensors[c.tensor] = c.dims
		if c.dims == nil {
			delete(tensors, c.tensor)
		}
		_, err := model.OpenFiles(writeHollowMixture(t, published.config, tensors))
		mt.WantError(t, err, c.want)
	}
}

func TestUnsupportedSettingsOfExpertsAreRefused(t *testing.T) {
	for _, c := range []struct{ model, setting, want string }{
		{"Mixtral-8x7B", `"router_jitter_noise": 0.01`, "router_jitter_noise is 0.01"},
		{"Mixtral-8x7B", `"num_experts_per_tok": 9`, "num_experts_per_tok is 9, and there are 8 experts"},
		{"Qwen3-30B-A3B", `"num_experts": 0`, "num_experts or num_local_experts is not between"},
		{"Qwen3-30B-A3B", `"decoder_sparse_step": 0`, "decoder_sparse_step is 0"},
		{"Qwen3-30B-A3B", `"hidden_act": "gelu_pytorch_tanh"`, "hidden_act"},
		{"Qwen3-30B-A3B", `"quantization_config": {"quant_method": "mxfp4"}`, "quantization_config is not supported"},
		{"gpt-oss-20b", `"quantization_config": {"quant_method": "fp8"}`, "quantization_config is not supported"},
	} {
		config := strings.TrimSuffix(publishedMixtures[c.model].config, "}") + ", " + c.setting + "}"
		_, err := model.ParseConfig([]byte(config))
		mt.WantError(t, err, c.want)
	}
}

func TestMXFP4MatchesTransformers(t *testing.T) {
	dir := mt.Dir(t, "gpt-oss-mxfp4")
	var want struct {
		Tokens   []int32
		LogProbs []float64
	}
	mt.Check(t, jsonfile.Read(filepath.Join(dir, "golden.json"), &want))
	example := &train.Example{Prompt: want.Tokens[:1], Completion: want.Tokens[1:], Temperature: 1}
	for i := range example.Completion {
		example.Scored = append(example.Scored, i)
	}
	var got []float64
	keep := func(_ *train.Example, scores train.Scores) { got = scores.LogProbs }
	m := mt.Load(t, mt.Runtime(t, "f32"), "gpt-oss-mxfp4")
	mt.Check(t, train.Score(t.Context(), m, []*train.Example{example}, train.Scoring{BatchTokens: 64}, keep))
	if gap := mt.MaxGap(got, want.LogProbs); gap > float32Tolerance {
		t.Errorf("the log-probabilities are off by %g", gap)
	}
}
