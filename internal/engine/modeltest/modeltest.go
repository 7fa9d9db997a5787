// Package modeltest gives tests a device, the small models, and what PyTorch computes with them.
package modeltest

import (
	"cmp"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/kernel"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// Families names the small random models. Real stands for SmolLM2-135M-Instruct.
var Families = []string{"llama", "qwen2", "qwen3", "mistral"}

// Real is the name of the pretrained model's goldens.
const Real = "smollm2"

// testdata looks upwards from the working folder, so that prebuilt tests run on other machines.
func testdata(parts ...string) string {
	root, _ := os.Getwd()
	for ; root != filepath.Dir(root); root = filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "testdata", "goldens")); err == nil {
			break
		}
	}
	return filepath.Join(append([]string{root, "testdata"}, parts...)...)
}

// Dir is a model's folder. It skips the test for Real unless RLPIPE_TEST_MODEL names that model's.
func Dir(t testing.TB, name string) string {
	if name == Wide {
		return writeWide(t)
	} else if name != Real {
		return testdata("models", name)
	}
	dir := os.Getenv("RLPIPE_TEST_MODEL")
	if dir == "" {
		t.Skip("RLPIPE_TEST_MODEL is not set; make test sets it")
	}
	return dir
}

// The tests share one device, and so its compiled programs. They cannot be parallel.
var device = sync.OnceValues(func() (*xla.Device, error) {
	name := cmp.Or(os.Getenv("RLPIPE_DEVICE"), "cpu")
	if _, given := os.LookupEnv("XLA_FLAGS"); name == "cpu" && !given {
		// LLVM's optimiser would take most of these tests' time. The tests of the commands keep it.
		_ = os.Setenv("XLA_FLAGS", "--xla_backend_optimization_level=0")
	}
	return xla.Open(name, 1)
})

// Device is the one that RLPIPE_DEVICE names.
func Device(t testing.TB) *xla.Device {
	t.Helper()
	return Must(device())(t)
}

// Engine computes in dtype as the stages would.
func Engine(t testing.TB, dtype string) model.Engine {
	t.Helper()
	return Must(model.NewEngine(Device(t), dtype, cmp.Or(os.Getenv("RLPIPE_KERNELS"), "auto")))(t)
}

// Engines is every way in which the device can compute in dtype. The last is plain StableHLO.
func Engines(t testing.TB, dtype string) []model.Engine {
	t.Helper()
	var sets []string
	if Device(t).IsCPU() {
		sets = kernel.Sets(graph.DType(dtype))
	}
	var engines []model.Engine
	for _, set := range append(sets, model.NoKernels) {
		engines = append(engines, Must(model.NewEngine(Device(t), dtype, set))(t))
	}
	return engines
}

// Load loads a model until the test ends.
func Load(t testing.TB, engine model.Engine, name string) *model.Model {
	t.Helper()
	m := Must(engine.Load(Dir(t, name)))(t)
	t.Cleanup(m.Free)
	return m
}

// Compute runs a graph on values, and reads its results as float32.
func Compute(t testing.TB, outputs graph.Named, values xla.Values) map[string][]float32 {
	t.Helper()
	floats := graph.Named{}
	for name, output := range outputs {
		floats[name] = graph.Convert(output, graph.F32)
	}
	results := Must(Must(Device(t).Compile(graph.Build(floats, nil)))(t).Run(values))(t)
	defer results.Free()
	all := map[string][]float32{}
	for name, buffer := range results {
		all[name] = Must(buffer.Floats())(t)
	}
	return all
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

// Uniform is Scramble(i) as a value from -1 to 1.
func Uniform(i int) float32 { return float32(Scramble(i)>>16)/32768 - 1 }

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
