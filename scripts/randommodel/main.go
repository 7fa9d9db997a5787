// Command randommodel writes random weights for the config.json in a folder, so that a model of any
// size can be timed with no download.
package main

import (
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: randommodel FOLDER")
	}
	path, random := filepath.Join(os.Args[1], "model.safetensors"), rand.New(rand.NewPCG(0, 0))
	if _, err := os.Stat(path); err == nil {
		log.Fatalf("%s exists already", path)
	}
	if err := modeltest.WriteWeights(os.Args[1], func(_, _ int) float32 { return 0.07 * (random.Float32() - 0.5) }); err != nil {
		log.Fatal(err)
	}
}
