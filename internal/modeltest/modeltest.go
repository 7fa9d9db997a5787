// Package modeltest gives tests a device, the small models, and what PyTorch computes with them.
package modeltest

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/rlpipe/rlpipe/internal/model"
)

// Families names the small random models. Real stands for SmolLM2-135M-Instruct.
var Families = []string{"llama", "qwen2", "qwen3", "mistral"}

// Real is the name of the pretrained model's goldens.
const Real = "smollm2"

func testdata(parts ...string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(here), "..", "..", "testdata"}, parts...)...)
}

// Dir is a model's folder. It skips the test for Real unless RLPIPE_TEST_MODEL names that model's.
func Dir(t testing.TB, name string) string {
	if name != Real {
		return testdata("models", name)
	}
	dir := os.Getenv("RLPIPE_TEST_MODEL")
	if dir == "" {
		t.Skip("RLPIPE_TEST_MODEL is not set; make test sets it")
	}
	return dir
}

var engines sync.Map // so that tests share compiled programs

// Engine computes in dtype, on the device that RLPIPE_DEVICE names. Tests that use it cannot be parallel.
func Engine(t testing.TB, dtype string) model.Engine {
	t.Helper()
	if engine, found := engines.Load(dtype); found {
		return engine.(model.Engine)
	}
	device := os.Getenv("RLPIPE_DEVICE")
	if device == "" {
		device = "cpu"
	}
	engine := Must(model.OpenEngine(device, dtype))(t)
	engines.Store(dtype, engine)
	return engine
}

// Must fails the test on an error: Must(f())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Golden is what scripts/model_goldens.py stores for one model.
type Golden struct {
	Examples []struct {
		Prompt, Completion []int32
		Temperature        float32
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
	Grads             map[string][]float64 // sketches
}

// ReadGolden reads a model's goldens.
func ReadGolden(t testing.TB, name string) (golden Golden) {
	t.Helper()
	if err := json.Unmarshal(Must(os.ReadFile(testdata("goldens", name+".json")))(t), &golden); err != nil {
		t.Fatal(err)
	}
	return golden
}

// Scramble is the script's i-th fixed number.
func Scramble(i int) uint32 {
	x := uint32(i+1) * 0x2545F491
	return (x ^ x>>15) * 0x2C1B3C6D
}

// Sketch is the script's count sketch: the distance between two estimates that between their tensors.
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
		difference, size = math.Hypot(difference, float64(got[i]-want[i])), math.Hypot(size, float64(want[i]))
	}
	if difference == 0 {
		return 0
	} else if math.IsNaN(difference) {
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
