// Package modeltest gives tests a device, the small models, and what PyTorch computes with them.
package modeltest

import (
	"cmp"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/kernel"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// Families names the small random models.
var Families = []string{"llama", "qwen2", "qwen3", "mistral"}

// Real names the pretrained model, SmolLM2-135M-Instruct.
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

// Dir returns a test model's folder. For Real that is RLPIPE_TEST_MODEL, and the test is skipped if it is not set.
func Dir(t testing.TB, name string) string {
	if name == Wide {
		return writeWide(t)
	}
	if name != Real {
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

// Device returns the device that RLPIPE_DEVICE names, or the CPU.
func Device(t testing.TB) *xla.Device {
	t.Helper()
	return Must(device())(t)
}

// Runtime computes in dtype as the stages would.
func Runtime(t testing.TB, dtype string) model.Runtime {
	t.Helper()
	return Must(model.NewRuntime(Device(t), dtype, cmp.Or(os.Getenv("RLPIPE_KERNELS"), "auto")))(t)
}

// Runtimes returns a runtime in dtype for each set of kernels that the device supports,
// and then one for plain StableHLO.
func Runtimes(t testing.TB, dtype string) []model.Runtime {
	t.Helper()
	var sets []string
	if Device(t).IsCPU() {
		sets = kernel.InstructionSets(graph.DType(dtype))
	}
	var runtimes []model.Runtime
	for _, set := range append(sets, model.NoKernels) {
		runtimes = append(runtimes, Must(model.NewRuntime(Device(t), dtype, set))(t))
	}
	return runtimes
}

// Load loads a model until the test ends.
func Load(t testing.TB, runtime model.Runtime, name string) *model.Model {
	t.Helper()
	m := Must(runtime.Load(Dir(t, name)))(t)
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
		Check(t, err)
		return value
	}
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Trainable loads a model in float32 until the test ends, so that every weight can be trained.
func Trainable(t testing.TB, runtime model.Runtime, name string) *model.Model {
	t.Helper()
	m := Must(runtime.LoadTrainable(Dir(t, name), nil))(t)
	t.Cleanup(m.Free)
	return m
}

// Adapted loads a model with the trainable adapter that its goldens were made with.
func Adapted(t testing.TB, runtime model.Runtime, name string) *model.Model {
	t.Helper()
	m := Load(t, runtime, name)
	if name == "llama" { // llama's adapter was saved by PEFT
		Check(t, adapter.Load(m, Dir(t, "llama-adapter"), true))
		return m
	}
	lora := adapter.NewLoRA(m.Config, 4, 12, 0)
	size := ReadGolden(t, name).AdapterSize
	for weight, tensor := range lora.Tensors {
		values := tensor.Floats()
		for i := range values {
			values[i] = Uniform(i) * size
		}
		lora.Tensors[weight] = safetensors.FromFloats(values, tensor.Dims...)
	}
	Check(t, lora.AttachTo(m, graph.F32))
	return m
}
