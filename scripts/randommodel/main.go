// Command randommodel writes random weights for the config.json in a folder, so that a model of any
// size can be timed with no download.
package main

import (
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/rlpipe/rlpipe/internal/folder"
	"github.com/rlpipe/rlpipe/internal/graph"
	"github.com/rlpipe/rlpipe/internal/model"
	"github.com/rlpipe/rlpipe/internal/safetensors"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: randommodel FOLDER")
	}
	config, err := model.ReadConfig(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	path, shapes, random := filepath.Join(os.Args[1], "model.safetensors"), config.Shapes(), rand.New(rand.NewPCG(0, 0))
	if _, err := os.Stat(path); err == nil {
		log.Fatalf("%s exists already", path)
	}
	draw := func(name string) ([]byte, error) { //nolint:unparam // the form that Write takes
		values := make([]float32, graph.F32.Of(shapes[name]...).Len())
		for i := range values {
			if values[i] = 0.07 * (random.Float32() - 0.5); len(shapes[name]) == 1 {
				values[i]++
			}
		}
		return safetensors.FromFloats(values).Data, nil
	}
	if err := folder.At(os.Args[1])(filepath.Base(path), func(w io.Writer) error { return safetensors.Write(w, shapes, draw) }); err != nil {
		log.Fatal(err)
	}
}
