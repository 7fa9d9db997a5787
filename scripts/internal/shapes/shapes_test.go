package shapes

import (
	"math"
	"testing"
)

// The counts are those on the models' cards, without any vision tower.
func TestModelsHaveThePublishedNumberOfWeights(t *testing.T) {
	billions := map[string]float64{
		"0.5B": 0.49, "1.5B": 1.54, "7B": 7.61, "32B": 32.5,
		"Qwen3-0.6B": 0.6, "Qwen3-30B-A3B": 30.5, "Qwen3.5-4B": 4.2, "Gemma-3-4B": 3.88,
	}
	for _, m := range Models {
		count := m.Config().CountWeights()
		if math.Abs(float64(count)/1e9/billions[m.Name]-1) > 0.01 {
			t.Errorf("%s has %d weights", m.Name, count)
		}
	}

	embeddingAndHead := 2 * Qwen3Experts.headWeights()
	active := layerWeights(Qwen3Experts.Config(), 1) + embeddingAndHead
	if math.Abs(active/3.3e9-1) > 0.02 {
		t.Errorf("%s has %g active weights", Qwen3Experts.Name, active)
	}
}

func TestRooflinesOfWorkedExamples(t *testing.T) {
	// A dense layer has 144 weights and the head 40. A token's key and value take 8 bytes.
	// There are 2 prompt tokens and 112 completion tokens, and a pair of a query and a key takes 48 operations.
	for _, c := range []struct {
		name, family, more string
		bytes, flops       int
	}{
		{"dense", "qwen2", "", 2*184 + 8*(2+8*5), 4*(144*114+40*112) + 48*(3+8*133)},
		{
			"a window of 6", "mistral", `{"sliding_window": 6}`,
			2*184 + 8*(1+8*5), 4*(144*114+40*112) + 48*(3+8*(3+4+5+6*11)),
		},
		{ // Attention has 48 weights, the router 8 and each expert 96. 8 rows miss an expert once in 256 times.
			"one of two experts", "mixtral", `{"num_local_experts": 2, "num_experts_per_tok": 1}`,
			2*(56+191+40) + 8*(2+8*5), 4*(152*114+40*112) + 48*(3+8*133),
		},
	} {
		m := Model{
			Family: c.family, More: c.more,
			Hidden: 4, Intermediate: 8, Layers: 1, Heads: 2, KVHeads: 1, HeadDim: 2, Vocab: 10,
		}
		w := Workload{Model: m, Rows: 8, Tokens: 16}
		if got := w.DecodeBytes(5); got != c.bytes {
			t.Errorf("%s: decoding moves %d bytes, want %d", c.name, got, c.bytes)
		}
		if got := w.TrainFLOPs(); got != float64(c.flops) {
			t.Errorf("%s: training takes %g operations, want %d", c.name, got, c.flops)
		}
	}
}
