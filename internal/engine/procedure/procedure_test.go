package procedure

import (
	"context"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

func newTrainer(t *testing.T, m *model.Model, optimizer, procedure string) *train.Trainer {
	return mt.Must(train.New(m, train.Settings{
		Optimizer:   mt.Must(train.Optimizers.New(optimizer))(t),
		Procedure:   mt.Must(Table.New(procedure))(t),
		BatchTokens: 256,
	}))(t)
}

func adaptedLlama(t *testing.T) *model.Model { return mt.Adapted(t, mt.Runtime(t, "f32"), "llama") }

// parabola adds x²/2 of a host weight to the loss, so that each descent at a rate of 0.1 takes a tenth off x.
type parabola struct {
	*mt.PolicyGradient
	x *train.HostWeight
}

func (p parabola) Prepare(context.Context, [][]*train.Example) error {
	copy(p.x.Grad, p.x.Values)
	return nil
}

func TestPrePOWorkedExample(t *testing.T) {
	for alpha, want := range map[float64]float32{0.5: 0.71572, 1: 0.59049 * 0.9} {
		x := &train.HostWeight{Name: "x", Dims: []int{2}, Values: []float32{1, 0}, Grad: make([]float32, 2)}
		trainer := mt.Must(train.New(adaptedLlama(t), train.Settings{
			Optimizer:   &train.SGD{},
			Procedure:   &prepo{k: 5, alpha: alpha},
			BatchTokens: 256,
			HostWeights: []*train.HostWeight{x},
		}))(t)
		mt.Train(t, trainer, parabola{mt.GoldenObjective(t, "llama"), x}, 1, 0.1)
		got := mt.Weights(t, trainer)["x"]
		if mt.MaxGap(got, []float32{want, 0}) > 1e-5 || trainer.Updates != 1 {
			t.Errorf("alpha %g: x is %v after %d updates", alpha, got, trainer.Updates)
		}
	}
}

func TestPrePOsTrialsLeaveNoTrace(t *testing.T) {
	movement := func(procedure string) []float32 {
		trainer := newTrainer(t, adaptedLlama(t), "adamw", procedure)
		return mt.Flat(mt.Train(t, trainer, mt.GoldenObjective(t, "llama"), 3, 1e-3))
	}
	want := movement("plain")
	got := movement("prepo:alpha=0")
	if !slices.Equal(got, want) {
		t.Errorf("with alpha 0 the updates are off by %g", mt.Distance(got, want))
	}
}

func TestTheFirstComponentOfSmallMatrices(t *testing.T) {
	for _, c := range []struct{ matrix, keptAndShare []float32 }{
		{[]float32{3, 0, 4, 5}, []float32{1.5, 1.5, 4.5, 4.5, 0.9}},
		{[]float32{1, 2, 2, 4}, []float32{1, 2, 2, 4, 1}},
	} {
		device := mt.Device(t)
		values := xla.Values{"matrix": device.Floats(c.matrix, 2, 2), "guess": device.Floats([]float32{0.3, -0.1}, 1, 2)}
		kept, share := firstComponent(values.Param("matrix"), values.Param("guess"))
		out := mt.Compute(t, g.Named{"kept": kept, "share": share}, values)
		if got := slices.Concat(out["kept"], out["share"]); mt.MaxGap(got, c.keptAndShare) > 1e-5 {
			t.Errorf("%v gives %v", c.matrix, got)
		}
	}
}

// rankOneBySVD is gonum's best approximation of rank 1.
func rankOneBySVD(values []float32, rows, columns int) []float32 {
	matrix := mat.NewDense(rows, columns, nil)
	matrix.Apply(func(i, j int, _ float64) float64 { return float64(values[i*columns+j]) }, matrix)
	var svd mat.SVD
	var u, v mat.Dense
	svd.Factorize(matrix, mat.SVDThin)
	svd.UTo(&u)
	svd.VTo(&v)
	kept := make([]float32, len(values))
	for i := range kept {
		kept[i] = float32(svd.Values(nil)[0] * u.At(i/columns, 0) * v.At(i%columns, 0))
	}
	return kept
}

func TestRankOneKeepsTheFirstSingularComponentOfLinearLayers(t *testing.T) {
	movement := func(procedure string) map[string][]float32 {
		trainer := newTrainer(t, mt.Trainable(t, mt.Runtime(t, "f32"), "llama"), "sgd", procedure)
		return mt.Train(t, trainer, mt.GoldenObjective(t, "llama"), 2, 0.1)
	}
	plain := movement("plain")
	projected := movement("rank1:every=2")
	for _, weight := range mt.Must(model.ReadConfig(mt.Dir(t, "llama")))(t).Weights() {
		want := plain[weight.Name]
		if weight.IsLinear {
			want = rankOneBySVD(want, weight.Dims[0], weight.Dims[1])
		}
		if distance := mt.Distance(projected[weight.Name], want); distance > 1e-3 {
			t.Errorf("%s is off by %g", weight.Name, distance)
		}
	}
}

func TestARestartedOptimizerStepsAsANewOne(t *testing.T) {
	objective := mt.GoldenObjective(t, "llama")
	restarted := newTrainer(t, adaptedLlama(t), "adamw", "restart:every=2")
	mt.Train(t, restarted, objective, 2, 1e-3)
	got := mt.Flat(mt.Train(t, restarted, objective, 1, 1e-3))

	m := adaptedLlama(t)
	mt.Train(t, newTrainer(t, m, "adamw", "plain"), objective, 2, 1e-3)
	want := mt.Flat(mt.Train(t, newTrainer(t, m, "adamw", "plain"), objective, 1, 1e-3))
	if !slices.Equal(got, want) {
		t.Errorf("the update is off by %g", mt.Distance(got, want))
	}
}
