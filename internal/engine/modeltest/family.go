package modeltest

// This file has the small random models of testdata/families, which scripts/family_goldens.py describes.

import (
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
	"github.com/rlpipe/rlpipe/internal/sys/jsonfile"
)

// A Family is a small random model with a LoRA, and what transformers and PEFT compute with them.
// The examples were sampled from the model with its LoRA. Gradients have the names and the layout of the files.
type Family struct {
	Golden
	Config  json.RawMessage
	Tensors map[string]RandomTensor
	Adapter struct {
		Config  json.RawMessage
		Tensors map[string]RandomTensor
	}
}

// A RandomTensor describes a tensor whose values follow from its place among the sorted names.
type RandomTensor struct {
	Dims  []int
	Range [2]float32 // the middle and the half-width
}

// FamilyNames lists the cases in testdata/families.
func FamilyNames(t testing.TB) []string {
	t.Helper()
	var names []string
	for _, entry := range Must(os.ReadDir(testdata("families")))(t) {
		names = append(names, strings.TrimSuffix(entry.Name(), ".json"))
	}
	return names
}

// ReadFamily reads a case and its goldens.
func ReadFamily(t testing.TB, name string) Family {
	t.Helper()
	var family Family
	Check(t, jsonfile.Read(testdata("goldens", "families", name+".json"), &family))
	var settings struct{ Config json.RawMessage }
	Check(t, jsonfile.Read(testdata("families", name+".json"), &settings))
	family.Config = settings.Config
	return family
}

// WriteModel writes the model to a temporary folder, with the small Llama's tokenizer.
func (f Family) WriteModel(t testing.TB) (dir string) {
	t.Helper()
	dir = t.TempDir()
	add := folder.At(dir)
	Check(t, add.Bytes(model.ConfigFile, f.Config))
	for _, file := range []string{"tokenizer.json", "tokenizer_config.json"} {
		Check(t, add.Bytes(file, Must(os.ReadFile(filepath.Join(Dir(t, "llama"), file)))(t)))
	}
	var settings struct {
		DType    string `json:"dtype"`
		OldDType string `json:"torch_dtype"`
	}
	Check(t, json.Unmarshal(f.Config, &settings))
	dtype := "F32"
	if settings.DType == "bfloat16" || settings.OldDType == "bfloat16" {
		dtype = "BF16"
	}
	Check(t, add(model.WeightsFile, func(w io.Writer) error { return writeRandom(w, dtype, f.Tensors) }))
	return dir
}

// WriteAdapter writes the LoRA to a temporary folder, as PEFT saved it.
func (f Family) WriteAdapter(t testing.TB) (dir string) {
	t.Helper()
	dir = t.TempDir()
	add := folder.At(dir)
	Check(t, add.Bytes(adapter.ConfigFile, f.Adapter.Config))
	Check(t, add(adapter.WeightsFile, func(w io.Writer) error { return writeRandom(w, "F32", f.Adapter.Tensors) }))
	return dir
}

func writeRandom(w io.Writer, dtype string, tensors map[string]RandomTensor) error {
	const stride = 1009 // between the first random numbers of two tensors
	names := slices.Sorted(maps.Keys(tensors))
	shapes := map[string][]int{}
	for name, tensor := range tensors {
		shapes[name] = tensor.Dims
	}
	return safetensors.WriteAs(w, dtype, shapes, func(name string) ([]byte, error) {
		tensor := tensors[name]
		first := stride * slices.Index(names, name)
		values := make([]float32, graph.F32.Of(tensor.Dims...).Len())
		for i := range values {
			noise := float32(tensor.Range[1] * Uniform(first+i)) // the conversion forbids a fused multiply-add
			values[i] = tensor.Range[0] + noise
		}
		return safetensors.FromFloats(values).AppendAs(nil, dtype), nil
	})
}
