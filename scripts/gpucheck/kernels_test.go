package main

import (
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

// No CPU runs these trials, so a shape that does not load would first show on a card.
func TestEachKernelTrialKeepsItsModelsHeads(t *testing.T) {
	for _, m := range slices.Concat(shapes.Models, cappedAndWithSinks) {
		want := nn.Heads{Queries: m.Heads, Keys: m.KVHeads, Size: m.HeadDim, HasSinks: m.Family == "gpt_oss"}
		if m.Family == "gemma2" {
			want.Cap = 50
		}
		hasHeads := func(layer model.Layer) bool { return layer.Heads() == want }
		if !slices.ContainsFunc(kernelTrial{Shape: m}.config().Layers, hasHeads) {
			t.Errorf("%s has no layer with %+v", m.Name, want)
		}
	}
}
