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
	"sync"
	"testing"
	"time"
)

// A mockVLLM follows vLLM's API. Each completion is a token that comes from the request's seed, and the stop token.
type mockVLLM struct {
	withoutTokenIDs bool
	forgetful       bool // it loses an adapter after its first use, as when another shard unloads it

	mu          sync.Mutex
	adapters    map[string]string // the name of each one's folder, by the name that it is served under
	loaded      []string          // the names under which adapters were loaded, in order
	sampledFrom []string          // for each completion, the folder of its adapter, or "" for the base model
	inFlight    int
	maxInFlight int
}

// A vllmRequest has the keys of all the routes.
type vllmRequest struct {
	Model          string
	Prompt         []int
	Seed           int
	ReturnTokenIDs bool   `json:"return_token_ids"`
	AdapterName    string `json:"lora_name"`
	AdapterPath    string `json:"lora_path"`
}

func (m *mockVLLM) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request vllmRequest
	_ = json.NewDecoder(r.Body).Decode(&request) // the request for the models has no body
	m.linger()
	if r.Header.Get("Authorization") != "Bearer s3cret" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	switch r.URL.Path {
	case "/v1/models":
		_, _ = io.WriteString(w, `{"data": [{"id": "llama", "owned_by": "vllm", "parent": null, "max_model_len": 256}]}`)
	case "/v1/load_lora_adapter":
		w.WriteHeader(m.loadAdapter(request))
	case "/v1/unload_lora_adapter":
		delete(m.adapters, request.AdapterName)
	case "/v1/completions":
		m.complete(w, request)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// linger holds a request for a moment, so that those which are sent at once overlap and can be counted.
func (m *mockVLLM) linger() {
	m.mu.Lock()
	m.inFlight++
	m.maxInFlight = max(m.maxInFlight, m.inFlight)
	m.mu.Unlock()

	time.Sleep(5 * time.Millisecond)

	m.mu.Lock()
	m.inFlight--
	m.mu.Unlock()
}

func (m *mockVLLM) loadAdapter(request vllmRequest) (status int) {
	if request.AdapterName == "" {
		return http.StatusBadRequest
	}
	_, err := os.Stat(filepath.Join(request.AdapterPath, "adapter_config.json"))
	if err != nil || !filepath.IsAbs(request.AdapterPath) {
		return http.StatusNotFound
	}
	m.adapters[request.AdapterName] = filepath.Base(request.AdapterPath)
	m.loaded = append(m.loaded, request.AdapterName)
	return http.StatusOK
}

func (m *mockVLLM) complete(w http.ResponseWriter, request vllmRequest) {
	folder, isAdapter := m.adapters[request.Model]
	if len(request.Prompt) == 0 || request.Model != "llama" && !isAdapter {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	m.sampledFrom = append(m.sampledFrom, folder)
	if m.forgetful {
		delete(m.adapters, request.Model)
	}
	tokenIDs := "null"
	if request.ReturnTokenIDs && !m.withoutTokenIDs {
		tokenIDs = fmt.Sprintf("[%d, 2]", 3+request.Seed%250)
	}
	fmt.Fprintf(w, `{"choices": [{"text": "?", "finish_reason": "stop", "token_ids": %s, `+
		`"logprobs": {"token_logprobs": [-5.5, -5.25]}}]}`, tokenIDs)
}

// startVLLM serves a mock until the test ends, and returns its URL.
func (s shell) startVLLM(mock *mockVLLM) string {
	mock.adapters = map[string]string{}
	host := httptest.NewServer(mock)
	s.Cleanup(host.Close)
	return host.URL
}

// loopOnServer is three steps of training with eight rollouts each, which the server at url samples.
func loopOnServer(url, run, update string) string {
	sample := draw + " --quiet --concurrency 3 --server " + url
	stages := pipe(ask(3)+" --quiet", sample, score, "advantage", update+" --quiet")
	return in(run, "export RLPIPE_API_KEY=s3cret; "+stages)
}

func TestAServerSamplesEachStepFromItsPolicy(t *testing.T) {
	s := newShell(t)
	mock := &mockVLLM{}
	url := s.startVLLM(mock)
	s.run(loopOnServer(url, "run", learn))

	var want []string
	for _, folder := range []string{"", "000001", "000002"} {
		want = append(want, slices.Repeat([]string{folder}, 8)...)
	}
	s.want(slices.Equal(mock.sampledFrom, want), "each step is sampled from its version", mock.sampledFrom)
	s.want(len(mock.adapters) == 0, "all adapters are unloaded", mock.adapters)
	s.want(mock.maxInFlight <= 3, "--concurrency holds", mock.maxInFlight)
	last := s.rollouts("run")[23]
	if len(last.Tokens) != 2 || last.Logprobs[1] != -5.25 || last.Policy != 2 || len([]rune(last.Completion)) != 1 {
		t.Errorf("the last rollout is %+v", last)
	}
	s.wantSameWeights(false, "run/policy/000001", "run/latest")
	s.run("! grep -r s3cret run")

	// Each of the six requests now has to load the adapter, and both shards must use one name for it.
	mock.loaded = nil
	mock.forgetful = true
	for _, shard := range []string{"0/2", "1/2"} {
		s.run("prompts data.jsonl | RLPIPE_API_KEY=s3cret sample --run run --concurrency 1 --shard " + shard +
			" --server " + url)
	}
	if len(mock.loaded) != 6 || len(slices.Compact(slices.Clone(mock.loaded))) != 1 {
		t.Errorf("two shards loaded one version as %q", mock.loaded)
	}
}

func TestAServerThatCannotSampleTheRunIsRefused(t *testing.T) {
	s := newShell(t)
	url := s.startVLLM(&mockVLLM{})
	fullTraining := s.start(loopOnServer(url, "full", learn+" --lora-rank 0"))()
	s.match(fullTraining.stderr, `\Asample: policy 1 is a whole model`)

	otherBase := s.start("export RLPIPE_MODEL=qwen2; " + loopOnServer(url, "qwen", learn))()
	s.match(otherBase.stderr, `\Asample: the server's model is llama, and .*qwen2; serve`)

	textOnly := s.start(loopOnServer(s.startVLLM(&mockVLLM{withoutTokenIDs: true}), "other", learn))()
	s.match(textOnly.stderr, `\Asample: .* does not return token ids`)
}

func TestAModelThatWouldNotBeAskedIsRefused(t *testing.T) {
	s := newShell(t)
	host := httptest.NewServer(http.NotFoundHandler())
	defer host.Close()
	for script, want := range map[string]string{
		"sample data.jsonl --policy best --server " + host.URL: `--policy best needs --run`,
		"sample data.jsonl --run rnu --server " + host.URL:     `no run at rnu yet`,
		"verify data.jsonl --judge llama":                      `need a verifier that asks a model`,
	} {
		s.match(s.start(script)().stderr, want)
	}
}
