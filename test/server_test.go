package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A mockVLLM follows vLLM's API. Its tokens come from the request's seed.
type mockVLLM struct {
	sync.Mutex
	adapters        map[string]string
	sampled         []string // the folder of each completion's adapter
	busy, mostBusy  int
	withoutTokenIDs bool
	loaded          []string // the names, in order
	forgetful       bool     // it loses an adapter after its first use, as when another shard unloads it
}

func (m *mockVLLM) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Model     string
		Name      string `json:"lora_name"`
		Path      string `json:"lora_path"`
		Prompt    []int
		Seed      int
		ReturnIDs bool `json:"return_token_ids"`
	}
	_ = json.NewDecoder(r.Body).Decode(&body)
	m.Lock()
	m.busy++
	m.mostBusy = max(m.mostBusy, m.busy)
	m.Unlock()
	time.Sleep(5 * time.Millisecond)
	m.Lock()
	defer m.Unlock()
	m.busy--
	_, err := os.Stat(filepath.Join(body.Path, "adapter_config.json"))
	switch route := strings.TrimPrefix(r.URL.Path, "/v1/"); {
	case r.Header.Get("Authorization") != "Bearer s3cret":
		w.WriteHeader(http.StatusUnauthorized)
	case route == "models":
		_, _ = io.WriteString(w, `{"data": [{"id": "llama", "owned_by": "vllm", "parent": null, "max_model_len": 256}]}`)
	case route == "load_lora_adapter" && body.Name == "":
		w.WriteHeader(http.StatusBadRequest)
	case route == "load_lora_adapter" && err == nil && filepath.IsAbs(body.Path):
		m.adapters[body.Name] = filepath.Base(body.Path)
		m.loaded = append(m.loaded, body.Name)
	case route == "unload_lora_adapter":
		delete(m.adapters, body.Name)
	case route == "completions" && len(body.Prompt) > 0 && (body.Model == "llama" || m.adapters[body.Model] != ""):
		ids := fmt.Sprintf("[%d, 2]", 3+body.Seed%250)
		if m.sampled = append(m.sampled, m.adapters[body.Model]); m.withoutTokenIDs || !body.ReturnIDs {
			ids = "null"
		}
		if m.forgetful {
			delete(m.adapters, body.Model)
		}
		fmt.Fprintf(w, `{"choices": [{"text": "?", "finish_reason": "stop", "token_ids": %s, "logprobs": {"token_logprobs": [-5.5, -5.25]}}]}`, ids)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func TestAServerSamplesEachStepFromItsPolicy(t *testing.T) {
	s, mock := newShell(t), &mockVLLM{adapters: map[string]string{}}
	host := httptest.NewServer(mock)
	defer host.Close()
	loop := func(run, update string) string {
		return in(run, "export RLPIPE_API_KEY=s3cret; "+pipe(ask(3)+" --quiet", draw+" --quiet --concurrency 3 --server "+host.URL, score, "advantage", update+" --quiet"))
	}
	s.run(loop("run", learn))
	want := strings.Repeat(" ", 8) + strings.Repeat("000001 ", 8) + strings.Repeat("000002 ", 8)
	if got := strings.Join(mock.sampled, " ") + " "; got != want || len(mock.adapters) > 0 || mock.mostBusy > 3 {
		t.Errorf("sampled from %q, left %v, and had %d requests at once", got, mock.adapters, mock.mostBusy)
	}
	if r := s.rollouts("run")[23]; len(r.Tokens) != 2 || r.Logprobs[1] != -5.25 || r.Policy != 2 || len([]rune(r.Completion)) != 1 {
		t.Errorf("the last rollout is %+v", r)
	}
	s.wantSameWeights(false, "run/policy/000001", "run/latest")
	s.run("! grep -r s3cret run")

	mock.loaded, mock.forgetful = nil, true
	for _, shard := range []string{"0/2", "1/2"} {
		s.run("prompts data.jsonl | RLPIPE_API_KEY=s3cret sample --run run --concurrency 1 --shard " + shard + " --server " + host.URL)
	}
	if len(mock.loaded) != 6 || len(slices.Compact(slices.Clone(mock.loaded))) != 1 {
		t.Errorf("two shards loaded one version as %q", mock.loaded)
	}
	mock.forgetful = false

	s.match(s.start(loop("full", learn+" --lora-rank 0"))().stderr, `\Asample: policy 1 is a whole model`)
	s.match(s.start("export RLPIPE_MODEL=qwen2; "+loop("qwen", learn))().stderr, `\Asample: the server's model is llama, and .*qwen2; serve`)
	mock.withoutTokenIDs = true
	s.match(s.start(loop("other", learn))().stderr, `\Asample: .* does not return token ids`)
}

func TestAModelThatWouldNotBeAskedIsRefused(t *testing.T) {
	s := newShell(t)
	host := httptest.NewServer(http.NotFoundHandler())
	defer host.Close()
	s.match(s.start("sample data.jsonl --policy best --server "+host.URL)().stderr, `--policy best needs --run`)
	s.match(s.start("sample data.jsonl --run rnu --server "+host.URL)().stderr, `no run at rnu yet`)
	s.match(s.start("verify data.jsonl --judge llama")().stderr, `need a verifier that asks a model`)
}
