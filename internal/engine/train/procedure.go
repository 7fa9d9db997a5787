package train

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/base/random"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/method"
)

// A Procedure moves the weights around the optimizer's own updates. Each of its functions may be nil.
type Procedure struct {
	// FullOnly says that it cannot work on an adapter.
	FullOnly bool

	start  func(*Trainer) error
	around func(t *Trainer, lr float64, descend descent) error // does one mini-batch
	finish func(*Trainer, *loss.Step) error                    // follows each step
}

// A descent takes the mini-batch's gradient at the weights as they are, and one update if that is not zero.
type descent func() (moved bool, err error)

// Repeats reports whether the procedure may take a mini-batch's gradient more than once.
func (p Procedure) Repeats() bool { return p.around != nil }

func (p Procedure) update(t *Trainer, lr float64, descend descent) error {
	if p.around != nil {
		return p.around(t, lr, descend)
	}
	_, err := descend()
	return err
}

// Procedures are the choices of --procedure.
var Procedures = method.NewRegistry("procedure",
	method.Fixed("plain", "one update for each mini-batch", Procedure{}),
	method.Simple("prepo", "two trial updates predict where more would lead; the real one starts part of the way there", []method.Setting{
		method.Int("k", 5, "the updates that are predicted").Min(2).Max(64),
		method.Float("alpha", 0.5, "the part of the way").Min(0).Max(1),
	}, func(v method.Values) Procedure { return prepo(v.Int("k"), v.Float("alpha")) }),
	method.Simple("rank1", "now and then, keeps only the first singular component of each linear layer's change", []method.Setting{
		method.Int("every", 10, "steps between them").Min(1),
	}, func(v method.Values) Procedure { return rankOne(int64(v.Int("every"))) }),
	method.Simple("restart", "now and then, starts the optimizer afresh", []method.Setting{
		method.Int("every", 5, "steps between them").Min(1),
	}, func(v method.Values) Procedure { return restart(int64(v.Int("every"))) }),
)

func restart(every int64) Procedure {
	return Procedure{finish: func(t *Trainer, step *loss.Step) error {
		if (step.Number+1)%every != 0 || len(t.Optimizer.moments) == 0 {
			return nil
		}
		t.updates = 0
		_, err := t.runOn(t.names, weightProgram{name: "restart " + t.Optimizer.name, build: func(_ *g.Node, state func(string) *g.Node) g.Named {
			zeros := g.Named{}
			for _, moment := range t.Optimizer.moments {
				zeros[moment] = g.Scale(state(moment), 0)
			}
			return zeros
		}})
		return err
	}}
}

func absolute(x *g.Node) *g.Node { return g.Where(g.Less(x, g.Float(0)), g.Neg(x), x) }

func clamp(x *g.Node, low, high float64) *g.Node {
	return g.Where(g.Less(x, g.Float(low)), g.Float(low), g.Where(g.Less(g.Float(high), x), g.Float(high), x))
}

func sumOfSquares(x *g.Node) *g.Node { return g.Reshape(g.Sum(g.Reshape(g.Mul(x, x), -1))) }

func prepo(k int, alpha float64) Procedure {
	const start, middle, saved = " start", " middle", " saved"
	return Procedure{around: func(t *Trainer, lr float64, descend descent) error {
		updates, moments := t.updates, t.Optimizer.moments
		_, err := t.runOn(t.names, weightProgram{name: "remember " + t.Optimizer.name, build: func(weight *g.Node, state func(string) *g.Node) g.Named {
			copies := g.Named{start: duplicate(weight)}
			for _, moment := range moments {
				copies[moment+saved] = duplicate(state(moment))
			}
			return copies
		}})
		if err != nil {
			return err
		}
		if moved, err := descend(); err != nil || !moved {
			return err
		}
		if err := t.copyTo(t.names, middle); err != nil {
			return err
		}
		if _, err := descend(); err != nil {
			return err
		}
		inputs := xla.Values{"decay": t.Model.Device.Floats([]float32{float32(1 - lr*t.WeightDecay)})}
		defer inputs.Free()
		_, err = t.runOn(t.names, weightProgram{fmt.Sprint("reposition ", k, alpha, t.Optimizer.name), inputs, func(weight *g.Node, state func(string) *g.Node) g.Named {
			decay := g.Float(1)
			if len(weight.Dims) > 1 {
				decay = inputs.Param("decay")
			}
			from, via := state(start), state(middle)
			scale := prepoScale(g.Sub(g.Mul(from, decay), via), g.Sub(g.Mul(via, decay), weight), k)
			results := g.Named{self: g.Add(from, g.Mul(g.Scale(scale, alpha), g.Sub(weight, from)))}
			for _, moment := range moments {
				results[moment] = duplicate(state(moment + saved))
			}
			return results
		}})
		if err = errors.Join(err, t.fetchOwn()); err == nil {
			t.updates = updates
			_, err = descend()
		}
		return err
	}}
}

// prepoScale is how far k updates go, as a multiple of two, if each is the same multiple of the one before.
func prepoScale(first, second *g.Node, k int) *g.Node {
	ratio, series := clamp(g.Div(second, first), -2, 3), g.Float(1)
	for range k - 1 {
		series = g.Add(g.Mul(series, ratio), g.Float(1))
	}
	two, typical := g.Add(ratio, g.Float(1)), g.Sqrt(g.Scale(sumOfSquares(first), 1/float64(first.Len())))
	unsure := g.Or(g.AtMost(absolute(first), g.Scale(typical, 1e-3)), g.AtMost(absolute(two), g.Float(1e-8)))
	return g.Where(unsure, g.Float(1), clamp(g.Div(series, two), 1, float64(k)/2+1))
}

func rankOne(every int64) Procedure {
	const anchor = ".anchor"
	linear := func(t *Trainer) []string {
		return slices.DeleteFunc(slices.Clone(t.names), func(name string) bool { return !model.IsLinearWeight(name) })
	}
	return Procedure{FullOnly: true, start: func(t *Trainer) error { return t.keepCopies(linear(t), anchor) }, finish: func(t *Trainer, step *loss.Step) error {
		if (step.Number+1)%every != 0 {
			return nil
		}
		for _, name := range linear(t) {
			guess, stream := make([]float32, slices.Min(t.Model.Weights[name].Dims)), random.New("rank1")
			for i := range guess {
				guess[i] = float32(stream.Uniform() - 0.5)
			}
			inputs := xla.Values{"guess": t.Model.Device.Floats(guess, 1, len(guess))}
			shares, err := t.runOn([]string{name}, weightProgram{"rank1", inputs, func(weight *g.Node, state func(string) *g.Node) g.Named {
				from := state(anchor)
				kept, share := firstComponent(g.Sub(weight, from), inputs.Param("guess"))
				return g.Named{self: g.Add(from, kept), anchor: g.Add(from, kept), "report": g.Reshape(share, 1)}
			}})
			if inputs.Free(); err != nil {
				return err
			}
			step.Report("rank1_share", shares[0])
			step.Report("rank1_share/"+name, shares[0])
		}
		return nil
	}}
}

// firstComponent is the best approximation of rank 1, and its share of the squared norm. For a matrix
// of zeros they are zeros and NaN. Guess is as long as the matrix's shorter side.
func firstComponent(matrix, guess *g.Node) (kept, share *g.Node) {
	// Power iteration to the 3,200th power tells singular values apart that differ by 0.1%.
	const squarings, rounds = 5, 100
	unit := func(x *g.Node) *g.Node {
		size := g.Sqrt(sumOfSquares(x))
		return g.Where(g.Less(g.Float(0), size), g.Div(x, size), x)
	}
	axes := "ls" // long and short
	if matrix.Dims[0] < matrix.Dims[1] {
		axes = "sl"
	}
	scaled := unit(matrix)
	gram := unit(g.Einsum(axes+","+strings.Replace(axes, "s", "t", 1)+"->st", scaled, scaled))
	for range squarings {
		gram = unit(g.Einsum("su,tu->st", gram, gram))
	}
	short := g.For(g.Int(rounds), []*g.Node{guess}, func(_ *g.Node, state []*g.Node) []*g.Node {
		return []*g.Node{unit(g.Einsum("ks,ts->kt", state[0], gram))}
	})[0]
	long := g.Einsum("ks,"+axes+"->kl", short, matrix)
	return g.Einsum("kl,ks->"+axes, long, short), g.Div(sumOfSquares(long), sumOfSquares(matrix))
}
