//go:build families

package model_test

import (
	"cmp"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/engine/modeldir"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/hf/hub"
	"github.com/rlpipe/rlpipe/internal/sys/jsonfile"
)

// download skips the test if the hub does not serve a model. A fault in rlpipe's own client does not skip it.
func download(t *testing.T, name string) (dir string) {
	snapshot, err := hub.Resolve(t.Context(), name, "", nil)
	if err == nil {
		return snapshot.Dir
	}
	endpoint := strings.TrimSuffix(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	if !hub.Offline() {
		client := http.Client{Timeout: time.Minute}
		response, headErr := client.Head(endpoint + "/" + name + "/resolve/main/model.safetensors")
		if headErr == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			t.Fatalf("the hub serves %s, but the download failed: %v", name, err)
		}
	}
	t.Skip(err)
	return ""
}

func TestFamiliesIncludeThePretrainedGPT2(t *testing.T) {
	var family mt.Family
	mt.Check(t, jsonfile.Read("../../../testdata/goldens/gpt2.json", &family))
	stored := modeldir.Stored{Dir: download(t, "openai-community/gpt2"), Adapter: family.WriteAdapter(t)}
	s := subject{Family: family, Stored: stored}
	runtime := mt.Runtime(t, "f32")
	adapted := s.adapted(t, runtime, true)

	greedy := generate.Settings{Sampling: nn.Sampling{TopP: 1}, MaxTokens: len(s.Examples[0].Completion)}
	sampler := generate.Sampler{Settings: greedy, Model: adapted}
	defer sampler.Free()
	var requests []generate.Request
	for _, e := range s.Examples {
		requests = append(requests, generate.Request{Prompt: e.Prompt})
	}
	for i, rollout := range mt.Must(sampler.Sample(t.Context(), requests, nil))(t) {
		if !slices.Equal(rollout.Tokens, s.Examples[i].Completion) {
			t.Errorf("row %d: sampled %v, want %v", i, rollout.Tokens, s.Examples[i].Completion)
		}
	}
	s.compareTraining(t, adapted, s.LoRA)
	s.compareTraining(t, s.trainable(t, runtime), s.Full)
}
