package adapter_test

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
	"github.com/rlpipe/rlpipe/internal/sys/jsonfile"
)

// mixture has experts, of which a token uses three, in its first and last layers, and a dense MLP between them.
func mixture(t *testing.T) *model.Config {
	return mt.Must(model.ParseConfig(mt.ReadFamily(t, "qwen3-moe").Config))(t)
}

func TestTargetsAreChosenByName(t *testing.T) {
	config := mixture(t)
	for list, want := range map[string]string{
		"all":                "all",
		"mlp, self_attn":     "all",
		"v_proj,q_proj":      "self_attn.q_proj=12,self_attn.v_proj=12",
		"down_proj":          "mlp.experts.down_proj=4,mlp.down_proj=12",
		"mlp.down_proj,gate": "mlp.gate=12,mlp.down_proj=12",
		"experts=7,mlp": "mlp.experts.gate_up_proj=7,mlp.experts.down_proj=7," +
			"mlp.gate_proj=12,mlp.up_proj=12,mlp.down_proj=12",
	} {
		got := mt.Must(adapter.ChooseLoRA(config, 12, 24, list))(t).TargetList(config)
		if got != want {
			t.Errorf("%s gives %s", list, got)
		}
	}
	for list, want := range map[string]string{
		"q_proj,proj": `"proj" names no linear module; this model has self_attn.q_proj, `,
		"q_proj,":     `"" names no linear module`,
		"lm_head":     `"lm_head" names no linear module`,
		"experts=0":   `the rank in "experts=0" is not a number from 1`,
	} {
		_, err := adapter.ChooseLoRA(config, 12, 24, list)
		mt.WantError(t, err, want)
	}
}

// saveRandom saves an adapter in which no weight is zero.
func saveRandom(t *testing.T, config *model.Config, rank int, list string) (dir string) {
	stored := mt.Must(adapter.ChooseLoRA(config, rank, 5, list))(t).Initialize(config, 0)
	random := rand.New(rand.NewPCG(uint64(rank), 0))
	for name, tensor := range stored.Tensors {
		values := tensor.Floats()
		for i := range values {
			values[i] = random.Float32() - 0.5
		}
		stored.Tensors[name] = safetensors.FromFloats(values, tensor.Dims...)
	}
	dir = t.TempDir()
	mt.Check(t, stored.Save(folder.At(dir), config, adapter.Base{Name: "base"}))
	return dir
}

func TestASavedAdapterKeepsItsTargets(t *testing.T) {
	config := mixture(t)
	for _, list := range []string{"all", "gate_up_proj", "experts.down_proj=5,gate", "up_proj=2,k_proj"} {
		want := mt.Must(adapter.ChooseLoRA(config, 6, 5, list))(t)
		got := mt.Must(adapter.Read(saveRandom(t, config, 6, list), config))(t).Adapter.(adapter.LoRA)
		if !slices.Equal(got.Targets, want.Targets) {
			t.Errorf("%s: got %v, want %v", list, got.Targets, want.Targets)
		}
	}
}

// PEFT would add the experts to an adapter that names a bare gate_proj, up_proj or down_proj.
func TestADenseMLPBesideExpertsIsNamedInFull(t *testing.T) {
	var saved struct {
		Modules []string `json:"target_modules"`
	}
	dir := saveRandom(t, mixture(t), 6, "q_proj,mlp.down_proj")
	mt.Check(t, jsonfile.Read(filepath.Join(dir, adapter.ConfigFile), &saved))
	if !slices.Equal(saved.Modules, []string{"q_proj", "mlp.down_proj"}) {
		t.Errorf("target_modules is %v", saved.Modules)
	}
}

func TestTheMeanOfAdaptersOfExpertsMakesTheMeanChange(t *testing.T) {
	const name = "model.layers.2.mlp.experts.gate_up_proj"
	config := mixture(t)
	dims := config.Shapes()[name]
	change := func(dir string) []float32 {
		zeros := safetensors.FromFloats(make([]float32, dims[0]*dims[1]), dims...)
		return mt.Must(adapter.ReadMerge(dir, config))(t)(name, zeros).Floats()
	}
	dirs := []string{saveRandom(t, config, 6, "all"), saveRandom(t, config, 9, "all")}
	meanDir := t.TempDir()
	mt.Check(t, mt.Must(adapter.Mean(dirs, config))(t).Save(folder.At(meanDir), config, adapter.Base{Name: "base"}))

	want := change(dirs[0])
	for i, value := range change(dirs[1]) {
		want[i] = (want[i] + value) / 2
	}
	if gap := mt.MaxGap(change(meanDir), want); gap > 1e-6 || slices.Max(want) < 0.05 {
		t.Errorf("the change is off by %g, and reaches %g", gap, slices.Max(want))
	}
}

func TestAdaptersOfExpertsThatCannotBeFollowedAreRefused(t *testing.T) {
	config := mixture(t)
	for _, c := range []struct{ file, from, to, want string }{
		{adapter.ConfigFile, `"rank_pattern": {`, `"rank_pattern": {"layers.0.self_attn.q_proj": 3, `,
			"differs between the layers' self_attn.q_proj"},
		{adapter.ConfigFile, `"alpha_pattern": {`, `"alpha_pattern": {"down_proj": 3, `, `both "down_proj" and`},
		{adapter.ConfigFile, `"target_parameters"`, `"other_parameters"`, "matches no linear layer"},
		{adapter.WeightsFile, "experts.base_layer", "experts.10.up_proj", "has a module for each expert"},
	} {
		dir := saveRandom(t, config, 6, "all")
		mt.Rewrite(t, filepath.Join(dir, c.file), func(data []byte) []byte {
			return []byte(strings.ReplaceAll(string(data), c.from, c.to))
		})
		_, err := adapter.Read(dir, config)
		mt.WantError(t, err, c.want)
	}
}
