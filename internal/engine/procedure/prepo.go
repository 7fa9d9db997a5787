package procedure

import (
	"fmt"

	"github.com/rlpipe/rlpipe/internal/base/method"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

var prepoMethod = method.Entry[train.Procedure]{
	Name:    "prepo",
	Summary: "two trial updates predict where more would lead; the real one starts part of the way there",
	New:     func() train.Procedure { return &prepo{} },
}

// prepo takes two trial updates, θ0 → θ1 → θ2. For each weight, r is the ratio of the second update to the first.
// If that ratio held, k updates would go f = (1 + r + … + r^(k−1)) / (1 + r) times as far as the two trials.
// prepo moves the weights to θ0 + α·f·(θ2 − θ0), restores the optimizer, and takes the real update from there.
//
// Source: the authors' code of GXPO, which we take to be the same method. Its Muon and its gate are left out.
type prepo struct {
	train.Plain
	k     int
	alpha float64
}

func (p *prepo) Settings() []method.Setting {
	return []method.Setting{
		method.Int(&p.k, "k", 5, "how many updates are predicted").Min(2).Max(64),
		method.Float(&p.alpha, "alpha", 0.5, "the share of the predicted way that is taken").Min(0).Max(1),
	}
}

// The suffixes of prepo's state, which lasts for one mini-batch.
const (
	beforeTrials    = " start"  // θ0, and each optimizer moment at θ0
	afterFirstTrial = " middle" // θ1
)

func (*prepo) Repeats() bool { return true }

func (p *prepo) Update(t *train.Trainer, lr float64, descend train.Descent) error {
	updates := t.Updates
	if err := saveStart(t); err != nil {
		return err
	}
	moved, err := descend()
	if err != nil || !moved {
		return err
	}
	if err := t.Copy(t.Trained(), afterFirstTrial); err != nil {
		return err
	}
	if _, err := descend(); err != nil {
		return err
	}
	if err := p.extrapolate(t, lr); err != nil {
		return err
	}
	t.Updates = updates
	_, err = descend()
	return err
}

// saveStart copies the weights and the optimizer's moments.
func saveStart(t *train.Trainer) error {
	moments := t.Optimizer.Moments()
	_, err := t.RunOnEach(t.Trained(), train.WeightProgram{
		Key: fmt.Sprint("save before the trials ", moments),
		Build: func(weight *g.Node, state train.State) g.Named {
			copies := g.Named{beforeTrials: train.Duplicate(weight)}
			for _, moment := range moments {
				copies[moment+beforeTrials] = train.Duplicate(state(moment))
			}
			return copies
		},
	})
	return err
}

// extrapolate moves the weights to where the real update starts, and restores the moments.
func (p *prepo) extrapolate(t *train.Trainer, lr float64) error {
	moments := t.Optimizer.Moments()
	inputs := xla.Values{"decay": t.Model.Device.Floats([]float32{float32(1 - lr*t.WeightDecay)})}
	defer inputs.Free()
	build := func(end *g.Node, state train.State) g.Named {
		decay := g.Float(1)
		if len(end.Dims) > 1 { // only matrices decay
			decay = inputs.Param("decay")
		}
		start := state(beforeTrials)
		middle := state(afterFirstTrial)
		// The ratio is that of the optimizer's own steps, without the weight decay.
		first := g.Sub(g.Mul(start, decay), middle)
		second := g.Sub(g.Mul(middle, decay), end)
		factor := g.Scale(p.factor(first, second), p.alpha)
		results := g.Named{train.NewWeight: g.Add(start, g.Mul(factor, g.Sub(end, start)))}
		for _, moment := range moments {
			results[moment] = train.Duplicate(state(moment + beforeTrials))
		}
		return results
	}
	_, err := t.RunOnEach(t.Trained(), train.WeightProgram{
		Key:        fmt.Sprint("extrapolate ", p.k, p.alpha, moments),
		Inputs:     inputs,
		NeedsWhole: true, // for the root mean square of the first trial
		Build:      build,
	})
	return err
}

// factor is how far k updates go, as a multiple of the two trials. It is 1 where a divisor is nearly zero.
func (p *prepo) factor(first, second *g.Node) *g.Node {
	ratio := clamp(g.Div(second, first), -2, 3)
	kUpdates := g.Float(1)
	for range p.k - 1 {
		kUpdates = g.Add(g.Mul(kUpdates, ratio), g.Float(1))
	}
	twoUpdates := g.Add(ratio, g.Float(1))
	rms := g.Sqrt(g.Scale(sumOfSquares(first), 1/float64(first.Len())))
	firstIsTiny := g.LessEqual(abs(first), g.Scale(rms, 1e-3))
	trialsCancel := g.LessEqual(abs(twoUpdates), g.Float(1e-8))
	factor := clamp(g.Div(kUpdates, twoUpdates), 1, float64(p.k)/2+1)
	return g.Where(g.Or(firstIsTiny, trialsCancel), g.Float(1), factor)
}

func abs(x *g.Node) *g.Node { return g.Where(g.Less(x, g.Float(0)), g.Neg(x), x) }

func clamp(x *g.Node, low, high float64) *g.Node {
	atMostHigh := g.Where(g.Less(g.Float(high), x), g.Float(high), x)
	return g.Where(g.Less(x, g.Float(low)), g.Float(low), atMostHigh)
}
