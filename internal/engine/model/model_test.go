package model_test

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// altered is a copy of a test model, with the fields of patch set in one of its JSON files.
func altered(t *testing.T, name, file, patch string) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(mt.Dir(t, name))); err != nil {
		t.Fatal(err)
	}
	rewrite(t, filepath.Join(dir, file), func(data []byte) []byte {
		var fields, changes map[string]any
		if json.Unmarshal(data, &fields) != nil || json.Unmarshal([]byte(patch), &changes) != nil {
			t.Fatal("not JSON")
		}
		maps.Copy(fields, changes)
		return mt.Must(json.Marshal(fields))(t)
	})
	return dir
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	if err := os.WriteFile(path, change(mt.Must(os.ReadFile(path))(t)), 0o666); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestWhatIsNotSupportedIsRefusedByName(t *testing.T) {
	for patch, want := range map[string]string{
		`{"model_type": "gemma2"}`:                               `model_type "gemma2" is not supported; these are: llama, mistral, qwen2, qwen3`,
		`{"architectures": ["LlamaForSequenceClassification"]}`:  `"LlamaForSequenceClassification" is not supported`,
		`{"hidden_act": "gelu"}`:                                 `hidden_act "gelu"`,
		`{"quantization_config": {"bits": 4}}`:                   "quantization_config",
		`{"rope_scaling": {"type": "yarn", "factor": 4}}`:        `RoPE scaling "yarn" is not supported`,
		`{"rope_scaling": {"rope_type": "llama3", "factor": 4}}`: "are incomplete",
		`{"partial_rotary_factor": 0.5}`:                         "partial_rotary_factor",
		`{"rope_theta": 0}`:                                      "rope_theta is 0",
		`{"rms_norm_eps": -1}`:                                   "rms_norm_eps is -1",
		`{"head_dim": 16.5}`:                                     "head_dim is a JSON number 16.5, and must be a whole number",
		`{"num_key_value_heads": 4}`:                             "6 heads of size 16 over 4 key heads",
		`{"num_hidden_layers": 1000000000}`:                      "num_hidden_layers is missing or not between",
		`{"eos_token_id": "2"}`:                                  "eos_token_id",
		`{"num_hidden_layers": 3}`:                               "the weight model.layers.2.input_layernorm.weight is missing",
		`{"num_hidden_layers": 1}`:                               `the weight "model.layers.1.input_layernorm.weight" has no place`,
		`{"mlp_bias": false}`:                                    `down_proj.bias" has no place`,
		`{"tie_word_embeddings": false}`:                         "lm_head.weight is missing",
		`{"vocab_size": 276}`:                                    "has shape [275 36], and the config calls for [276 36]",
	} {
		_, err := mt.Engine(t, "f32").Load(altered(t, "llama", "config.json", patch))
		wantError(t, err, want)
	}
	_, err := mt.Engine(t, "f32").Load(altered(t, "mistral", "model.safetensors.index.json", `{"weight_map": {"a": "../b.safetensors"}}`))
	wantError(t, err, "outside the model's folder")
}

func TestEveryStopIDIsRead(t *testing.T) {
	config := mt.Must(model.ReadConfig(altered(t, "llama", "generation_config.json", `{"eos_token_id": [9, 11]}`)))(t)
	if !slices.Equal(config.StopIDs, []int32{2, 9, 11}) {
		t.Errorf("got %v", config.StopIDs)
	}
}

// A header's length decides where in a page the weights start, and so whether they can be mapped.
func TestWeightsAtAnyOffsetGiveTheSameTokens(t *testing.T) {
	for _, name := range []string{"llama", "qwen3"} {
		golden := mt.ReadGolden(t, name)
		for _, spaces := range []int{0, 1, 2, 4, 8} {
			dir := altered(t, name, "config.json", `{}`)
			rewrite(t, filepath.Join(dir, "model.safetensors"), func(data []byte) []byte {
				size := int(binary.LittleEndian.Uint64(data))
				binary.LittleEndian.PutUint64(data, uint64(size+spaces))
				return slices.Insert(data, 8+size, []byte(strings.Repeat(" ", spaces))...)
			})
			m := mt.Must(mt.Engine(t, "f32").Load(dir))(t)
			s := generate.Sampler{Settings: generate.Settings{Sampling: nn.Sampling{TopP: 1}, MaxTokens: 24}, Model: m}
			if got := mt.Must(s.Sample(t.Context(), []generate.Request{{Prompt: golden.Examples[0].Prompt}}, nil))(t); !slices.Equal(got[0].Tokens, golden.Greedy[0]) {
				t.Errorf("%s after %d more bytes: got %v", name, spaces, got[0].Tokens)
			}
			m.Free()
		}
	}
}

func tensorsIn(t *testing.T, path string) map[string]safetensors.Tensor {
	file := mt.Must(safetensors.Open(path))(t)
	t.Cleanup(file.Close)
	return file.Tensors
}

func TestASavedAdapterOfRank4AndAlpha12MergesAs3BA(t *testing.T) {
	engine, adapter, merged := mt.Engine(t, "f32"), t.TempDir(), t.TempDir()
	m := mt.Load(t, engine, "llama")
	if m.LoadAdapter(mt.Dir(t, "llama-adapter"), true) != nil || m.SaveAdapter(folder.At(adapter), "base", "") != nil {
		t.Fatal("cannot load and save the adapter")
	}
	if config := string(mt.Must(os.ReadFile(filepath.Join(adapter, "adapter_config.json")))(t)); !strings.Contains(config, `"lora_alpha": 12,`) || !strings.Contains(config, `"r": 4,`) {
		t.Errorf("the config is %s", config)
	}
	if err := mt.Must(engine.LoadTrainable(m.Dir, adapter))(t).Save(folder.At(merged)); err != nil {
		t.Fatal(err)
	}
	const layer = "model.layers.1.mlp.down_proj"
	peft := tensorsIn(t, filepath.Join(mt.Dir(t, "llama-adapter"), "adapter_model.safetensors"))
	a, b := peft["base_model.model."+layer+".lora_A.weight"].Floats(), peft["base_model.model."+layer+".lora_B.weight"].Floats()
	want := tensorsIn(t, filepath.Join(m.Dir, "model.safetensors"))[layer+".weight"].Floats()
	for i := range want {
		for r := range 4 {
			want[i] += 3 * b[i/m.Inner*4+r] * a[r*m.Inner+i%m.Inner]
		}
	}
	if gap := mt.MaxGap(tensorsIn(t, filepath.Join(merged, "model.safetensors"))[layer+".weight"].Floats(), want); gap > 1e-6 {
		t.Errorf("the merged weight is off by %g", gap)
	}
}

func TestAnAdapterThatDoesNotFitIsRefused(t *testing.T) {
	m := mt.Load(t, mt.Engine(t, "f32"), "llama")
	for patch, want := range map[string]string{
		`{"use_dora": true}`: "use_dora is not supported", `{"peft_type": "IA3"}`: "peft_type IA3", `{"modules_to_save": ["lm_head"]}`: "modules_to_save",
		`{"init_lora_weights": "pissa"}`: `"pissa" is not supported`, `{"r": 8}`: "has shape [4 50], and the config calls for [8 50]",
	} {
		wantError(t, m.LoadAdapter(altered(t, "llama-adapter", "adapter_config.json", patch), false), want)
	}
	dir := altered(t, "llama-adapter", "adapter_config.json", `{}`)
	rewrite(t, filepath.Join(dir, "adapter_model.safetensors"), func(data []byte) []byte {
		return []byte(strings.ReplaceAll(string(data), "model.layers.", "model.blocks."))
	})
	wantError(t, m.LoadAdapter(dir, false), `the key "base_model.model.model.blocks.0.mlp.down_proj.lora_A.weight" matches no`)
}

func TestANewAdapterStartsAsPEFTsDo(t *testing.T) {
	m := mt.Load(t, mt.Engine(t, "f32"), "llama")
	var starts [][]float32
	for _, seed := range []int64{1, 1, 2} {
		if err := m.NewAdapter(16, 32, seed); err != nil {
			t.Fatal(err)
		}
		a, b := mt.Must(m.Weights["model.layers.0.mlp.up_proj.lora_A.weight"].Floats())(t), mt.Must(m.Weights["model.layers.0.mlp.up_proj.lora_B.weight"].Floats())(t)
		if reach := float64(slices.Max(a)-slices.Min(a)) * math.Sqrt(float64(m.Hidden)); reach < 1.95 || reach > 2 || slices.Max(b) != 0 || slices.Min(b) != 0 {
			t.Errorf("A spans %g over the root of its input size, and B reaches %g", reach, slices.Max(b))
		}
		starts = append(starts, a)
	}
	if !slices.Equal(starts[0], starts[1]) || slices.Equal(starts[0], starts[2]) || len(m.AdapterWeights()) != 2*7*2 {
		t.Error("the adapter does not follow the seed, or misses a layer")
	}
}
