package generate

import (
	"math"
	"reflect"
	"slices"
	"testing"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

func loadHybrid(t *testing.T, runtime model.Runtime) *model.Model {
	m := mt.Must(runtime.Load(mt.ReadFamily(t, "qwen3_5").WriteModel(t)))(t)
	t.Cleanup(m.Free)
	return m
}

// checkAgainstTheTrainer fails unless each sampled token has the log-probability that it has without any cache.
func checkAgainstTheTrainer(t *testing.T, m *model.Model, requests []Request, rollouts []Rollout) {
	t.Helper()
	for i, r := range rollouts {
		for token, want := range rescore(t, m, 1, requests[i].Prompt, r.Tokens)[0].LogProbs {
			gap := math.Abs(want - float64(r.LogProbs[token]))
			wasGiven := r.LogProbs[token] == 0
			if !wasGiven && (gap > 1e-3 || math.IsNaN(gap)) {
				t.Fatalf("%s, row %d, token %d: they differ by %g", m.Runtime, i, token, gap)
			}
		}
	}
}

func TestRecurrentStatesSurvivePreemptionAndRunningAhead(t *testing.T) {
	runtime := mt.Runtime(t, "f32")
	if runtime.Kernels == model.NoKernels {
		t.Skip("XLA's own products round differently for each shape")
	}
	m := loadHybrid(t, runtime)
	requests, stops := crowd(12)
	settings := Settings{Sampling: warm, StopIDs: stops, MaxTokens: 150}
	wantTurns := takeTurns(t, &Sampler{Settings: settings, Model: m}, requests, goOn)
	checkAgainstTheTrainer(t, m, requests[:3], wantTurns[:3])
	wantRows := sample(t, m, Settings{Sampling: warm, MaxTokens: 150}, requests)

	settings.Overlap = true
	settings.TokensPerCall = 2
	for _, settings.CacheTokens = range []int{0, 400} {
		if got := takeTurns(t, &Sampler{Settings: settings, Model: m}, requests, goOn); !reflect.DeepEqual(got, wantTurns) {
			t.Errorf("the sessions differ with a cache of %d tokens", settings.CacheTokens)
		}
	}
	settings.StopIDs = nil // so that the rows outgrow the cache
	if got := sample(t, m, settings, requests); !reflect.DeepEqual(got, wantRows) {
		t.Error("the rows differ in a small cache")
	}
}

// checkPromptsCutBetweenPasses has two rows for each prompt. The first pass of prefill ends one token short of the
// second prompt's shared part, so the next pass starts with less than the convolution's width.
func checkPromptsCutBetweenPasses(t *testing.T, sampling model.Runtime, family string) {
	dir := mt.ReadFamily(t, family).WriteModel(t)
	sampled := mt.Must(sampling.Load(dir))(t)
	defer sampled.Free()
	trained := mt.Must(mt.Runtime(t, "f32").Load(dir))(t)
	defer trained.Free()

	var requests []Request
	for _, sharedTokens := range []int{300, prefillChunk - 300 + 1, 0, 1} {
		prompt := make([]int32, sharedTokens+1)
		for i := range prompt {
			prompt[i] = int32(mt.Scramble(sharedTokens+i) % 275)
		}
		requests = append(requests, Request{Prompt: prompt, Seed: 1}, Request{Prompt: prompt, Seed: 2})
	}
	rollouts := sample(t, sampled, Settings{Sampling: warm, MaxTokens: 6}, requests)
	checkAgainstTheTrainer(t, trained, requests, rollouts)
}

func TestAPromptsStateGoesFromOnePrefillPassToTheNext(t *testing.T) {
	checkPromptsCutBetweenPasses(t, mt.Runtime(t, "f32"), "qwen3_5")
}

func TestPrefillInChunksNeedsNoFurtherPrograms(t *testing.T) {
	runtime := mt.Must(model.NewRuntime(mt.Device(t), "f32", model.NoKernels))(t)
	s := &Sampler{Settings: Settings{FewShapes: true}, Model: loadHybrid(t, runtime)}
	var tokens []uncachedToken
	for _, length := range slices.Concat([]int{3000, 65}, slices.Repeat([]int{3}, 100)) {
		token := uncachedToken{context: nn.Context{Own: nn.Span{Sequence: &nn.Sequence{}}}}
		tokens = append(tokens, slices.Repeat([]uncachedToken{token}, length)...)
	}
	passes := 0
	for ; len(tokens) > 0; passes++ {
		taken, size := s.nextPass(tokens)
		lengths := map[*nn.Sequence]int{}
		for _, token := range tokens[:taken] {
			lengths[token.context.Own.Sequence]++
		}
		chunks := 0
		for _, length := range lengths {
			chunks += nn.Chunks(length)
		}
		if chunks > nn.Chunks(size) {
			t.Fatalf("a pass of size %d has %d chunks", size, chunks)
		}
		tokens = tokens[taken:]
	}
	if passes > 5 {
		t.Errorf("149 chunks took %d passes", passes)
	}
}

func TestTheMemoryPlanCountsRecurrentStates(t *testing.T) {
	// Qwen3.5-4B has 8.41 GB of weights. Eight layers keep 4 heads of 256 keys and values in bfloat16.
	// The other 24 keep 32 matrices of 128 by 128, and 3 inputs of 8,192 channels, in float32.
	const tokenBytes, stateBytes = 8 * 4 * 256 * 2 * 2, 24 * (32*128*128 + 3*8192) * 4
	config := mt.Must(model.ParseConfig([]byte(`{"model_type": "qwen3_5_text", "hidden_size": 2560,
		"intermediate_size": 9216, "num_hidden_layers": 32, "num_attention_heads": 16, "vocab_size": 248320,
		"tie_word_embeddings": true, "max_position_embeddings": 262144}`)))(t)
	gpus := GPUs{Count: 1, Bytes: 80e9}
	for _, maxTokens := range []int{1024, 16384} {
		plan := mt.Must(Settings{MaxTokens: maxTokens}.PlanMemory(config, g.BF16, gpus))(t)
		states := float64(plan.States * stateBytes)
		cache := states + float64(plan.CacheTokens*tokenBytes)
		t.Logf("%d tokens: %+v", maxTokens, plan)
		if math.Abs(cache-(80e9-2*8.41e9)/4) > 0.1e9 || float64(plan.Bytes) < cache+8.41e9 {
			t.Errorf("for %d tokens, the cache takes %.2g of %d bytes", maxTokens, cache, plan.Bytes)
		}
		if states < cache/4 || (states > cache/2) != (maxTokens == 1024) {
			t.Errorf("for %d tokens, the states take %.2g of %.2g bytes", maxTokens, states, cache)
		}
	}
}
