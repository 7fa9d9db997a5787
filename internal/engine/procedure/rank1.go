package procedure

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

var rankOneMethod = method.Entry[train.Procedure]{
	Name:    "rank1",
	Summary: "every few steps, keeps only the first singular component of each linear layer's change",
	New:     func() train.Procedure { return &rankOne{} },
}

// rankOne replaces the change ΔW of each linear layer over a period by σ₁·u₁·v₁ᵀ, its best approximation of rank 1.
// It probes how much of what RL learns lies in one direction, and is not meant to raise the reward.
//
// Source: our reading of the abstract.
type rankOne struct {
	train.Plain
	every int
}

func (r *rankOne) Settings() []method.Setting {
	return []method.Setting{method.Int(&r.every, "every", 10, "steps between projections").Min(1)}
}

// anchor is the suffix of each matrix as it was when the period began.
const anchor = ".anchor"

func (*rankOne) NeedsEveryWeight() bool { return true }

func (*rankOne) Start(t *train.Trainer) error { return t.KeepCopies(linearWeights(t), anchor) }

func (r *rankOne) FinishStep(t *train.Trainer, step int64, report func(string, float64)) error {
	if !endsPeriod(step, r.every) {
		return nil
	}
	for _, name := range linearWeights(t) {
		share, err := project(t, name)
		if err != nil {
			return err
		}
		report("rank1_share", share)
		report("rank1_share/"+name, share)
	}
	return nil
}

func linearWeights(t *train.Trainer) []string {
	var names []string
	for _, weight := range t.Model.Config.Weights() {
		if weight.IsLinear {
			names = append(names, weight.Name)
		}
	}
	slices.Sort(names)
	return names
}

// project replaces one matrix's change by its rank-1 approximation,
// and returns the share of the change's squared norm that is kept.
func project(t *train.Trainer, name string) (float64, error) {
	guess := make([]float32, slices.Min(t.Weight(name).Dims))
	stream := random.New("rank1")
	for i := range guess {
		guess[i] = float32(stream.Uniform() - 0.5)
	}
	inputs := xla.Values{"guess": t.Model.Device.Floats(guess, 1, len(guess))}
	defer inputs.Free()
	return t.RunOnEach([]string{name}, train.WeightProgram{
		Key:        "rank1",
		Inputs:     inputs,
		NeedsWhole: true,
		Build: func(weight *g.Node, state train.State) g.Named {
			start := state(anchor)
			kept, share := firstComponent(g.Sub(weight, start), inputs.Param("guess"))
			return g.Named{
				train.NewWeight: g.Add(start, kept),
				anchor:          g.Add(start, kept),
				train.Report:    g.Reshape(share, 1),
			}
		},
	})
}

// firstComponent returns a matrix's best approximation of rank 1, and the approximation's share of the squared norm.
// For a zero matrix they are zeros and NaN. Guess starts the power iteration, and is [1, the matrix's shorter side].
func firstComponent(matrix, guess *g.Node) (kept, share *g.Node) {
	// Power iteration to the 3,200th power separates singular values that differ by as little as 0.1%.
	const squarings, iterations = 5, 100
	// In the einsums, l is the long side, s and t are the short side, and k has size 1.
	axes := "ls"
	if matrix.Dims[0] < matrix.Dims[1] {
		axes = "sl"
	}
	otherAxes := strings.Replace(axes, "s", "t", 1)
	scaled := normalize(matrix)
	gram := normalize(g.Einsum(axes+","+otherAxes+"->st", scaled, scaled))
	for range squarings {
		gram = normalize(g.Einsum("su,tu->st", gram, gram))
	}
	iterate := func(_ *g.Node, vector []*g.Node) []*g.Node {
		return []*g.Node{normalize(g.Einsum("ks,ts->kt", vector[0], gram))}
	}
	short := g.For(g.Int(iterations), []*g.Node{guess}, iterate)[0]
	long := g.Einsum("ks,"+axes+"->kl", short, matrix)
	return g.Einsum("kl,ks->"+axes, long, short), g.Div(sumOfSquares(long), sumOfSquares(matrix))
}

// normalize scales x to a norm of 1, unless it is zero.
func normalize(x *g.Node) *g.Node {
	norm := g.Sqrt(sumOfSquares(x))
	return g.Where(g.Less(g.Float(0), norm), g.Div(x, norm), x)
}
