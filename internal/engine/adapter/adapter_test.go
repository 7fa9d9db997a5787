package adapter_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/modeldir"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

func llamaConfig(t *testing.T) *model.Config { return mt.Must(model.ReadConfig(mt.Dir(t, "llama")))(t) }

func tensorsIn(t *testing.T, dir, name string) map[string]safetensors.Tensor {
	file := mt.Must(safetensors.Open(filepath.Join(dir, name)))(t)
	t.Cleanup(file.Close)
	return file.Tensors
}

func TestASavedAdapterOfRank4AndAlpha12MergesAs3BA(t *testing.T) {
	runtime := mt.Runtime(t, "f32")
	m := mt.Adapted(t, runtime, "llama")
	saved := t.TempDir()
	mt.Check(t, adapter.Save(folder.At(saved), m, adapter.Base{Name: "base"}))
	config := string(mt.Must(os.ReadFile(filepath.Join(saved, adapter.ConfigFile)))(t))
	if !strings.Contains(config, `"lora_alpha": 12,`) || !strings.Contains(config, `"r": 4,`) {
		t.Errorf("the config is %s", config)
	}
	mergedDir := t.TempDir()
	merged := mt.Must(modeldir.Stored{Dir: m.Dir, Adapter: saved}.LoadMerged(runtime))(t)
	read := func(name string) ([]byte, error) { return merged.Weights[name].Data() }
	mt.Check(t, modeldir.Save(folder.At(mergedDir), merged, read))

	const module = "model.layers.1.mlp.down_proj"
	peft := tensorsIn(t, mt.Dir(t, "llama-adapter"), adapter.WeightsFile)
	a := peft["base_model.model."+module+".lora_A.weight"].Floats()
	b := peft["base_model.model."+module+".lora_B.weight"].Floats()
	base := tensorsIn(t, m.Dir, model.WeightsFile)[module+".weight"]
	want := base.Floats()
	columns := base.Dims[1]
	for i := range want {
		for r := range 4 {
			want[i] += 3 * b[i/columns*4+r] * a[r*columns+i%columns]
		}
	}
	got := tensorsIn(t, mergedDir, model.WeightsFile)[module+".weight"].Floats()
	if gap := mt.MaxGap(got, want); gap > 1e-6 {
		t.Errorf("the merged weight is off by %g", gap)
	}
}

func TestAnAdapterThatDoesNotFitIsRefused(t *testing.T) {
	for patch, want := range map[string]string{
		`{"use_dora": true}`:               "use_dora is not supported",
		`{"peft_type": "IA3"}`:             "peft_type IA3",
		`{"modules_to_save": ["lm_head"]}`: "modules_to_save",
		`{"init_lora_weights": "pissa"}`:   `"pissa" is not supported`,
		`{"r": 8}`:                         "has shape [4 50], and the config calls for [8 50]",
	} {
		_, err := adapter.Read(mt.Altered(t, "llama-adapter", adapter.ConfigFile, patch), llamaConfig(t))
		mt.WantError(t, err, want)
	}
	dir := mt.Altered(t, "llama-adapter", adapter.ConfigFile, `{}`)
	mt.Rewrite(t, filepath.Join(dir, adapter.WeightsFile), func(data []byte) []byte {
		return []byte(strings.ReplaceAll(string(data), "model.layers.", "model.blocks."))
	})
	_, err := adapter.Read(dir, llamaConfig(t))
	mt.WantError(t, err, `the key "base_model.model.model.blocks.0.mlp.down_proj.lora_A.weight" matches no`)
}

func TestAnAdapterOfOnlySomeLayersIsToldToCoverThemAll(t *testing.T) {
	deeper := mt.Must(model.ReadConfig(mt.Altered(t, "llama", model.ConfigFile, `{"num_hidden_layers": 3}`)))(t)
	_, err := adapter.Read(mt.Dir(t, "llama-adapter"), deeper)
	mt.WantError(t, err, "does not cover model.layers.2.mlp.down_proj; it must cover the same linear layers in every")
}

func TestSoftPrefixesCannotBeMerged(t *testing.T) {
	_, err := adapter.ReadMerge(mt.Dir(t, "llama-soft"), llamaConfig(t))
	mt.WantError(t, err, "soft prefixes, which cannot be merged")
}

func TestANewLoRAStartsAsPEFTsDo(t *testing.T) {
	config := llamaConfig(t)
	var starts [][]float32
	for _, seed := range []int64{1, 1, 2} {
		tensors := adapter.NewLoRA(config, 16, 32, seed).Tensors
		a := tensors["model.layers.0.mlp.up_proj.lora_A.weight"].Floats()
		b := tensors["model.layers.0.mlp.up_proj.lora_B.weight"].Floats()
		span := float64(slices.Max(a)-slices.Min(a)) * math.Sqrt(float64(config.HiddenSize))
		if span < 1.95 || span > 2 || slices.Max(b) != 0 || slices.Min(b) != 0 {
			t.Errorf("A spans %g over the root of its input size, and B reaches %g", span, slices.Max(b))
		}
		const layers, modules, factors = 2, 7, 2
		if len(tensors) != layers*modules*factors {
			t.Errorf("the adapter has %d weights", len(tensors))
		}
		starts = append(starts, a)
	}
	if !slices.Equal(starts[0], starts[1]) || slices.Equal(starts[0], starts[2]) {
		t.Error("the adapter does not follow the seed")
	}
}
