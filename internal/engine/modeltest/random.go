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

// Wide has Real's widths, two layers and random weights. It needs no download.
const Wide = "wide"

// writeWide makes the weights that scripts/standin_goldens.py used, as they are too large to keep.
func writeWide(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(testdata("models", Wide))); err != nil {
		t.Fatal(err)
	}
	if err := WriteWeights(dir, func(place, i int) float32 { return Uniform(place+i) / 8 }); err != nil {
		t.Fatal(err)
	}
	return dir
}

// WriteWeights writes model.safetensors for the config.json in dir. noise gives value i of the
// tensor at a place in the order of names, and vectors get 1 added to it.
func WriteWeights(dir string, noise func(place, i int) float32) error {
	config, err := model.ReadConfig(dir)
	if err != nil {
		return err
	}
	shapes := config.Shapes()
	names := slices.Sorted(maps.Keys(shapes))
	weights := func(name string) ([]byte, error) { //nolint:unparam // the form that Write takes
		values, place, isVector := make([]float32, graph.F32.Of(shapes[name]...).Len()), slices.Index(names, name), len(shapes[name]) == 1
		for i := range values {
			if values[i] = noise(place, i); isVector {
				values[i]++
			}
		}
		return safetensors.FromFloats(values).Data, nil
	}
	return folder.At(dir)("model.safetensors", func(w io.Writer) error { return safetensors.Write(w, shapes, weights) })
}
