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
	dir := os.Args[1]
	path := filepath.Join(dir, "model.safetensors")
	if _, err := os.Stat(path); err == nil {
		log.Fatalf("%s exists already", path)
	}
	random := rand.New(rand.NewPCG(0, 0))
	noise := func(_, _ int) float32 { return 0.07 * (random.Float32() - 0.5) }
	if err := modeltest.WriteWeights(dir, noise); err != nil {
		log.Fatal(err)
	}
}
