package nn_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// The sizes are not multiples of any vector's, and the convolution has more channels than one task takes.
var heads = nn.DeltaHeads{Keys: 2, Values: 4, KeySize: 13, ValueSize: 67}

const convWidth = 4

// A mixer is the inputs of a convolution followed by the delta rule, by name.
type mixer map[string][]float64

func mixerDims(tokens int) map[string][]int {
	return map[string][]int{
		"x": {tokens, heads.Channels()}, "decay": {tokens, heads.Values}, "strength": {tokens, heads.Values},
		"weight": {heads.Channels(), convWidth}, "bias": {heads.Channels()},
		"log rate": {heads.Values}, "decay bias": {heads.Values},
	}
}

func normals(random *rand.Rand, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(float32(random.NormFloat64()))
	}
	return values
}

func randomMixer(random *rand.Rand, tokens int) mixer {
	m := mixer{}
	dims := mixerDims(tokens)
	for _, name := range slices.Sorted(maps.Keys(dims)) {
		m[name] = normals(random, g.F32.Of(dims[name]...).Len())
	}
	m["log rate"] = []float64{-7, -4, -1, 3} // from a memory of a thousand tokens to none
	return m
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// reference follows the formulas token by token, for one text whose tokens are the given rows of the inputs.
// It writes each token's output to its row of y.
func (m mixer) reference(text []int, y []float64) {
	channels := heads.Channels()
	states := make([]float64, heads.Values*heads.KeySize*heads.ValueSize)
	for position, token := range text {
		qkv := slices.Clone(m["bias"])
		for c := range qkv {
			for lag := range min(convWidth, position+1) {
				qkv[c] += m["weight"][(c+1)*convWidth-1-lag] * m["x"][text[position-lag]*channels+c]
			}
			qkv[c] *= sigmoid(qkv[c])
		}
		units := slices.Collect(slices.Chunk(qkv[:2*heads.Keys*heads.KeySize], heads.KeySize))
		for _, unit := range units {
			floats.Scale(1/math.Sqrt(floats.Dot(unit, unit)+1e-6), unit)
		}
		for head := range heads.Values {
			at := token*heads.Values + head
			q := units[head*heads.Keys/heads.Values]
			k := units[heads.Keys+head*heads.Keys/heads.Values]
			alpha := math.Pow(1+math.Exp(m["decay"][at]+m["decay bias"][head]), -math.Exp(m["log rate"][head]))
			for i, value := range qkv[2*heads.Keys*heads.KeySize+head*heads.ValueSize:][:heads.ValueSize] {
				column := states[(head*heads.ValueSize+i)*heads.KeySize:][:heads.KeySize]
				floats.Scale(alpha, column)
				floats.AddScaled(column, sigmoid(m["strength"][at])*(value-floats.Dot(column, k)), k)
				y[at*heads.ValueSize+i] = floats.Dot(column, q) / math.Sqrt(float64(heads.KeySize))
			}
		}
	}
}

// referenceOf computes each run as a text of its own, with its parent's tokens in front.
func (m mixer) referenceOf(runs []nn.Run) []float64 {
	y := make([]float64, len(m["decay"])*heads.ValueSize)
	texts := map[int][]int{}
	for i, run := range runs {
		texts[i] = slices.Clone(texts[run.Parent])
		for token := range run.Length {
			texts[i] = append(texts[i], run.Start+token)
		}
		m.reference(texts[i], y)
	}
	return y
}

func rounded(values []float64) []float32 {
	narrow := make([]float32, len(values))
	for i, value := range values {
		narrow[i] = float32(value)
	}
	return narrow
}

// upload copies the inputs and the layout of the runs to the device, until the test ends.
func (m mixer) upload(t *testing.T, runs []nn.Run) (xla.Values, nn.Recurrence) {
	device := mt.Device(t)
	tokens := len(m["decay"]) / heads.Values
	values := xla.Values{}
	t.Cleanup(values.Free)
	for name, dims := range mixerDims(tokens) {
		values[name] = device.Floats(rounded(m[name]), dims...)
	}
	table := func(ints []int32, dims ...int) *g.Node {
		name := fmt.Sprint("table ", len(values))
		values[name] = device.Ints(ints, dims...)
		return values.Param(name)
	}
	links := table(nn.Links(runs, tokens), tokens, nn.LinkSize)
	return values, nn.Recurrence{Links: links, Chunks: nn.NewChunkLayout(runs, tokens).View(table)}
}

func paramsOf(values xla.Values) g.Named {
	params := g.Named{}
	for name := range values {
		params[name] = values.Param(name)
	}
	return params
}

// forward is the graph of reference. It uses and replaces the states in p, if there are any.
func forward(ops nn.Ops, p g.Named, r nn.Recurrence, decoding bool) *g.Node {
	rule := nn.DeltaRule{
		Heads: heads, Decay: p["decay"], Strength: p["strength"], LogRate: p["log rate"], DecayBias: p["decay bias"],
	}
	r.States = p["recent"]
	rule.QKV, p["recent"] = ops.Convolve(p["x"], nn.Convolution{Weight: p["weight"], Bias: p["bias"], SiLU: true}, r)
	apply := ops.DeltaRule
	if decoding {
		apply = ops.DeltaStep
	}
	r.States = p["memory"]
	y, states := apply(rule, r)
	p["memory"] = states
	return y
}

// packed lays out runs end to end. Each is given as its length and its parent.
func packed(lengthsAndParents ...[2]int) []nn.Run {
	var runs []nn.Run
	start := 0
	for _, run := range lengthsAndParents {
		runs = append(runs, nn.Run{Start: start, Length: run[0], Parent: run[1], Load: nn.None, Store: nn.None})
		start += run[0]
	}
	return runs
}

func TestPackedRowsAndTheirGradientsMatchTheRecurrence(t *testing.T) {
	const tokens = 352
	// The first prompt has more completions than a step has lanes. The second is shorter than the convolution.
	runs := packed([2]int{70, nn.None}, [2]int{1, 0}, [2]int{131, 0}, [2]int{64, 0}, [2]int{2, 0}, [2]int{33, 0},
		[2]int{2, nn.None}, [2]int{5, 6}, [2]int{9, 6}, [2]int{20, nn.None})
	random := rand.New(rand.NewPCG(1, 2))
	m := randomMixer(random, tokens)
	want := m.referenceOf(runs)
	outputGrad := normals(random, len(want))

	// The slope along a random direction of each input is found by a finite difference.
	const step = 1e-6
	directions := mixer{}
	slopes := map[string]float64{}
	names := slices.Sorted(maps.Keys(m))
	for _, name := range names {
		directions[name] = normals(random, len(m[name]))
		moved := maps.Clone(m)
		moved[name] = floats.AddScaledTo(make([]float64, len(m[name])), m[name], step, directions[name])
		slopes[name] = (floats.Dot(moved.referenceOf(runs), outputGrad) - floats.Dot(want, outputGrad)) / step
	}

	values, recurrence := m.upload(t, runs)
	values["grad"] = mt.Device(t).Floats(rounded(outputGrad), tokens, heads.Values, heads.ValueSize)
	for dtype, tolerance := range map[string]float64{"f32": 1e-4, "bf16": 0.02} {
		for _, runtime := range mt.Runtimes(t, dtype) {
			params := paramsOf(values)
			outputs := g.Named{"y": forward(runtime.Ops, params, recurrence, false)}
			for _, name := range names {
				outputs["grad "+name] = g.Grad([]*g.Node{outputs["y"]}, []*g.Node{params["grad"]}, []*g.Node{params[name]})[0]
			}
			got := mt.Compute(t, outputs, values)
			if distance := mt.Distance(got["y"], rounded(want)); distance > tolerance {
				t.Errorf("%s: the output is off by %.2g of its size", runtime, distance)
			}
			for _, name := range names {
				var slope, size float64
				for i, grad := range got["grad "+name] {
					slope += float64(grad) * directions[name][i]
					size = math.Hypot(size, float64(grad))
				}
				if math.IsNaN(slope) || math.Abs(slope-slopes[name]) > tolerance*size {
					t.Errorf("%s: the slope along %s is %g, and not %g", runtime, name, slope, slopes[name])
				}
			}
		}
	}
}

// A model that repeats one token has equal keys, for which a chunk's triangular system is at its worst.
func TestALongRowOfRepeatedKeysStaysAccurateInBF16(t *testing.T) {
	const tokens = 1024
	runs := packed([2]int{tokens, nn.None})
	m := randomMixer(rand.New(rand.NewPCG(3, 4)), tokens)
	for row := range slices.Chunk(m["x"][tokens/4*heads.Channels():], heads.Channels()) {
		copy(row, m["x"][:2*heads.Keys*heads.KeySize])
	}
	floats.AddConst(4, m["strength"])
	values, recurrence := m.upload(t, runs)
	y := forward(nn.Plain{MatmulType: g.BF16}, paramsOf(values), recurrence, false)
	distance := mt.Distance(mt.Compute(t, g.Named{"y": y}, values)["y"], rounded(m.referenceOf(runs)))
	if distance > 0.02 {
		t.Errorf("the output is off by %.2g of its size", distance)
	}
}

func TestPrefillAndDecodingGoOnFromStoredStates(t *testing.T) {
	const tokens = 80
	passes := []struct {
		decoding bool
		runs     []nn.Run
	}{
		{false, []nn.Run{{Start: 0, Length: 70, Parent: nn.None, Load: nn.None, Store: 2}}},
		{false, []nn.Run{ // the end of the prompt, and the starts of two of its completions
			{Start: 0, Length: 1, Parent: nn.None, Load: 2, Store: 2},
			{Start: 1, Length: 66, Parent: 0, Load: 2, Store: 0},
			{Start: 67, Length: 1, Parent: 0, Load: 2, Store: 3},
		}},
		{true, []nn.Run{
			{Start: 0, Length: 1, Parent: nn.None, Load: 3, Store: 3},
			{Start: 1, Length: 1, Parent: nn.None, Load: 2, Store: 1},
			{Start: 3, Length: 1, Parent: nn.None, Load: nn.None, Store: 4},
		}},
		{true, []nn.Run{
			{Start: 0, Length: 1, Parent: nn.None, Load: 0, Store: 0},
			{Start: 1, Length: 1, Parent: nn.None, Load: 1, Store: 1},
			{Start: 2, Length: 1, Parent: nn.None, Load: 3, Store: 3},
			{Start: 3, Length: 1, Parent: nn.None, Load: 4, Store: 4},
		}},
	}
	const slots = 5
	all := randomMixer(rand.New(rand.NewPCG(5, 6)), len(passes)*tokens)
	stateDims := map[string][]int{
		"recent": {slots, convWidth - 1, heads.Channels()},
		"memory": {slots, heads.Values, heads.KeySize, heads.ValueSize},
	}
	for _, runtime := range mt.Runtimes(t, "f32") {
		got := map[string][]float32{}
		for name, dims := range stateDims { // a slot's old contents must not matter
			got["new "+name] = slices.Repeat([]float32{float32(math.NaN())}, g.F32.Of(dims...).Len())
		}
		texts := map[int32][]int{} // the tokens behind each slot's state
		for number, pass := range passes {
			m := maps.Clone(all)
			for _, name := range []string{"x", "decay", "strength"} {
				size := len(all[name]) / len(passes)
				m[name] = all[name][number*size:][:size]
			}
			values, recurrence := m.upload(t, pass.runs)
			for name, dims := range stateDims {
				values[name] = mt.Device(t).Floats(got["new "+name], dims...)
			}
			params := paramsOf(values)
			y := forward(runtime.Ops, params, recurrence, pass.decoding)
			got = mt.Compute(t, g.Named{"y": y, "new recent": params["recent"], "new memory": params["memory"]}, values)

			width := heads.Values * heads.ValueSize
			want := make([]float64, len(passes)*tokens*width)
			for _, run := range pass.runs {
				text := slices.Clone(texts[run.Load])
				for token := range run.Length {
					text = append(text, number*tokens+run.Start+token)
				}
				texts[run.Store] = text
				all.reference(text, want)
				distance := mt.Distance(got["y"][run.Start*width:][:run.Length*width],
					rounded(want[(number*tokens+run.Start)*width:][:run.Length*width]))
				if distance > 1e-4 {
					t.Errorf("%s, pass %d: %+v is off by %.2g of its size", runtime, number, run, distance)
				}
			}
		}
	}
}
