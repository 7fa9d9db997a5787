package generate

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// joinedRuntime spreads models over a number of CPU devices.
func joinedRuntime(t *testing.T, devices int, kernels string) model.Runtime {
	mt.Device(t) // it chooses XLA's flags
	return mt.Must(model.NewRuntime(mt.Must(xla.Open("cpu", devices))(t).Joined(), "f32", kernels))(t)
}

func TestASplitModelMatchesTransformers(t *testing.T) {
	runtime := joinedRuntime(t, 2, "auto")
	for _, name := range mt.Families {
		want := mt.ReadGolden(t, name).Greedy
		m := mt.Load(t, runtime, name)
		for i, got := range sample(t, m, Settings{Sampling: greedy, MaxTokens: 24}, goldenRequests(t, name)) {
			if !slices.Equal(got.Tokens, want[i]) {
				t.Errorf("%s, prompt %d: got %v, want %v", name, i, got.Tokens, want[i])
			}
		}
	}
}

func randomValues(random *rand.Rand, dims []int) safetensors.Tensor {
	values := make([]float32, g.F32.Of(dims...).Len())
	for i := range values {
		values[i] = float32(random.NormFloat64()) / 4
	}
	return safetensors.FromFloats(values, dims...)
}

// writeBiasedModel writes a model with a bias in every linear layer, and with fewer key heads than four devices.
func writeBiasedModel(t *testing.T, random *rand.Rand) (dir string, config *model.Config) {
	const text = `{"model_type": "llama", "vocab_size": 275, "hidden_size": 24, "intermediate_size": 40,
		"num_hidden_layers": 2, "num_attention_heads": 8, "num_key_value_heads": 2, "head_dim": 4,
		"attention_bias": true, "mlp_bias": true}`
	dir = t.TempDir()
	mt.Check(t, os.WriteFile(filepath.Join(dir, model.ConfigFile), []byte(text), 0o666))
	config = mt.Must(model.ReadConfig(dir))(t)
	file := mt.Must(os.Create(filepath.Join(dir, model.WeightsFile)))(t)
	shapes := config.Shapes()
	data := func(name string) ([]byte, error) { return randomValues(random, shapes[name]).Data, nil }
	mt.Check(t, safetensors.Write(file, shapes, data))
	mt.Check(t, file.Close())
	return dir, config
}

func TestASplitModelSamplesAsOneDeviceDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	dir, config := writeBiasedModel(t, random)
	adapters := []adapter.Stored{{}} // the model goes from no adapter through two versions of one
	for range 2 {
		lora := adapter.NewLoRA(config, 4, 4, 0)
		for name, tensor := range lora.Tensors {
			lora.Tensors[name] = randomValues(random, tensor.Dims)
		}
		adapters = append(adapters, lora)
	}
	requests, _ := crowd(6)
	// These are a GPU's settings, so the devices add up their parts inside the decoding loop.
	settings := Settings{Sampling: warm, MaxTokens: 12, MaxRows: 8, TokensPerCall: 4, Overlap: true}

	whole := mt.Must(mt.Runtime(t, "f32").Load(dir))(t)
	defer whole.Free()
	split := mt.Must(joinedRuntime(t, 4, model.NoKernels).Load(dir))(t)
	defer split.Free()
	for version, stored := range adapters {
		mt.Check(t, stored.AttachTo(whole, g.F32))
		mt.Check(t, stored.AttachTo(split, g.F32))
		want := sample(t, whole, settings, requests)
		for i, got := range sample(t, split, settings, requests) {
			if !slices.Equal(got.Tokens, want[i].Tokens) {
				t.Fatalf("version %d, row %d: got %v, want %v", version, i, got.Tokens, want[i].Tokens)
			}
			if gap := mt.MaxGap(got.LogProbs, want[i].LogProbs); gap > 1e-5 {
				t.Errorf("version %d, row %d: the log-probabilities differ by %g", version, i, gap)
			}
		}
	}
}

func TestAModelThatDoesNotDivideIsRefused(t *testing.T) {
	for _, test := range []struct {
		name    string
		devices int
		want    string
	}{
		{"llama", 4, "6 attention heads over 2 key heads"},
		{"llama", 3, "6 attention heads over 2 key heads"},
		{"qwen3", 3, "MLP has a width of 50"},
	} {
		_, err := mt.Must(model.ReadConfig(mt.Dir(t, test.name)))(t).Split(test.devices)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s on %d devices: got the error %v, want %q", test.name, test.devices, err, test.want)
		}
	}
}
