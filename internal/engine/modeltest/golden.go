package modeltest

import (
	"encoding/json"
	"math"
	"os"
	"testing"
)

// Golden is what scripts/model_goldens.py stores for one model.
type Golden struct {
	Examples []struct {
		Prompt, Completion []int32
		Temperature        float32
		Seed               uint64 // set only if the completion was sampled
		Trained            []int
		Advantages         []float64
	}
	Greedy      [][]int32
	Full, LoRA  Measured
	AdamW, SGD  map[string][]float64
	AdapterSize float32 `json:"adapter_size"`
}

// Measured is a forward and a backward pass over the examples' trained tokens.
type Measured struct {
	EntropyBonus      float64 `json:"entropy_bonus"`
	LogProbs, Entropy []float64
	Grads             map[string][]float64 // each gradient's [Sketch]
}

// ReadGolden reads a model's goldens.
func ReadGolden(t testing.TB, name string) (golden Golden) {
	t.Helper()
	data := Must(os.ReadFile(testdata("goldens", name+".json")))(t)
	Check(t, json.Unmarshal(data, &golden))
	return golden
}

// Scramble is the i-th of some fixed pseudo-random numbers, which scripts/model_goldens.py computes too.
func Scramble(i int) uint32 {
	x := uint32(i+1) * 0x2545F491
	return (x ^ x>>15) * 0x2C1B3C6D
}

// Uniform is Scramble(i) as a value from -1 to 1.
func Uniform(i int) float32 { return float32(Scramble(i)>>16)/32768 - 1 }

// Sketch reduces a tensor to 16 sums with random signs, as the script does. The distance between two sketches
// estimates the distance between their tensors, so goldens need not hold whole gradients.
func Sketch(values []float32) []float64 {
	sums := make([]float64, 16)
	for i, v := range values {
		bits := Scramble(i)
		sums[bits>>20%16] += float64(v) * (1 - 2*float64(bits>>31))
	}
	return sums
}

// Distance is |got - want| / |want|. It is infinite for different lengths or NaN.
func Distance[T float32 | float64](got, want []T) float64 {
	if len(got) != len(want) {
		return math.Inf(1)
	}
	var difference, size float64
	for i := range want {
		difference = math.Hypot(difference, float64(got[i]-want[i]))
		size = math.Hypot(size, float64(want[i]))
	}
	if difference == 0 {
		return 0
	}
	if math.IsNaN(difference) {
		return math.Inf(1)
	}
	return difference / size
}

// MaxGap is the largest difference between two values in the same place. It is infinite for
// different lengths or NaN.
func MaxGap[T float32 | float64](got, want []T) float64 {
	gap := 0.0
	for i := range min(len(got), len(want)) {
		gap = max(gap, math.Abs(float64(got[i]-want[i])))
	}
	if len(got) != len(want) || math.IsNaN(gap) {
		return math.Inf(1)
	}
	return gap
}
