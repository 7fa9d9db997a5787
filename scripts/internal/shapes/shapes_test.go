package shapes

import (
	"math"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
)

// The counts are those on the models' cards.
func TestModelsHaveThePublishedNumberOfWeights(t *testing.T) {
	billions := map[string]float64{"0.5B": 0.49, "1.5B": 1.54, "7B": 7.61, "32B": 32.5, "Qwen3-0.6B": 0.6}
	for _, m := range Models {
		all, matrices := 0, 0
		for _, weight := range m.Config().Weights() {
			size := graph.F32.Of(weight.Dims...).Len()
			all += size
			if weight.IsLinear {
				matrices += size
			}
		}
		if math.Abs(float64(all)/1e9/billions[m.Name]-1) > 0.01 {
			t.Errorf("%s has %d weights", m.Name, all)
		}
		if want := matrices + m.Vocab*m.Hidden; m.MatrixWeights() != want {
			t.Errorf("%s multiplies by %d weights, want %d", m.Name, m.MatrixWeights(), want)
		}
	}
}

func TestRooflinesOfAWorkedExample(t *testing.T) {
	m := Model{Hidden: 4, Intermediate: 8, Layers: 1, Heads: 2, KVHeads: 1, HeadDim: 2, Vocab: 10}
	w := Workload{Model: m, Rows: 8, Tokens: 16}

	// The layer has 144 weights and the head 40. A token's key and value take 8 bytes.
	if got, want := w.DecodeBytes(5), 2*184+8*(2+8*5); got != want {
		t.Errorf("decoding reads %d bytes, want %d", got, want)
	}
	// There are 2 prompt tokens, 112 completion tokens and 1,010 pairs.
	if got, want := w.TrainFLOPs(), float64(4*(144*114+40*112)+1010*48); got != want {
		t.Errorf("training takes %g operations, want %g", got, want)
	}
}
