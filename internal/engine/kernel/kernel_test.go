package kernel_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/kernel"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// A trial holds the inputs of one comparison. Asking for a name again gives the same numbers.
type trial struct {
	device *xla.Device
	values xla.Values
	random *rand.Rand
	varied g.Named // those that gradients are taken for
}

func (c *trial) noise(name string, size float64, dims ...int) *g.Node {
	if c.values[name] == nil {
		values := make([]float32, g.F32.Of(dims...).Len())
		for i := range values {
			values[i] = float32(c.random.NormFloat64() * size)
		}
		c.values[name] = c.device.Floats(values, dims...)
	}
	return c.values.Param(name)
}

func (c *trial) input(name string, size float64, dims ...int) *g.Node {
	c.varied[name] = c.noise(name, size, dims...)
	return c.varied[name]
}

func (c *trial) ints(name string, values []int32, dims ...int) *g.Node {
	c.values[name] = c.device.Ints(values, dims...)
	return c.values.Param(name)
}

// withGradients adds the gradient of each input, for a random push on each output.
func (c *trial) withGradients(outputs ...*g.Node) g.Named {
	all, names := g.Named{}, slices.Sorted(maps.Keys(c.varied))
	var pushes, inputs []*g.Node
	for i, output := range outputs {
		all[fmt.Sprint("output ", i)], pushes = output, append(pushes, c.noise(fmt.Sprint("push ", i), 1, output.Dims...))
	}
	for _, name := range names {
		inputs = append(inputs, c.varied[name])
	}
	for i, grad := range g.Grad(outputs, pushes, inputs) {
		all["the gradient of "+names[i]] = grad
	}
	return all
}

// compare holds each set of kernels to plain StableHLO in float32. The bound for bfloat16 is a few
// of its steps of 2^-8, as it rounds both the operands and some results.
func compare(t *testing.T, name string, build func(c *trial, ops nn.Ops) g.Named) {
	t.Run(name, func(t *testing.T) {
		if len(mt.Runtimes(t, "f32")) == 1 {
			t.Skip("this device has no kernels")
		}
		c := &trial{device: mt.Device(t), values: xla.Values{}, random: rand.New(rand.NewPCG(1, 2))}
		defer c.values.Free()
		compute := func(ops nn.Ops) map[string][]float32 {
			c.varied = g.Named{}
			return mt.Compute(t, build(c, ops), c.values)
		}
		want := compute(nn.Plain{Products: g.F32})
		for dtype, bound := range map[string]float64{"f32": 1e-5, "bf16": 4.0 / 256} {
			engines := mt.Runtimes(t, dtype)
			for _, engine := range engines[:len(engines)-1] {
				for output, got := range compute(engine.Ops) {
					if off := mt.Distance(got, want[output]); off > bound {
						t.Errorf("%s: %s is off by %.2g of its size", engine, output, off)
					}
				}
			}
		}
	})
}

func TestProject(t *testing.T) {
	for _, s := range []struct {
		tokens, in, rank int
		outs             []int
		stored           g.DType
	}{
		{1, 1, 1, []int{1}, g.F32}, {17, 33, 3, []int{15, 16, 47}, g.BF16}, {64, 64, 16, []int{96, 32}, g.BF16},
		{209, 1570, 0, []int{35}, g.F32}, {112, 48, 40, []int{700}, g.BF16},
	} {
		compare(t, fmt.Sprint(s), func(c *trial, ops nn.Ops) g.Named {
			var layers []nn.Linear
			for i, out := range s.outs {
				named := func(name string, dims ...int) *g.Node { return c.input(fmt.Sprint(name, i), 0.3, dims...) }
				l := nn.Linear{Weight: g.Convert(named("weight", out, s.in), s.stored), Scale: 1.5 + float64(i)}
				if s.rank > 0 && i != 1 {
					l.A, l.B = named("A", s.rank, s.in), named("B", out, s.rank)
				}
				if i != 2 {
					l.Bias, l.Onto = named("bias", out), named("onto", s.tokens, out)
				}
				layers = append(layers, l)
			}
			return c.withGradients(ops.Project(c.input("x", 1, s.tokens, s.in), layers...)...)
		})
	}
}

func TestPointwise(t *testing.T) {
	for _, s := range []struct{ tokens, heads, size int }{{3, 1, 2}, {50, 3, 38}, {32, 2, 64}} {
		compare(t, fmt.Sprint(s), func(c *trial, ops nn.Ops) g.Named {
			x, tokens := c.input("x", 1, s.tokens, s.heads, s.size), make([]int32, s.tokens)
			for i := range tokens {
				tokens[i] = int32(i * i % 7)
			}
			return c.withGradients(
				ops.Norm(x, c.input("scale", 1, s.size), 0.1),
				ops.Rotate(x, c.noise("angles", 1, s.tokens, s.size)),
				ops.Gate(c.input("gate", 50, s.tokens, s.size), c.input("up", 1, s.tokens, s.size)),
				ops.Embed(c.input("table", 1, 7, s.size), c.ints("tokens", tokens)),
			)
		})
	}
}

// packed is contexts as in training: each group is the length of a prompt, then of its completions.
func packed(groups [][]int, window, tokens int) (contexts []nn.Context) {
	all := &nn.Sequence{}
	for page := range tokens / nn.PageSize {
		all.Pages = append(all.Pages, int32(page))
	}
	for _, group := range groups {
		var shared nn.Span
		for i, length := range group {
			start := len(contexts)
			for at := range length {
				contexts = append(contexts, nn.Context{Shared: shared, Own: nn.Span{Sequence: all, From: start, To: start + at + 1}}.Last(window))
			}
			if i == 0 {
				shared = nn.Span{Sequence: all, From: start, To: start + length}
			}
		}
	}
	return contexts
}

func TestAttention(t *testing.T) {
	for _, s := range []struct {
		tokens, keyHeads, group, size, window int
		groups                                [][]int
	}{
		{32, 1, 1, 2, 0, [][]int{{0, 1, 1, 2}, {5, 20}}},
		{128, 3, 3, 64, 0, [][]int{{37, 1, 16, 30}, {16, 3}, {2, 20}}},
		{96, 2, 7, 38, 11, [][]int{{30, 25, 4}, {0, 37}}},
		{640, 1, 2, 80, 0, [][]int{{290, 300, 47}}},
		{32, 1, 50, 16, 0, [][]int{{10, 9, 13}}},
	} {
		compare(t, fmt.Sprint(s), func(c *trial, ops nn.Ops) g.Named {
			contexts, pages := packed(s.groups, s.window, s.tokens), s.tokens/nn.PageSize
			layout := ops.Locate(contexts, s.tokens, pages, true)
			view := nn.View{Pages: c.ints("pages", layout.Pages, layout.Blocks, len(layout.Pages)/layout.Blocks), Ranges: c.ints("ranges", layout.Ranges, s.tokens, 4)}
			q, k, v := c.input("q", 1, s.tokens, s.keyHeads*s.group, s.size), c.input("k", 1, s.tokens, s.keyHeads, s.size), c.input("v", 1, s.tokens, s.keyHeads, s.size)
			real := func(x *g.Node) *g.Node { // what padding attends to is not defined
				return g.Where(g.Reshape(g.Less(g.Iota(s.tokens), g.Int(len(contexts))), -1, 1, 1), g.Convert(x, g.F32), g.Float(0))
			}
			outputs := c.withGradients(real(ops.Attend(q, k, v, view)))
			cache := nn.Cache{Keys: ops.NewCache(pages, s.keyHeads, s.size), Values: ops.NewCache(pages, s.keyHeads, s.size)}
			cached, _ := ops.AttendCached(q, k, v, g.Iota(s.tokens), cache, view)
			outputs["cached"] = real(cached)
			return outputs
		})
	}
}

func TestScore(t *testing.T) {
	for _, s := range []struct {
		tokens, count, size, vocabulary int
		sloped                          bool
	}{{16, 1, 5, 3, true}, {48, 37, 40, 2500, true}, {48, 48, 32, 2048, false}, {32, 19, 21, 1025, false}} {
		compare(t, fmt.Sprint(s), func(c *trial, ops nn.Ops) g.Named {
			places, targets := make([]int32, s.tokens), make([]int32, s.tokens)
			for i := range s.count {
				places[i], targets[i] = int32(s.tokens-1-i), int32((i*1024+s.vocabulary-1-i/2)%s.vocabulary)
			}
			x, head := c.input("x", 1, s.tokens, s.size), c.input("head", 0.3, s.vocabulary, s.size)
			logProbs, entropy := ops.Score(x, head, nn.Scoring{
				Places: c.ints("places", places), Targets: c.ints("targets", targets), Count: c.ints("count", []int32{int32(s.count)}),
				InvTemperature: g.Exp(c.noise("coldness", 0.3, s.tokens)), PrecomputeGrad: s.sloped,
			})
			used := func(x *g.Node) *g.Node { return g.Where(g.Less(g.Iota(s.tokens), g.Int(s.count)), x, g.Float(0)) }
			if !s.sloped {
				return c.withGradients(used(logProbs), used(entropy))
			}
			delete(c.varied, "head")
			outputs := c.withGradients(used(logProbs))
			outputs["entropy"] = used(entropy)
			return outputs
		})
	}
}

// Rounding would move a draw to a neighbouring token, so the logits here are exact in bfloat16.
func TestDraw(t *testing.T) {
	const rows, vocabulary = 20, 1100
	for _, how := range []nn.Sampling{{TopP: 1}, {Temperature: 0.7, TopP: 1}, {Temperature: 1, TopK: 30, TopP: 0.9, Margins: true}, {Temperature: 2, TopK: 5000, TopP: 1e-9}} {
		compare(t, fmt.Sprint(how), func(c *trial, ops nn.Ops) g.Named {
			exact := func(name string, dims ...int) *g.Node {
				return g.Scale(g.Convert(g.Convert(c.noise(name, 8, dims...), g.I32), g.F32), 1.0/8)
			}
			uniform := make([]float32, rows)
			for i := range uniform {
				uniform[i] = float32(i) / rows
			}
			c.values["uniform"] = c.device.Floats(uniform)
			drawn := ops.Draw(exact("x", rows, 6), exact("head", vocabulary, 6), c.values.Param("uniform"), how)
			oneHot := g.Equal(g.Reshape(drawn[0], -1, 1), g.Iota(vocabulary))
			return g.Named{"the choice": oneHot, "logprobs": drawn[1], "entropy": drawn[2], "the last": drawn[len(drawn)-1]}
		})
	}
}

// BenchmarkPeak is the most arithmetic that this machine can do. make bench reads it.
func BenchmarkPeak(b *testing.B) {
	engine := mt.Runtime(b, "auto")
	ops, found := engine.Ops.(kernel.Ops)
	if !found {
		b.Skip("this device has no kernels")
	}
	program, operations := mt.Must(engine.Device.Compile(g.Build(g.Named{"y": ops.Peak(1e7)}, nil)))(b), 0.0
	for b.Loop() {
		threads := mt.Must(mt.Must(program.Run())(b)["y"].Floats())(b)
		operations += float64(threads[1]) * float64(len(threads)/2)
	}
	b.ReportMetric(operations/b.Elapsed().Seconds()/1e9, "GFLOP/s")
}
