package generate

import (
	"cmp"
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/train"
)

var greedy, warm = nn.Sampling{TopP: 1}, nn.Sampling{Temperature: 1, TopP: 1}

func sample(t *testing.T, m *model.Model, settings Settings, requests []Request) []Rollout {
	t.Helper()
	s := &Sampler{Settings: settings, Model: m}
	defer s.Free()
	return mt.Must(s.Sample(t.Context(), requests, nil))(t)
}

func goldenRequests(t *testing.T, name string) (requests []Request) {
	for i, e := range mt.ReadGolden(t, name).Examples {
		requests = append(requests, Request{Prompt: e.Prompt, Seed: uint64(i)})
	}
	return requests
}

// scored is what the trainer, which has no cache, makes of completions.
func scored(t *testing.T, m *model.Model, temperature float32, prompts, completions [][]int32) (examples []*train.Example) {
	for i, completion := range completions {
		e := &train.Example{Prompt: prompts[i], Completion: completion, Temperature: temperature, Row: loss.Row{Tokens: make([]loss.Token, len(completion))}}
		for at := range completion {
			e.Trained = append(e.Trained, at)
		}
		examples = append(examples, e)
	}
	if err := train.Score(t.Context(), m, examples, 512, func(t *loss.Token, logProb, entropy float64) { t.LogProb, t.Entropy = logProb, entropy }); err != nil {
		t.Fatal(err)
	}
	return examples
}

func TestGreedyTokensMatchTransformers(t *testing.T) {
	for i, engine := range mt.Engines(t, "f32") {
		for _, name := range append(slices.Clone(mt.Families), mt.Wide, mt.Real) {
			if name == mt.Real && i > 0 {
				continue
			}
			t.Run(engine.Kernels+"/"+name, func(t *testing.T) {
				want := mt.ReadGolden(t, name).Greedy
				for i, got := range sample(t, mt.Load(t, engine, name), Settings{Sampling: greedy, MaxTokens: 24}, goldenRequests(t, name)) {
					if !slices.Equal(got.Tokens, want[i]) || got.Finish != Length {
						t.Errorf("prompt %d: got %v (%s), want %v", i, got.Tokens, got.Finish, want[i])
					}
				}
			})
		}
	}
}

// With unchanged weights the ratio is 1, whatever shaped the draw.
func TestTheTrainerAgreesWithTheSampler(t *testing.T) {
	for name, how := range map[string]nn.Sampling{
		"llama": {Temperature: 0.5, TopP: 1}, "qwen2": {Temperature: 1, TopK: 2, TopP: 1}, "qwen3": {Temperature: 1.5, TopP: 0.5}, "mistral": greedy,
	} {
		m, requests := mt.Load(t, mt.Engine(t, "f32"), name), goldenRequests(t, name)
		if name == "llama" {
			if err := m.LoadAdapter(mt.Dir(t, "llama-adapter"), false); err != nil {
				t.Fatal(err)
			}
		}
		rollouts := sample(t, m, Settings{Sampling: how, MaxTokens: 40}, requests)
		var prompts, completions [][]int32
		for i, r := range rollouts {
			prompts, completions = append(prompts, requests[i].Prompt), append(completions, r.Tokens)
		}
		for i, e := range scored(t, m, how.ScoredAt(), prompts, completions) {
			for at, token := range e.Tokens {
				if gap := math.Abs(token.LogProb-float64(rollouts[i].LogProbs[at])) + math.Abs(token.Entropy-float64(rollouts[i].Entropy[at])); !(gap < 1e-3) {
					t.Fatalf("%s, row %d, token %d: they differ by %g", name, i, at, gap)
				}
			}
		}
	}
}

// crowd is rows of several prompts that end at different times. The longest prompts need more than one pass.
func crowd(rows int) (requests []Request, stops []int32) {
	for i := range rows {
		prompt := make([]int32, []int{1, 17, 200, 33, 190, 180}[i%6])
		for j := range prompt {
			prompt[j] = int32(mt.Scramble(i%6*1000+j) % 275)
		}
		requests = append(requests, Request{Prompt: prompt, Seed: uint64(i)})
	}
	for id := range int32(15) {
		stops = append(stops, id)
	}
	return requests, stops
}

func TestARowDoesNotDependOnItsBatch(t *testing.T) {
	requests, stops := crowd(75)
	for _, dtype := range []string{"f32", "bf16"} {
		for _, engine := range mt.Engines(t, dtype) {
			if engine.Kernels == model.NoKernels {
				continue // XLA's own products round differently for each shape
			}
			for _, name := range []string{"llama", "mistral"} {
				m, settings := mt.Load(t, engine, name), Settings{Sampling: warm, MaxTokens: 40, StopIDs: stops}
				want := sample(t, m, settings, requests)
				for _, c := range []struct{ rows, cache, stride int }{{5, 0, 1}, {20, 300, 1}, {1, 1, 1}, {16, 0, 3}} {
					settings.MaxRows, settings.CacheTokens, settings.Stride = c.rows, c.cache, c.stride
					if got := sample(t, m, settings, requests[7:30]); !reflect.DeepEqual(got, want[7:30]) {
						t.Errorf("%s, %s, %+v: the rollouts differ", engine, name, c)
					}
				}
			}
		}
	}
}

// This is how a GPU decodes.
func TestSeveralTokensInOneCall(t *testing.T) {
	requests, stops := crowd(8)
	engines := mt.Engines(t, "f32")
	m := mt.Load(t, engines[len(engines)-1], "qwen2")
	want := sample(t, mt.Load(t, engines[0], "qwen2"), Settings{Sampling: warm, MaxTokens: 21, StopIDs: stops, Stride: 1}, requests)
	for i, got := range sample(t, m, Settings{Sampling: warm, MaxTokens: 21, StopIDs: stops, Stride: 8, MaxRows: 5}, requests) {
		if !slices.Equal(got.Tokens, want[i].Tokens) || got.Finish != want[i].Finish || mt.MaxGap(got.LogProbs, want[i].LogProbs) > 1e-3 {
			t.Errorf("row %d: got %v, want %v", i, got, want[i])
		}
	}
}

func TestDrawsFollowTheDistribution(t *testing.T) {
	const draws, temperature = 4096, 0.8
	prompt, engines := []int32{9}, mt.Engines(t, "f32")
	var prompts, completions [][]int32
	for id := range int32(275) {
		prompts, completions = append(prompts, prompt), append(completions, []int32{id})
	}
	likeliest := scored(t, mt.Load(t, engines[0], "llama"), temperature, prompts, completions)
	slices.SortFunc(likeliest, func(a, b *train.Example) int { return cmp.Compare(b.Tokens[0].LogProb, a.Tokens[0].LogProb) })
	first := func(n int) (total float64) {
		for _, e := range likeliest[:n] {
			total += math.Exp(e.Tokens[0].LogProb)
		}
		return total
	}
	requests := make([]Request, draws)
	for i := range requests {
		requests[i] = Request{Prompt: prompt, Seed: Mix(1, uint64(i))}
	}
	for _, engine := range engines {
		for _, c := range []struct {
			topK int
			topP float64
		}{{0, 1}, {5, 1}, {0, 0.6}, {20, 0.8}} {
			kept := cmp.Or(c.topK, len(likeliest))
			for enough := c.topP * first(kept); c.topP < 1 && first(kept-1) >= enough; {
				kept--
			}
			counts := map[int32]float64{}
			settings := Settings{Sampling: nn.Sampling{Temperature: temperature, TopK: c.topK, TopP: c.topP}, MaxTokens: 1, MaxRows: 256, Stride: 1}
			for _, r := range sample(t, mt.Load(t, engine, "llama"), settings, requests) {
				counts[r.Tokens[0]]++
			}
			// Pearson's test, with unlikely tokens pooled until ten draws are expected.
			var chi, cells, expected, seen, all float64
			for i, e := range likeliest[:kept] {
				expected, seen = expected+draws*math.Exp(e.Tokens[0].LogProb)/first(kept), seen+counts[e.Completion[0]]
				if expected >= 10 || i == kept-1 {
					chi, cells, all, expected, seen = chi+(seen-expected)*(seen-expected)/expected, cells+1, all+seen, 0, 0
				}
			}
			if p := (distuv.ChiSquared{K: cells - 1}).Survival(chi); all != draws || cells < 3 || p < 1e-3 {
				t.Errorf("%s, %+v: %g draws among the %d kept tokens, in %g cells, and p = %g", engine, c, all, kept, cells, p)
			}
		}
	}
}

func TestWhatEndsACompletion(t *testing.T) {
	m, requests := mt.Load(t, mt.Engine(t, "f32"), "qwen2"), goldenRequests(t, "qwen2")[:1]
	free := sample(t, m, Settings{Sampling: warm, MaxTokens: 8}, requests)[0].Tokens
	spell := func(id int32) []byte { return []byte("<" + strconv.Itoa(int(id)) + ">") }
	across := string(slices.Concat(spell(free[2])[1:], spell(free[3]), spell(free[4])[:2]))
	for name, c := range map[string]struct {
		Settings
		length int
		finish string
		byID   bool
	}{
		"the second stop id":           {Settings{MaxTokens: 8, StopIDs: []int32{274, free[2]}}, 3, Stop, true},
		"a stop id at the limit":       {Settings{MaxTokens: 3, StopIDs: []int32{free[2]}}, 3, Stop, true},
		"the limit":                    {Settings{MaxTokens: 2, StopIDs: []int32{free[2]}}, 2, Length, false},
		"a string across three tokens": {Settings{MaxTokens: 8, StopStrings: []string{"?", across}, TokenBytes: spell}, 5, Stop, false},
	} {
		c.Sampling = warm
		if got := sample(t, m, c.Settings, requests)[0]; !slices.Equal(got.Tokens, free[:c.length]) || got.Finish != c.finish || got.EndsInStopID != c.byID {
			t.Errorf("%s: got %+v of %v", name, got, free)
		}
	}
	if got := sample(t, m, Settings{Sampling: warm, MaxTokens: 8}, []Request{{Prompt: make([]int32, m.Context-3)}})[0]; len(got.Tokens) != 3 || got.Finish != Length {
		t.Errorf("at the end of the context: got %+v", got)
	}
}

func TestDamagedWeightsAreAnErrorAndLeaveTheCacheUsable(t *testing.T) {
	for _, dtype := range []string{"f32", "bf16"} {
		m, requests := mt.Load(t, mt.Engine(t, dtype), "llama"), goldenRequests(t, "llama")
		s := &Sampler{Settings: Settings{Sampling: warm, MaxTokens: 20}, Model: m}
		want := mt.Must(s.Sample(t.Context(), requests, nil))(t)
		const name = "model.layers.0.input_layernorm.weight"
		sound := m.Weights[name]
		m.Weights[name] = m.Device.Floats(slices.Repeat([]float32{float32(math.NaN())}, m.Hidden))
		if _, err := s.Sample(t.Context(), requests[4:], nil); err == nil {
			t.Error("no error")
		}
		m.Weights[name] = sound
		if got := mt.Must(s.Sample(t.Context(), requests, nil))(t); !reflect.DeepEqual(got, want) {
			t.Error("the rollouts differ afterwards")
		}
	}
}

func TestSamplingCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := &Sampler{Settings: Settings{Sampling: warm, MaxTokens: 20}, Model: mt.Load(t, mt.Engine(t, "f32"), "llama")}
	if _, err := s.Sample(ctx, goldenRequests(t, "llama"), func(int) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// These are the first outputs of the reference SplitMix64 from the seed 1234567.
func TestMixNeverChanges(t *testing.T) {
	for n, want := range []uint64{6457827717110365317, 3203168211198807973, 9817491932198370423} {
		if got := Mix(1234567, uint64(n)); got != want {
			t.Errorf("output %d is %d", n, got)
		}
	}
}
