package train_test

import (
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

func newTrainer(t *testing.T, settings train.Settings) *train.Trainer {
	return mt.Must(train.New(mt.Adapted(t, mt.Runtime(t, "f32"), "llama"), settings))(t)
}

func withAdamW() train.Settings { return train.Settings{Optimizer: adamW(), BatchTokens: 256} }

// The first four examples share a prompt of 19 tokens, and have completions of 1, 3, 8 and 20.
func TestMicroBatchesDoNotChangeTheUpdate(t *testing.T) {
	var first []float32
	for batchTokens, want := range map[int]int{256: 1, 38: 2, 1: 4} {
		objective := mt.GoldenObjective(t, "llama")
		objective.Examples = objective.Examples[:4]
		if got := train.CountMicroBatches(objective.Examples, batchTokens); got != want {
			t.Fatalf("%d tokens make %d micro-batches, want %d", batchTokens, got, want)
		}
		trainer := newTrainer(t, train.Settings{Optimizer: &train.SGD{}, BatchTokens: batchTokens})
		moved := mt.Flat(mt.Train(t, trainer, objective, 1, 1))
		if first == nil {
			first = moved
		}
		if distance := mt.Distance(moved, first); distance > 1e-4 || slices.Max(moved) == 0 {
			t.Errorf("in %d micro-batches the update is off by %g", want, distance)
		}
	}
}

func TestAStepWithoutGradientMovesNothing(t *testing.T) {
	settings := withAdamW()
	settings.WeightDecay = 0.1
	trainer := newTrainer(t, settings)
	objective := mt.GoldenObjective(t, "llama")
	mt.Train(t, trainer, objective, 1, 0.01) // so that there is momentum
	for _, advantages := range objective.Advantages {
		clear(advantages)
	}
	for _, examples := range [][]*train.Example{objective.Examples, nil} {
		objective.Examples = examples
		moved := mt.Flat(mt.Train(t, trainer, objective, 1, 0.01))
		if slices.Max(moved) != 0 || slices.Min(moved) != 0 {
			t.Errorf("weights moved by up to %g", slices.Max(moved))
		}
	}
}

func TestAGradientOrAWeightThatIsNotFiniteIsRefused(t *testing.T) {
	for _, c := range []struct{ advantage, lr float64 }{{1e300, 0.1}, {1e6, 1e39}} {
		for _, settings := range []train.Settings{plainSGD(), withAdamW()} {
			objective := mt.GoldenObjective(t, "llama")
			objective.Advantages[objective.Examples[0]][0] = c.advantage
			_, err := newTrainer(t, settings).Update(t.Context(), objective, c.lr)
			if !errors.Is(err, train.ErrNotFinite) {
				t.Errorf("%+v: got %v", c, err)
			}
		}
	}
}

type failingObjective struct{ *mt.PolicyGradient }

func (failingObjective) Gradients([]*train.Example, []train.Scores) ([]train.Gradient, error) {
	return nil, context.DeadlineExceeded
}

func TestAnObjectivesErrorStopsTheUpdate(t *testing.T) {
	objective := failingObjective{mt.GoldenObjective(t, "llama")}
	outcome, err := newTrainer(t, plainSGD()).Update(t.Context(), objective, 1)
	if !errors.Is(err, context.DeadlineExceeded) || outcome.Updates != 0 {
		t.Errorf("got %+v, %v", outcome, err)
	}
}

func TestTheOptimizerResumesExactly(t *testing.T) {
	objective := mt.GoldenObjective(t, "llama")
	unbroken := newTrainer(t, withAdamW())
	mt.Train(t, unbroken, objective, 3, 0.01)

	stopped := newTrainer(t, withAdamW())
	mt.Train(t, stopped, objective, 2, 0.01)
	dir := t.TempDir()
	mt.Check(t, stopped.SaveOptimizer(folder.At(dir)))
	resumed := mt.Must(train.New(stopped.Model, withAdamW()))(t)
	mt.Check(t, resumed.LoadOptimizer(dir))
	mt.Train(t, resumed, objective, 1, 0.01)
	if !reflect.DeepEqual(mt.Weights(t, resumed), mt.Weights(t, unbroken)) {
		t.Error("the weights differ")
	}
}

func TestAMovingAverageFollowsTheWeights(t *testing.T) {
	settings := plainSGD()
	settings.Averages = map[string]float64{"slow": 0.75}
	trainer := newTrainer(t, settings)
	name := trainer.Trained()[0]
	want := mt.Weights(t, trainer)[name]
	moved := mt.Train(t, trainer, mt.GoldenObjective(t, "llama"), 1, 1)[name]
	for i := range want {
		want[i] += moved[i] / 4
	}
	got := mt.Must(trainer.Averaged("slow").Weights[name].Floats())(t)
	if gap := mt.MaxGap(got, want); gap > 1e-6 || slices.Max(moved) < 1e-4 {
		t.Errorf("the average is off by %g", gap)
	}
}

// The values are those of transformers' get_scheduler with 2 steps of warm-up in 6.
func TestSchedulesMatchTransformers(t *testing.T) {
	for schedule, factors := range map[string][]float64{
		"constant": {0, 0.5, 1, 1, 1, 1, 1},
		"linear":   {0, 0.5, 1, 0.75, 0.5, 0.25, 0},
		"cosine":   {0, 0.5, 1, 0.853553, 0.5, 0.146447, 0},
	} {
		for step, want := range factors {
			if got := train.RateFactor(schedule, int64(step), 2, 6); math.Abs(got-want) > 1e-6 {
				t.Errorf("%s at step %d: got %g, want %g", schedule, step, got, want)
			}
		}
	}
}
