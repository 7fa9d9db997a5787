package train

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

func small(t *testing.T, change func(*Settings)) (*Trainer, []*Example) {
	settings := defaults()
	if change != nil {
		change(&settings)
	}
	return mt.Must(New(adapted(t, mt.Engine(t, "f32"), "llama"), settings))(t), goldenExamples(mt.ReadGolden(t, "llama"))
}

func flat(weights map[string][]float32, names []string) (all []float32) {
	for _, name := range names {
		all = append(all, weights[name]...)
	}
	return all
}

// The first four examples share a prompt of 19 tokens, and have completions of 1, 3, 8 and 20.
func TestMicroBatchesDoNotChangeTheUpdate(t *testing.T) {
	for name, aggregation := range loss.Aggregations {
		var first []float32
		for tokens, batches := range map[int]int{256: 1, 38: 2, 1: 4} {
			trainer, examples := small(t, func(s *Settings) { s.Aggregation, s.BatchTokens = aggregation, tokens })
			if got := len(pack(examples[:4], limits{tokens, tokens})); got != batches {
				t.Fatalf("%d tokens make %d micro-batches, want %d", tokens, got, batches)
			}
			moved := flat(movement(t, trainer, examples[:4], 1, 1), trainer.names)
			if first == nil {
				first = moved
			}
			if off := mt.Distance(moved, first); off > 1e-4 || slices.Max(moved) == 0 {
				t.Errorf("%s in %d micro-batches: the update is off by %g", name, batches, off)
			}
		}
	}
}

func TestRowsWithoutAdvantageAreSkippedButCounted(t *testing.T) {
	var moved [2][]float32
	for i := range moved {
		trainer, examples := small(t, func(s *Settings) {
			if i == 1 {
				s.Loss.Prepare = func([]*loss.Row, bool) {}
			}
		})
		for j := range examples[3].Tokens {
			examples[3].Tokens[j].Advantage = 0
		}
		moved[i] = flat(movement(t, trainer, examples, 1, 1), trainer.names)
		if skipped := examples[3].Tokens[0].LogProb == 0; skipped != (i == 0) {
			t.Errorf("skipped is %v in round %d", skipped, i)
		}
	}
	if off := mt.Distance(moved[0], moved[1]); off > 1e-4 {
		t.Errorf("skipping changed the update by %g", off)
	}
}

func TestAStepWithoutGradientMovesNothing(t *testing.T) {
	trainer, examples := small(t, func(s *Settings) { s.Optimizer, s.WeightDecay = AdamW(0.9, 0.999, 1e-8), 0.1 })
	movement(t, trainer, examples, 1, 0.01) // so that there is momentum
	for _, e := range examples {
		clear(e.Tokens)
	}
	for _, idle := range [][]*Example{examples, nil} {
		if moved := flat(movement(t, trainer, idle, 1, 0.01), trainer.names); slices.Max(moved) != 0 || slices.Min(moved) != 0 {
			t.Errorf("weights moved by up to %g", slices.Max(moved))
		}
	}
}

func TestLaterMinibatchesAreComparedWithTheWeightsBeforeTheStep(t *testing.T) {
	trainer, examples := small(t, func(s *Settings) { s.Minibatches = 2 })
	result := mt.Must(trainer.Step(t.Context(), &loss.Step{}, examples, 0.1))(t)
	var old []float64
	for i, e := range examples {
		for _, token := range e.Tokens {
			if old = append(old, token.Old); (token.Ratio() == 1) != (i < len(examples)/2) {
				t.Fatalf("example %d has a ratio of %g", i, token.Ratio())
			}
		}
	}
	if gap := mt.MaxGap(old, mt.ReadGolden(t, "llama").LoRA.LogProbs); gap > 1e-3 || result.Updates != 2 {
		t.Errorf("%d updates, and the old log-probabilities are off by %g", result.Updates, gap)
	}
}

func TestWhatIsNotFiniteIsRefused(t *testing.T) {
	for _, c := range []struct{ advantage, lr float64 }{{1e300, 0.1}, {1e6, 1e39}} {
		for _, optimizer := range []Optimizer{SGD(0), AdamW(0.9, 0.999, 1e-8)} {
			trainer, examples := small(t, func(s *Settings) { s.Optimizer = optimizer })
			examples[0].Tokens[0].Advantage = c.advantage
			if _, err := trainer.Step(t.Context(), &loss.Step{}, examples, c.lr); !errors.Is(err, ErrNotFinite) {
				t.Errorf("%+v: got %v", c, err)
			}
		}
	}
}

func TestTheOptimizerResumesExactly(t *testing.T) {
	adamW := func(s *Settings) { s.Optimizer = AdamW(0.9, 0.999, 1e-8) }
	unbroken, examples := small(t, adamW)
	movement(t, unbroken, examples, 3, 0.01)

	first, _ := small(t, adamW)
	movement(t, first, examples, 2, 0.01)
	dir, second := t.TempDir(), mt.Must(New(first.Model, first.Settings))(t)
	if err := errors.Join(first.SaveOptimizer(folder.At(dir)), second.LoadOptimizer(dir)); err != nil {
		t.Fatal(err)
	}
	movement(t, second, examples, 1, 0.01)
	if !reflect.DeepEqual(weightsOf(t, second), weightsOf(t, unbroken)) {
		t.Error("the weights differ")
	}
}

func TestPackKeepsEveryExampleWithinTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(1, 100).Draw(t, "limit")
		examples := rapid.SliceOf(rapid.Custom(func(t *rapid.T) *Example {
			return &Example{Prompt: make([]int32, 7*rapid.IntRange(1, 4).Draw(t, "prompt")), Trained: []int{rapid.IntRange(0, 60).Draw(t, "last")}}
		})).Draw(t, "examples")
		seen, count := map[*Example]bool{}, 0
		for _, batch := range pack(examples, limits{rapid.IntRange(1, limit).Draw(t, "usual"), limit}) {
			tokens := 0
			for _, group := range byPrompt(batch) {
				tokens += len(group[0].Prompt) - 1
				for _, e := range group {
					tokens, seen[e], count = tokens+e.length(), true, count+1
				}
			}
			if tokens > limit && len(batch) > 1 {
				t.Fatalf("%d tokens in one micro-batch", tokens)
			}
		}
		if len(seen) != len(examples) || count != len(examples) {
			t.Fatalf("%d examples of %d, %d times", len(seen), len(examples), count)
		}
	})
}

func TestALongPromptIsNotRepeatedForEachRow(t *testing.T) {
	examples := slices.Repeat([]*Example{{Prompt: make([]int32, 1200), Trained: []int{199}}}, 8)
	for most, want := range map[int]int{10000: 1, 2000: 2, 1280: 8} {
		if got := len(pack(examples, limits{1280, most})); got != want {
			t.Errorf("with room for %d tokens: %d micro-batches, want %d", most, got, want)
		}
	}
}

// The values are those of transformers' get_scheduler with 2 steps of warm-up in 6.
func TestSchedules(t *testing.T) {
	for schedule, want := range map[string][]float64{
		"constant": {0, 0.5, 1, 1, 1, 1, 1},
		"linear":   {0, 0.5, 1, 0.75, 0.5, 0.25, 0},
		"cosine":   {0, 0.5, 1, 0.853553, 0.5, 0.146447, 0},
	} {
		for step, rate := range want {
			if got := Rate(schedule, int64(step), 2, 6); math.Abs(got-rate) > 1e-6 {
				t.Errorf("%s at step %d: got %g, want %g", schedule, step, got, rate)
			}
		}
	}
}
