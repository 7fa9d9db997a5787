package modeltest

import (
	"io"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/internal/folder"
	"github.com/rlpipe/rlpipe/internal/graph"
	"github.com/rlpipe/rlpipe/internal/model"
	"github.com/rlpipe/rlpipe/internal/safetensors"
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
	shapes := Must(model.ReadConfig(dir))(t).Shapes()
	names := slices.Sorted(maps.Keys(shapes))
	weights := func(name string) ([]byte, error) { //nolint:unparam // the form that Write takes
		values, place, isNorm := make([]float32, graph.F32.Of(shapes[name]...).Len()), slices.Index(names, name), len(shapes[name]) == 1
		for i := range values {
			if values[i] = (float32(Scramble(place+i)>>16)/32768 - 1) / 8; isNorm {
				values[i]++
			}
		}
		return safetensors.FromFloats(values).Data, nil
	}
	if err := folder.At(dir)("model.safetensors", func(w io.Writer) error { return safetensors.Write(w, shapes, weights) }); err != nil {
		t.Fatal(err)
	}
	return dir
}
