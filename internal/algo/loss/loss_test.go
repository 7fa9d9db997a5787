package loss

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"
)

func named(t rapid.TB, spec string) Loss {
	l, err := Losses.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// run does what the trainer does with one mini-batch, and returns its loss.
func run(l Loss, step Step, rows ...*Row) (total float64) {
	for _, row := range rows {
		row.Step = &step
	}
	Aggregations[l.Aggregate].Weigh(rows)
	l.Prepare(rows, false)
	for _, group := range groupsOf(rows) {
		if l.Compare != nil {
			l.Compare(group)
		}
	}
	for _, row := range rows {
		l.Apply(row)
		total += row.Weight * row.mean(func(t *Token) float64 { return t.Loss }) * float64(len(row.Tokens))
	}
	return total
}

func apply(l Loss, token Token) Token {
	row := &Row{Tokens: []Token{token}}
	run(l, Step{}, row)
	return row.Tokens[0]
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-6*max(1, math.Abs(b)) }

func expect(t rapid.TB, what string, got []float64, want ...float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, 1e-5) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func pushes(rows ...*Row) (all []float64) {
	for _, row := range rows {
		for _, t := range row.Tokens {
			all = append(all, t.G)
		}
	}
	return all
}

// rowOf has a token for each log-ratio.
func rowOf(advantage float64, logRatios ...float64) *Row {
	row := &Row{}
	for _, x := range logRatios {
		row.Tokens = append(row.Tokens, Token{Advantage: advantage, LogProb: x})
	}
	return row
}

func TestClip(t *testing.T) {
	for _, c := range []struct {
		spec                      string
		advantage, ratio, loss, g float64
		clipped                   int
	}{
		{"clip", 1, 1.5, -1.2, 0, +1}, {"clip", 1, 0.5, -0.5, 0.5, 0}, {"clip", -1, 0.5, 0.8, 0, -1}, {"clip", -1, 1.5, 1.5, -1.5, 0},
		{"clip", 1, 1.25, -1.2, 0, +1}, {"clip:high=0.28", 1, 1.25, -1.25, 1.25, 0}, {"clip:low=0,high=0", -3, 1, 3, -3, 0},
		{"clip:dual=3", -1, 4, 3, 0, +1}, {"clip:dual=3", -1, 1.5, 1.5, -1.5, 0},
		{"clip", -1, math.Exp(300), math.Exp(20), -math.Exp(20), 0},
	} {
		got := apply(named(t, c.spec), Token{Advantage: c.advantage, LogProb: math.Log(c.ratio) - 400, Old: -400})
		if !near(got.Loss, c.loss) || !near(got.G, c.g) || got.Clipped != c.clipped {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestAggregations(t *testing.T) {
	for name, want := range map[string]float64{"seq-mean": 1.5, "token-mean": 1.75, "constant": 0.875, "seq-sum": 3.5} {
		rows := []*Row{{Tokens: make([]Token, 1), MaxTokens: 4}, {Tokens: make([]Token, 3), MaxTokens: 4}}
		Aggregations[name].Weigh(rows)
		if got := rows[0].Weight*1 + rows[1].Weight*(2+2+2); !near(got, want) {
			t.Errorf("%s: got %g, want %g", name, got, want)
		}
	}
}

func TestGSPO(t *testing.T) {
	inside, outside := rowOf(1, 0.0002, 0.0004), rowOf(1, 0.1, 0.3)
	run(named(t, "gspo"), Step{}, inside)
	cost := run(named(t, "gspo"), Step{}, outside)
	expect(t, "gspo", []float64{inside.Weight * inside.Tokens[1].G, cost, outside.Tokens[0].G}, 0.50015, -1.0004, 0)
}

func TestCISPO(t *testing.T) {
	up, down := rowOf(1, math.Log(1.5), math.Log(8)), rowOf(-1, math.Log(0.5))
	run(named(t, "cispo"), Step{}, up, down)
	expect(t, "cispo", pushes(up, down), 1.5, 5, -0.5)
}

func TestTraces(t *testing.T) {
	for spec, want := range map[string][]float64{"p-trace": {2.71, 1.9, 1}, "s-trace": {1, 1.9, 1}, "p-trace:lambda=0": {1, 1, 1}} {
		row := rowOf(1, 0, 0, 0)
		row.Tokens[1].Entropy = 1
		run(named(t, spec), Step{}, row)
		expect(t, spec, pushes(row), want...)
	}
}

func TestHTPO(t *testing.T) {
	for _, c := range []struct{ accuracy, advantage, ratio, high, low float64 }{
		{0.5, 1, 1.5, 1.28, 0}, {0.5, 1, 0.5, 2, 0.5}, {0.5, -1, 0.5, -0.8, 0}, {0.6, 1, 1, 0, 1}, {0.6, -1, 11, 0, 0},
	} {
		row := rowOf(c.advantage, math.Log(c.ratio), math.Log(c.ratio))
		row.Tokens[0].Entropy, row.Correct, row.GroupAccuracy = 1, c.advantage > 0, c.accuracy
		run(named(t, "htpo"), Step{}, row)
		expect(t, fmt.Sprint(c), pushes(row), c.high, c.low)
	}
	// Of 416 tokens 333 are low, and of 417 there are 334.
	for length, dropped := range map[int]float64{416: 0, 417: 1} {
		row := rowOf(1, make([]float64, length)...)
		for i := range row.Tokens {
			row.Tokens[i].Entropy, row.Correct = float64(i), true
		}
		run(named(t, "htpo"), Step{}, row)
		expect(t, "the lowest entropy", []float64{float64(length) - floats.Sum(pushes(row))}, dropped)
	}
}

func TestLPO(t *testing.T) {
	for _, c := range []struct {
		spec    string
		z, want []float64
	}{
		{"lpo:tau=one", []float64{0, 0, 0, 0}, []float64{0.225367, -0.075122, -0.075122, -0.075122}},
		{"lpo:tau=one,kl=reverse", []float64{0, 0, 0, 0}, []float64{0.1875, -0.0625, -0.0625, -0.0625}},
		{"lpo:kl=reverse", []float64{0, 0, 0, 0}, []float64{0.375, -0.125, -0.125, -0.125}},
		{"lpo:tau=one", []float64{0.2, 0, 0, -0.2}, []float64{0.173049, -0.072639, -0.072639, -0.027772}},
		{"lpo:tau=one", []float64{1, 0, 0, 0}, []float64{0, 0, 0, 0}},
		{"lpo:tau=mean,kl=reverse", []float64{4, 0, 0, 0}, []float64{0, 0, 0, 0}},
	} {
		rows := []*Row{rowOf(0, c.z[0]), rowOf(0, c.z[1]), rowOf(0, c.z[2]), rowOf(0, c.z[3])}
		rows[0].Reward = 1
		run(named(t, c.spec), Step{}, rows...)
		expect(t, c.spec, pushes(rows...), c.want...)
	}
}

func TestConSPO(t *testing.T) {
	for step, want := range map[int64][]float64{0: {1.104131, 0.668501, -0.546549, -0.121952, 0}, 30: {1.172076, 0.690277, -0.564353, -0.125924, 0}} {
		rows := []*Row{rowOf(0, -1), rowOf(0, -0.5), rowOf(0, -2), rowOf(0, -1)}
		rows[0].Correct, rows[3].Group = true, 1 // a group of one kind does not count
		cost := run(named(t, "conspo"), Step{Number: step, Planned: 100}, rows...)
		expect(t, "conspo", append([]float64{cost}, pushes(rows...)...), want...)
	}
}

func TestPOPO(t *testing.T) {
	l, wrong := named(t, "popo:similarity=0,entropy=0"), rowOf(0, -9, -9, -9)
	expect(t, "its likelihood", []float64{run(l, Step{}, rowOf(0.731059, -0.5, -0.5), rowOf(0.268941, -1.5, -1.5), wrong)}, 0.384471)
	if run(named(t, "popo:similarity=0"), Step{}, wrong); !wrong.Idle {
		t.Error("a batch without a positive row has a gradient")
	}
}

func TestPOPOsSimilarityHasTheGradientOfItsLoss(t *testing.T) {
	l, row := named(t, "popo:width=6,similarity=1"), rowOf(0.7, -1, -2)
	weights := l.Start(3, 0)
	row.Hidden, row.Averaged = []float64{0.3, -1, 2}, []float64{1, 0.5, -0.2}
	run(l, Step{}, row)
	if cosine := row.Step.Reports["similarity"][0]; math.Abs(cosine) > 1 || cosine == 0 {
		t.Errorf("the cosine is %g", cosine)
	}
	push, grads := row.GHidden, map[*Weight][]float32{}
	for _, w := range weights {
		grads[w] = slices.Clone(w.Grad)
	}
	slope := func(move func(by float64)) float64 {
		const h = 1.0 / 4096
		move(h)
		above := run(l, Step{}, row)
		move(-2 * h)
		below := run(l, Step{}, row)
		move(h)
		return (above - below) / (2 * h)
	}
	for i := range push {
		expect(t, "the hidden state", []float64{-push[i]}, slope(func(by float64) { row.Hidden[i] += by }))
	}
	for w, grad := range grads {
		for i := range grad {
			if got := slope(func(by float64) { w.Values[i] += float32(by) }); math.Abs(got-float64(grad[i])) > 1e-3 {
				t.Errorf("%s[%d]: the gradient is %g, and the slope %g", w.Name, i, grad[i], got)
			}
		}
	}
}

func withKL(t rapid.TB, l Loss, beta float64, name string) Loss {
	kl, err := KLs.New(name)
	if err != nil {
		t.Fatal(err)
	}
	return l.WithKL(beta, kl)
}

func TestKLTerms(t *testing.T) {
	for name, want := range map[string][]float64{
		"k1": {0.693147, -0.693147, 0.143841, -1}, "k2": {0.240227, 0.240227, 0.161214, -0.693147},
		"k3": {0.193147, 0.306853, 0.143841, -0.5}, "k3+": {0.193147, 0.306853, 0.143841, -0.693147},
	} {
		at := func(p, ref float64) Token {
			return apply(withKL(t, named(t, "clip"), 1, name), Token{LogProb: math.Log(p), Ref: math.Log(ref)})
		}
		expect(t, name, []float64{at(0.5, 0.25).Loss, at(0.25, 0.5).Loss, (at(0.5, 0.25).Loss + at(0.5, 0.75).Loss) / 2, at(0.5, 0.25).G}, want...)
	}
	for accuracy, want := range map[float64]float64{0: 0.01, 0.5: 0.014621, 1: 0.017616} {
		row := rowOf(0, math.Log(2))
		cost := run(withKL(t, named(t, "clip"), 0.02, "akl"), Step{Accuracy: accuracy}, row)
		if expect(t, "akl", []float64{cost / 0.193147}, want); row.Idle {
			t.Error("a row without advantage still has a KL term")
		}
	}
}

func TestImportanceWeighsThePolicyAndNotTheKL(t *testing.T) {
	for spec, want := range map[string][]float64{
		"truncate": {1.105171, 2, 0.606531, 1}, "mask": {1.105171, 0, 0.606531, 1}, "truncate:level=sequence": slices.Repeat([]float64{1.822119}, 4),
	} {
		correct, err := Corrections.New(spec)
		if err != nil {
			t.Fatal(err)
		}
		row := rowOf(1, 0, 0, 0, 0)
		row.Tokens[0].Sampled, row.Tokens[1].Sampled, row.Tokens[2].Sampled = -0.1, -1, 0.5
		run(withKL(t, correct(named(t, "clip")), 3, "k1"), Step{}, row)
		got := pushes(row)
		floats.AddConst(3, got)
		expect(t, spec, got, want...)
	}
}

func drawRows(t *rapid.T) (rows []*Row) {
	// Few, uneven values keep the ratios away from the corners of the losses.
	number := func(name string) float64 { return -0.0731 * float64(rapid.IntRange(1, 20).Draw(t, name)) }
	for range rapid.IntRange(1, 6).Draw(t, "rows") {
		row := &Row{Group: rapid.IntRange(0, 1).Draw(t, "group"), Reward: float64(rapid.IntRange(0, 1).Draw(t, "reward")), GroupAccuracy: -number("accuracy")}
		advantage := (2*row.Reward - 1) * -number("advantage")
		for range rapid.IntRange(1, 4).Draw(t, "tokens") {
			row.Tokens = append(row.Tokens, Token{Advantage: advantage, LogProb: number("logprob"), Old: number("old"), Ref: number("ref"), Entropy: -number("entropy")})
		}
		row.Correct, row.Demonstration, rows = row.Reward == 1, len(rows) == 1, append(rows, row)
	}
	return rows
}

// CISPO, HTPO and the traces hold a part of their formula constant, so no loss has their G as its slope.
func TestGIsMinusTheSlopeOfTheLoss(t *testing.T) {
	for _, spec := range []string{"clip", "clip:dual=2", "gspo:low=0.2,high=0.2", "sft", "lpo", "lpo:kl=reverse", "conspo:tau=0.7", "popo:similarity=0", "shaped", "fest:form=dpo,scale=20,weight=1"} {
		rapid.Check(t, func(t *rapid.T) {
			l := withKL(t, named(t, spec), 0.3, rapid.SampledFrom([]string{"k1", "k2", "k3", "k3-ratio", "akl"}).Draw(t, "kl")).WithEntropyBonus(0.2)
			rows, step := drawRows(t), Step{Number: 2, Planned: 10}
			slope := func(x *float64) float64 {
				const h = 1e-6
				was := *x
				*x = was + h
				above := run(l, step, rows...)
				*x = was - h
				below := run(l, step, rows...)
				*x = was
				run(l, step, rows...)
				return (above - below) / (2 * h)
			}
			for _, row := range rows {
				for i := range row.Tokens {
					token := &row.Tokens[i]
					got := []float64{slope(&token.LogProb), slope(&token.Entropy)}
					expect(t, spec, got, -row.Weight*token.G, -row.Weight*token.GEntropy)
				}
			}
		})
	}
}

func TestInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := drawRows(t)
		each := func(spec, claim string, holds func(token Token, last bool) bool) {
			run(named(t, spec), Step{}, rows...)
			for _, row := range rows {
				for i, token := range row.Tokens {
					if !holds(token, i == len(row.Tokens)-1) {
						t.Fatalf("%s: it is not so that %s: %+v", spec, claim, token)
					}
				}
			}
		}
		each("cispo", "no gradient is cut", func(t Token, _ bool) bool { return t.G*t.Advantage > 0 })
		each("htpo", "no gradient is reversed", func(t Token, _ bool) bool { return t.G*t.Advantage >= 0 })
		each("p-trace", "the last token has only its own", func(token Token, last bool) bool { return !last || token.G == apply(named(t, "clip"), token).G })
		for _, spec := range []string{"lpo", "lpo:kl=reverse", "conspo"} {
			run(named(t, spec), Step{Planned: 1}, rows...)
			for _, group := range groupsOf(rows) {
				coefficients := collect(group, func(r *Row) float64 { return r.Tokens[0].G })
				if math.Abs(floats.Sum(coefficients)) > 1e-9 || spec != "lpo:kl=reverse" && floats.Norm(coefficients, math.Inf(1)) > 1+1e-9 {
					t.Fatalf("%s has the coefficients %v", spec, coefficients)
				}
			}
		}
		for _, row := range rows {
			for i := range row.Tokens {
				row.Tokens[i].Old = row.Tokens[i].LogProb
			}
		}
		for _, spec := range []string{"clip:low=0,high=0,dual=3", "gspo", "cispo"} {
			each(spec, "the first update's G is the advantage", func(t Token, _ bool) bool { return t.G == t.Advantage })
		}
	})
}
