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

func numbers(n, seed int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = 0.5 + float32(mt.Scramble(seed*1000+i)>>16)/65536
	}
	return values
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	for name, f := range map[string]func(x *g.Node) *g.Node{
		"arithmetic": func(x *g.Node) *g.Node {
			return g.Div(g.Sub(g.Sqrt(x), g.Neg(g.Exp(x))), g.Sub(g.Sigmoid(g.Neg(x)), g.Log(g.Scale(x, 0.1))))
		},
		"layout": func(x *g.Node) *g.Node {
			return g.Mul(g.Concat(g.Pad(g.Slice(x, 1, 3), 1, 2), g.Reshape(g.Transpose(x, 1, 0), 4, 6)), g.Sum(x))
		},
		"take and where": func(x *g.Node) *g.Node {
			return g.Where(g.Less(g.Iota(6), g.Int(2)), g.Take(x, g.Div(g.Iota(4), g.Int(2))), g.Mul(x, x))
		},
		"einsum": func(x *g.Node) *g.Node {
			return g.Einsum("bik,kjb->jbi", g.Reshape(x, 2, 4, 3), g.Reshape(g.Exp(x), 3, 4, 2))
		},
		"chunks": func(x *g.Node) *g.Node {
			return g.Chunks{Size: 1, Used: g.Int(3)}.Map([]*g.Node{x}, []*g.Node{g.Exp(x)}, func(rows, shared []*g.Node) []*g.Node {
				return []*g.Node{g.Einsum("ik,jk->ij", rows[0], shared[0])}
			})[0]
		},
	} {
		d := mt.Device(t)
		values := xla.Values{"x": d.Floats(numbers(24, 0), 4, 6), "direction": d.Floats(numbers(24, 1), 4, 6)}
		x, step := values.Param("x"), g.Scale(values.Param("direction"), 1e-2)
		y := f(x)
		values["push"] = d.Floats(numbers(y.Len(), 2), y.Dims...)
		push := values.Param("push")
		dot := func(a, b *g.Node) *g.Node { return g.Sum(g.Reshape(g.Mul(a, b), -1)) }
		got := mt.Compute(t, g.Named{
			"predicted": dot(g.Grad([]*g.Node{y}, []*g.Node{push}, []*g.Node{x})[0], g.Scale(step, 2)),
			"measured":  dot(g.Sub(f(g.Add(x, step)), f(g.Sub(x, step))), push),
		}, values)
		if off := mt.Distance(got["predicted"], got["measured"]); off > 1e-3 || math.Abs(float64(got["measured"][0])) < 1e-3 {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestABackwardProgramTakesWhatIsSavedAndRecomputesTheRest(t *testing.T) {
	x, push := g.Param("x", g.F32.Of(3)), g.Param("push", g.F32.Of(3))
	dear := g.Save(g.Exp(x))
	y := []*g.Node{g.Save(g.Log(g.Sqrt(dear)))}
	grads := g.Grad(y, []*g.Node{push}, []*g.Node{x})
	if saved := g.Saved(y, grads); !slices.Equal(saved, []*g.Node{dear}) {
		t.Fatalf("saved %v", saved)
	}
	if text := g.Build(g.Named{"grad": grads[0]}, g.Named{"dear": dear}).Text; strings.Contains(text, "exponential") || !strings.Contains(text, "sqrt") {
		t.Errorf("the program is %s", text)
	}
}

func TestAResultWithAnArgumentsNameReplacesIt(t *testing.T) {
	values := xla.Values{"layer.sum": mt.Device(t).Floats([]float32{1, 2})}
	sum := g.Param("sum", g.F32.Of(2))
	doubled := g.For(g.Int(3), []*g.Node{sum}, func(_ *g.Node, state []*g.Node) []*g.Node { return []*g.Node{g.Scale(state[0], 2)} })
	program := mt.Must(mt.Device(t).Compile(g.Build(g.Named{"sum": doubled[0]}, nil)))(t)
	for range 2 {
		mt.Must(program.Run(values.Under("layer.")))(t)
	}
	if got := mt.Must(values["layer.sum"].Floats())(t); !slices.Equal(got, []float32{64, 128}) {
		t.Errorf("got %v", got)
	}
	if _, err := program.Run(values); err == nil || !strings.Contains(err.Error(), "lacks its argument sum") {
		t.Errorf("got %v", err)
	}
}

func TestInset(t *testing.T) {
	values := xla.Values{"holder": mt.Device(t).Floats([]float32{0, 1, 2, 3, 4, 0}, 3, 2)}
	if got := mt.Compute(t, g.Named{"y": g.Inset(values.Param("holder"), 1)}, values)["y"]; !slices.Equal(got, []float32{1, 2, 3, 4}) {
		t.Errorf("got %v", got)
	}
}
