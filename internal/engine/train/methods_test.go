package train

import (
	"maps"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/base/random"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

func withLoss(t *testing.T, spec string, s *Settings) {
	s.Loss = mt.Must(loss.Losses.New(spec))(t)
	s.Aggregation = loss.Aggregations[s.Loss.Aggregate]
}

func TestAGroupIsComparedWholeHoweverItIsPacked(t *testing.T) {
	for _, spec := range []string{"lpo", "conspo"} {
		var moved [2][]float32
		for i, tokens := range []int{256, 1} {
			trainer, examples := small(t, func(s *Settings) { withLoss(t, spec, s); s.BatchTokens, s.Passes = tokens, 2 })
			for j, e := range examples {
				e.Group, e.Reward, e.Correct = j/4, float64(j%2), j%2 == 1
			}
			moved[i] = flat(movement(t, trainer, examples, 2, 0.1), trainer.names)
		}
		if off := mt.Distance(moved[1], moved[0]); off > 1e-3 || slices.Max(moved[0]) == 0 {
			t.Errorf("%s: the update is off by %g", spec, off)
		}
	}
}

// A small step of SGD lowers the loss by the rate times the gradient's squared norm. The similarity
// term is made to outweigh the others, so this checks its way back through the head and the model.
func TestPOPOsGradientIsTheSlopeOfItsLoss(t *testing.T) {
	for _, engine := range mt.Engines(t, "f32") {
		settings := defaults()
		withLoss(t, "popo:similarity=100,momentum=1,width=8", &settings)
		trainer, examples := mt.Must(New(adapted(t, engine, "llama"), settings))(t), goldenExamples(mt.ReadGolden(t, "llama"))
		for _, e := range examples {
			for i := range e.Tokens {
				e.Tokens[i].Advantage = 0.5
			}
		}
		const lr = 1e-6
		first := mt.Must(trainer.Step(t.Context(), &loss.Step{}, examples, lr))(t)
		second := mt.Must(trainer.Step(t.Context(), &loss.Step{}, examples, lr))(t)
		if got := (first.Loss - second.Loss) / (lr * first.GradNorm * second.GradNorm); math.Abs(got-1) > 0.02 {
			t.Errorf("on %s the loss fell by %g of what its gradient says", engine, got)
		}
	}
}

func TestTheMovingAverageFollowsTheWeights(t *testing.T) {
	trainer, examples := small(t, func(s *Settings) { withLoss(t, "popo:momentum=0.75,width=8", s) })
	name := trainer.names[0]
	before, moved := weightsOf(t, trainer)[name], movement(t, trainer, examples, 1, 1)[name]
	for i := range before {
		before[i] += moved[i] / 4
	}
	if gap := mt.MaxGap(mt.Must(trainer.state[name+averageSuffix].Floats())(t), before); gap > 1e-6 || slices.Max(moved) < 1e-4 {
		t.Errorf("the average is off by %g", gap)
	}
}

// The loss is x²/2, so each descent takes a tenth off x.
func TestPrePOWorkedExample(t *testing.T) {
	for alpha, want := range map[float64]float32{0.5: 0.71572, 1: 0.59049 * 0.9} {
		engine := mt.Engine(t, "f32")
		m := &model.Model{Engine: engine, Config: &model.Config{}, Weights: xla.Values{"x": engine.Device.Floats([]float32{1, 0})}}
		settings := defaults()
		settings.Procedure = prepo(5, alpha)
		trainer := mt.Must(New(m, settings))(t)
		err := trainer.Procedure.update(trainer, 0.1, func() (bool, error) {
			trainer.state["x"+gradSuffix] = engine.Device.Floats(weightsOf(t, trainer)["x"])
			_, err := trainer.update(0.1)
			return true, err
		})
		if got := weightsOf(t, trainer)["x"]; err != nil || mt.MaxGap(got, []float32{want, 0}) > 1e-5 || trainer.updates != 1 {
			t.Errorf("alpha %g: x is %v after %d updates, %v", alpha, got, trainer.updates, err)
		}
	}
}

func TestPrePOsTrialsLeaveNoTrace(t *testing.T) {
	var moved [2][]float32
	for i, procedure := range []Procedure{{}, prepo(5, 0)} {
		trainer, examples := small(t, func(s *Settings) { s.Optimizer, s.Procedure = AdamW(0.9, 0.999, 1e-8), procedure })
		moved[i] = flat(movement(t, trainer, examples, 3, 1e-3), trainer.names)
	}
	if !slices.Equal(moved[0], moved[1]) {
		t.Errorf("with alpha 0 the updates are off by %g", mt.Distance(moved[1], moved[0]))
	}
}

func TestFirstComponent(t *testing.T) {
	for _, c := range []struct{ matrix, want []float32 }{
		{[]float32{3, 0, 4, 5}, []float32{1.5, 1.5, 4.5, 4.5, 0.9}}, {[]float32{1, 2, 2, 4}, []float32{1, 2, 2, 4, 1}},
	} {
		values := xla.Values{"matrix": mt.Device(t).Floats(c.matrix, 2, 2), "guess": mt.Device(t).Floats([]float32{0.3, -0.1}, 1, 2)}
		kept, share := firstComponent(values.Param("matrix"), values.Param("guess"))
		out := mt.Compute(t, g.Named{"kept": kept, "share": share}, values)
		if got := slices.Concat(out["kept"], out["share"]); mt.MaxGap(got, c.want) > 1e-5 {
			t.Errorf("%v gives %v", c.matrix, got)
		}
	}
}

func TestRankOneKeepsTheFirstSingularComponentOfLinearLayers(t *testing.T) {
	var moved [2]map[string][]float32
	var m *model.Model
	for i, procedure := range []Procedure{{}, rankOne(2)} {
		settings := defaults()
		settings.Procedure, m = procedure, trainable(t, mt.Engine(t, "f32"), "llama")
		moved[i] = movement(t, mt.Must(New(m, settings))(t), goldenExamples(mt.ReadGolden(t, "llama")), 2, 0.1)
	}
	for _, name := range slices.Sorted(maps.Keys(moved[0])) {
		want := moved[0][name]
		if dims := m.Weights[name].Dims; model.IsLinearWeight(name) {
			var svd mat.SVD
			var u, v mat.Dense
			whole := mat.NewDense(dims[0], dims[1], nil)
			whole.Apply(func(i, j int, _ float64) float64 { return float64(want[i*dims[1]+j]) }, whole)
			svd.Factorize(whole, mat.SVDThin)
			svd.UTo(&u)
			svd.VTo(&v)
			for i := range want {
				want[i] = float32(svd.Values(nil)[0] * u.At(i/dims[1], 0) * v.At(i%dims[1], 0))
			}
		}
		if off := mt.Distance(moved[1][name], want); off > 1e-3 {
			t.Errorf("%s is off by %g", name, off)
		}
	}
}

func TestBatchings(t *testing.T) {
	var groups [][]*Example
	for group, correct := range []int{1, 1, 3, 3, 0} {
		groups = append(groups, nil)
		for i := range 4 {
			advantage := float64(min(1, max(0, correct-i))) - float64(correct)/4
			groups[group] = append(groups[group], &Example{Row: loss.Row{Group: group, Tokens: []loss.Token{{Advantage: advantage}}}})
		}
	}
	for name, want := range map[string][]int{"groups": {0, 1, 2, 3, 4}, "balanced": {0, 2, 1, 3}, "rows": nil} {
		parts := Batchings[name](groups, 3, random.New("test"))
		var got []int
		once := map[*Example]bool{}
		for _, part := range parts {
			for _, e := range part {
				got, once[e] = append(got, e.Group), true
			}
		}
		if len(once) != len(got) || want == nil && (len(got) != 20 || slices.IsSorted(got)) || want != nil && !slices.Equal(slices.Compact(got), want) {
			t.Errorf("%s gives the groups %v", name, got)
		}
		if name == "balanced" && (len(parts) != 2 || len(parts[0]) != 8) {
			t.Errorf("%d balanced mini-batches", len(parts))
		}
	}
}

func TestARestartedOptimizerStepsAsANewOne(t *testing.T) {
	settings := func(s *Settings) { s.Optimizer, s.Procedure = AdamW(0.9, 0.999, 1e-8), restart(2) }
	var moved [2][]float32
	for i := range moved {
		trainer, examples := small(t, settings)
		if movement(t, trainer, examples, 2, 1e-3); i == 1 {
			trainer = mt.Must(New(trainer.Model, trainer.Settings))(t)
		}
		moved[i] = flat(movement(t, trainer, examples, 1, 1e-3), trainer.names)
	}
	if !slices.Equal(moved[0], moved[1]) {
		t.Errorf("the update is off by %g", mt.Distance(moved[0], moved[1]))
	}
}
