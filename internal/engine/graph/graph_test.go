package graph_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// positiveValues returns n pseudo-random numbers from 0.5 to 1.5, at which every function below is smooth.
func positiveValues(n, seed int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = 0.5 + float32(mt.Scramble(seed*1000+i)>>16)/(1<<16)
	}
	return values
}

func dot(a, b *g.Node) *g.Node { return g.Sum(g.Reshape(g.Mul(a, b), -1)) }

// differentiable holds functions of x [4, 6] that between them use every operation with a gradient.
var differentiable = map[string]func(x *g.Node) *g.Node{
	"arithmetic": func(x *g.Node) *g.Node {
		numerator := g.Sub(g.Sqrt(x), g.Neg(g.Exp(x)))
		denominator := g.Sub(g.Sigmoid(g.Neg(x)), g.Log(g.Scale(x, 0.1)))
		return g.Div(numerator, denominator)
	},
	"layout": func(x *g.Node) *g.Node {
		padded := g.Pad(g.Slice(x, 1, 3), 1, 2)
		shuffled := g.Reshape(g.Transpose(x, 1, 0), 4, 6)
		return g.Mul(g.Concat(padded, shuffled), g.Sum(x))
	},
	"take and where": func(x *g.Node) *g.Node {
		repeatedRows := g.Take(x, g.Div(g.Iota(4), g.Int(2)))
		return g.Where(g.Less(g.Iota(6), g.Int(2)), repeatedRows, g.Mul(x, x))
	},
	"einsum": func(x *g.Node) *g.Node {
		return g.Einsum("bik,kjb->jbi", g.Reshape(x, 2, 4, 3), g.Reshape(g.Exp(x), 3, 4, 2))
	},
	"chunks": func(x *g.Node) *g.Node {
		product := func(rows, shared []*g.Node) []*g.Node {
			return []*g.Node{g.Einsum("ik,jk->ij", rows[0], shared[0])}
		}
		chunks := g.Chunks{Size: 1, Used: g.Int(3)}
		return chunks.Map([]*g.Node{x}, []*g.Node{g.Exp(x)}, product)[0]
	},
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	for name, f := range differentiable {
		device := mt.Device(t)
		values := xla.Values{
			"x":         device.Floats(positiveValues(24, 0), 4, 6),
			"direction": device.Floats(positiveValues(24, 1), 4, 6),
		}
		x := values.Param("x")
		step := g.Scale(values.Param("direction"), 1e-2)
		y := f(x)
		values["grad y"] = device.Floats(positiveValues(y.Len(), 2), y.Dims...)
		gradY := values.Param("grad y")
		gradX := g.Grad([]*g.Node{y}, []*g.Node{gradY}, []*g.Node{x})[0]

		// Both are the change in dot(y, gradY) from x - step to x + step.
		got := mt.Compute(t, g.Named{
			"predicted": dot(gradX, g.Scale(step, 2)),
			"measured":  dot(g.Sub(f(g.Add(x, step)), f(g.Sub(x, step))), gradY),
		}, values)
		if mt.Distance(got["predicted"], got["measured"]) > 1e-3 || math.Abs(float64(got["measured"][0])) < 1e-3 {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestBackwardProgramTakesSavedActivationsAndRecomputesTheRest(t *testing.T) {
	x := g.Param("x", g.F32.Of(3))
	activation := g.Save(g.Exp(x))
	y := []*g.Node{g.Save(g.Log(g.Sqrt(activation)))}
	grads := g.Grad(y, []*g.Node{g.Param("grad y", g.F32.Of(3))}, []*g.Node{x})

	// y is marked too, but the backward pass does not use it.
	saved := g.Saved(y, grads)
	if !slices.Equal(saved, []*g.Node{activation}) {
		t.Fatalf("saved %v", saved)
	}
	text := g.Build(g.Named{"grad x": grads[0]}, g.Named{"activation": activation}).Text
	if strings.Contains(text, "exponential") || !strings.Contains(text, "sqrt") {
		t.Errorf("the program is %s", text)
	}
}

func TestResultWithAnArgumentsNameReplacesIt(t *testing.T) {
	values := xla.Values{"layer.sum": mt.Device(t).Floats([]float32{1, 2})}
	double := func(_ *g.Node, state []*g.Node) []*g.Node { return []*g.Node{g.Scale(state[0], 2)} }
	timesEight := g.For(g.Int(3), []*g.Node{g.Param("sum", g.F32.Of(2))}, double)[0]
	program := mt.Must(mt.Device(t).Compile(g.Build(g.Named{"sum": timesEight}, nil)))(t)

	for range 2 {
		mt.Must(program.Run(values.Under("layer.")))(t)
	}
	got := mt.Must(values["layer.sum"].Floats())(t)
	if !slices.Equal(got, []float32{64, 128}) {
		t.Errorf("got %v", got)
	}

	_, err := program.Run(values)
	if err == nil || !strings.Contains(err.Error(), "lacks its argument sum") {
		t.Errorf("without the prefix, got %v", err)
	}
}

func TestInsetSkipsTheFirstElementsOfItsHolder(t *testing.T) {
	values := xla.Values{"holder": mt.Device(t).Floats([]float32{0, 1, 2, 3, 4, 0}, 3, 2)}
	got := mt.Compute(t, g.Named{"y": g.Inset(values.Param("holder"), 1)}, values)["y"]
	if !slices.Equal(got, []float32{1, 2, 3, 4}) {
		t.Errorf("got %v", got)
	}
}
