package modeltest

import (
	"io"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// Wide names a model with the widths of [Real], two layers and random weights. It needs no download.
const Wide = "wide"

// writeWide makes the weights that scripts/standin_goldens.py used, as they are too large to keep.
func writeWide(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	Check(t, os.CopyFS(dir, os.DirFS(testdata("models", Wide))))
	Check(t, WriteWeights(dir, func(tensor, i int) float32 { return Uniform(tensor+i) / 8 }))
	return dir
}

// WriteWeights writes random weights for the config.json in dir. Noise gives value i of a tensor, and the tensors
// are numbered in the order of their names. Vectors, such as the scales of norms, get 1 added.
func WriteWeights(dir string, noise func(tensor, i int) float32) error {
	config, err := model.ReadConfig(dir)
	if err != nil {
		return err
	}
	shapes := config.Shapes()
	names := slices.Sorted(maps.Keys(shapes))
	data := func(name string) ([]byte, error) { //nolint:unparam // the form that Write takes
		tensor := slices.Index(names, name)
		values := make([]float32, graph.F32.Of(shapes[name]...).Len())
		for i := range values {
			values[i] = noise(tensor, i)
			if len(shapes[name]) == 1 {
				values[i]++
			}
		}
		return safetensors.FromFloats(values).Data, nil
	}
	return folder.At(dir)(model.WeightsFile, func(w io.Writer) error { return safetensors.Write(w, shapes, data) })
}
