package loss

// This file has worked examples of each loss.

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/format"
)

func TestClipCutsTheGradientOnlyBeyondItsBounds(t *testing.T) {
	for _, c := range []struct {
		spec             string
		advantage, ratio float64
		want             Result
	}{
		{"clip", 1, 1.5, Result{Loss: -1.2, Clipped: +1}},
		{"clip", 1, 0.5, Result{Loss: -0.5, Grad: -0.5}},
		{"clip", -1, 0.5, Result{Loss: 0.8, Clipped: -1}},
		{"clip", -1, 1.5, Result{Loss: 1.5, Grad: 1.5}},
		{"clip", 1, 1.25, Result{Loss: -1.2, Clipped: +1}},
		{"clip:high=0.28", 1, 1.25, Result{Loss: -1.25, Grad: -1.25}},
		{"clip:low=0,high=0", -3, 1, Result{Loss: 3, Grad: 3}},
		{"clip:dual=3", -1, 4, Result{Loss: 3, Clipped: +1}},
		{"clip:dual=3", -1, 1.5, Result{Loss: 1.5, Grad: 1.5}},
		{"clip", -1, math.Exp(300), Result{Loss: math.Exp(20), Grad: math.Exp(20)}},
	} {
		token := Token{Advantage: c.advantage, LogProb: math.Log(c.ratio) - 400, OldLogProb: -400}
		got := resultFor(t, named(t, c.spec), token)
		if !near(got.Loss, c.want.Loss) || !near(got.Grad, c.want.Grad) || got.Clipped != c.want.Clipped {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

// One row has a token of loss 1, and the other has three of loss 2.
func TestAggregationsWeighShortAndLongRows(t *testing.T) {
	for name, want := range map[string]float64{SeqMean: 1.5, TokenMean: 1.75, Constant: 0.875, SeqSum: 3.5} {
		rows := []*Row{{Tokens: make([]Token, 1), MaxTokens: 4}, {Tokens: make([]Token, 3), MaxTokens: 4}}
		Aggregations[name].Weigh(rows)
		if got := rows[0].Weight*1 + rows[1].Weight*(2+2+2); !near(got, want) {
			t.Errorf("%s: got %g, want %g", name, got, want)
		}
	}
}

func TestGSPOClipsARowAsAWhole(t *testing.T) {
	inside := rowOf(1, 0.0002, 0.0004)
	evaluate(t, named(t, "gspo"), Step{}, inside)
	expect(t, "inside the range", []float64{inside.Weight * coefficients(inside)[1]}, 0.50015)

	outside := rowOf(1, 0.1, 0.3)
	total := evaluate(t, named(t, "gspo"), Step{}, outside)
	expect(t, "outside the range", append(coefficients(outside), total), 0, 0, -1.0004)
}

func TestCISPOCapsTheWeightAndKeepsTheGradient(t *testing.T) {
	rows := []*Row{rowOf(1, logs(1.5, 8)...), rowOf(-1, logs(0.5)...)}
	evaluate(t, named(t, "cispo"), Step{}, rows...)
	expect(t, "cispo", coefficients(rows...), 1.5, 5, -0.5)
}

func TestTracesPassCreditBack(t *testing.T) {
	for spec, want := range map[string][]float64{
		"p-trace":          {2.71, 1.9, 1},
		"s-trace":          {1, 1.9, 1},
		"p-trace:lambda=0": {1, 1, 1},
	} {
		row := rowOf(1, 0, 0, 0)
		row.Tokens[1].Entropy = 1
		evaluate(t, named(t, spec), Step{}, row)
		expect(t, spec, coefficients(row), want...)
	}
}

func TestHTPOTreatsHighAndLowEntropyApart(t *testing.T) {
	for _, c := range []struct{ accuracy, advantage, ratio, wantHigh, wantLow float64 }{
		{0.5, 1, 1.5, 1.28, 0},
		{0.5, 1, 0.5, 2, 0.5},
		{0.5, -1, 0.5, -0.8, 0},
		{0.6, 1, 1, 0, 1},
		{0.6, -1, 11, 0, 0},
	} {
		row := rowOf(c.advantage, logs(c.ratio, c.ratio)...)
		row.Tokens[0].Entropy = 1
		row.Correct = c.advantage > 0
		row.GroupAccuracy = c.accuracy
		evaluate(t, named(t, "htpo"), Step{}, row)
		expect(t, fmt.Sprint(c), coefficients(row), c.wantHigh, c.wantLow)
	}
}

// Of 416 tokens 333 are low in entropy, and of 417 there are 334, which is enough for one to be dropped.
func TestHTPODropsTheLowestEntropyOnlyInLongRows(t *testing.T) {
	for length, dropped := range map[int]float64{416: 0, 417: 1} {
		row := rowOf(1, make([]float64, length)...)
		row.Correct = true
		for i := range row.Tokens {
			row.Tokens[i].Entropy = float64(i)
		}
		evaluate(t, named(t, "htpo"), Step{}, row)
		expect(t, "dropped tokens", []float64{float64(length) - floats.Sum(coefficients(row))}, dropped)
	}
}

func TestLPOMovesAGroupTowardsItsOneReward(t *testing.T) {
	for _, c := range []struct {
		spec            string
		logRatios, want []float64
	}{
		{"lpo:tau=one", []float64{0, 0, 0, 0}, []float64{0.225367, -0.075122, -0.075122, -0.075122}},
		{"lpo:tau=one,kl=reverse", []float64{0, 0, 0, 0}, []float64{0.1875, -0.0625, -0.0625, -0.0625}},
		{"lpo:kl=reverse", []float64{0, 0, 0, 0}, []float64{0.375, -0.125, -0.125, -0.125}},
		{"lpo:tau=one", []float64{0.2, 0, 0, -0.2}, []float64{0.173049, -0.072639, -0.072639, -0.027772}},
		{"lpo:tau=one", []float64{1, 0, 0, 0}, []float64{0, 0, 0, 0}},
		{"lpo:tau=mean,kl=reverse", []float64{4, 0, 0, 0}, []float64{0, 0, 0, 0}},
	} {
		var rows []*Row
		for _, logRatio := range c.logRatios {
			rows = append(rows, rowOf(0, logRatio))
		}
		rows[0].Reward = 1
		evaluate(t, named(t, c.spec), Step{}, rows...)
		expect(t, c.spec, coefficients(rows...), c.want...)
	}
}

func TestConSPOBeforeAndAfterItsMarginGrows(t *testing.T) {
	for step, want := range map[int64][]float64{
		0:  {1.104131, 0.668501, -0.546549, -0.121952, 0},
		30: {1.172076, 0.690277, -0.564353, -0.125924, 0},
	} {
		rows := []*Row{rowOf(0, -1), rowOf(0, -0.5), rowOf(0, -2), rowOf(0, -1)}
		rows[0].Correct = true
		rows[3].Group = 1 // a group of one kind does not count
		total := evaluate(t, named(t, "conspo"), Step{Number: step, Planned: 100}, rows...)
		expect(t, "the loss and the coefficients", append([]float64{total}, coefficients(rows...)...), want...)
	}
}

func TestPOPOFitsOnlyPositiveRows(t *testing.T) {
	wrong := rowOf(0, -9, -9, -9)
	rows := []*Row{rowOf(0.731059, -0.5, -0.5), rowOf(0.268941, -1.5, -1.5), wrong}
	total := evaluate(t, named(t, "popo:similarity=0,entropy=0"), Step{}, rows...)
	expect(t, "the likelihood", []float64{total}, 0.384471)

	evaluate(t, named(t, "popo:similarity=0"), Step{}, wrong)
	if !wrong.Skip {
		t.Error("a batch without a positive row has a gradient")
	}
}

func TestPOPOsSimilarityHasTheGradientOfItsLoss(t *testing.T) {
	objective := named(t, "popo:width=6,similarity=1")
	weights := objective.Loss.(Learner).Start(3, 0)
	row := rowOf(0.7, -1, -2)
	row.Hidden = []float64{0.3, -1, 2}
	row.AveragedHidden = []float64{1, 0.5, -0.2}
	total := func() float64 { return evaluate(t, objective, Step{}, row) }
	total()
	if cosine := row.Step.Reports["similarity"][0]; math.Abs(cosine) > 1 || cosine == 0 {
		t.Errorf("the cosine is %g", cosine)
	}
	hiddenGrad := row.HiddenGrad
	grads := map[*Weight][]float32{}
	for _, w := range weights {
		grads[w] = slices.Clone(w.Grad)
	}
	const h = 1.0 / 4096
	for i, grad := range hiddenGrad {
		expect(t, "the hidden state", []float64{grad}, slope(total, &row.Hidden[i], h))
	}
	for w, grad := range grads {
		for i := range grad {
			if want := slope(total, &w.Values[i], h); math.Abs(want-float64(grad[i])) > 1e-3 {
				t.Errorf("%s[%d]: the gradient is %g, and the slope %g", w.Name, i, grad[i], want)
			}
		}
	}
}

func TestAIPOAveragesEachKindOfTokenByItself(t *testing.T) {
	row := rowOf(1, logs(0.001, 0.5, 1)...)
	row.Columns = format.Advised.Fill(row.Columns, []bool{true, true, false})
	evaluate(t, named(t, "aipo"), Step{}, row)
	got := coefficients(row)
	floats.Scale(row.Weight, got)
	expect(t, "aipo", got, 0.2/2, 0.5/2, 1)
}

func TestAIPOWithoutAdviceIsTheClippedLoss(t *testing.T) {
	lossAndCoefficients := func(spec string) []float64 {
		rows := []*Row{rowOf(1, 0.1, 0.5), rowOf(-2, -0.1)}
		total := evaluate(t, named(t, spec), Step{}, rows...)
		return append(coefficients(rows...), total)
	}
	expect(t, "aipo", lossAndCoefficients("aipo"), lossAndCoefficients("clip")...)
}

func TestShapedLevelsOffAboveGamma(t *testing.T) {
	for ratio, want := range map[float64]float64{1: -0.90909, 0.1: -0.5} {
		token := Token{Advantage: 1, LogProb: math.Log(ratio) - 2, SamplerLogProb: -2}
		expect(t, "shaped", []float64{resultFor(t, named(t, "shaped"), token).Loss}, want)
	}
}

func TestSORTWeighsByTheGeometricMean(t *testing.T) {
	row := rowOf(0, logs(0.04, 0.04, 0.9)...)
	for i, withPlan := range logs(0.64, 0.04, 0.9) {
		row.Tokens[i].TeacherLogProb = withPlan
	}
	total := evaluate(t, named(t, "sort"), Step{}, row)
	expect(t, "sort", append(coefficients(row), total), 0.16, 0.04, 0.9, 0.2462)
}

func TestFESTWeighsAPairByItsLeadAndItsBeta(t *testing.T) {
	for _, c := range []struct {
		lead, accuracy float64
		correct        bool
		want           float64
	}{
		{lead: 0, want: 0.5},
		{lead: 100, want: 0.37754},
		{lead: 100, accuracy: 0.5, want: 0.26894},
		{lead: 100, accuracy: 0.5, correct: true, want: 0.00669},
	} {
		demonstration := rowOf(0, c.lead/2, c.lead/2)
		demonstration.Demonstration = true
		demonstration.Reward = math.NaN()
		rollout := rowOf(0, 0)
		rollout.GroupAccuracy = c.accuracy
		rollout.Correct = c.correct
		evaluate(t, named(t, "fest"), Step{}, rollout, demonstration)
		expect(t, "the coefficients", coefficients(demonstration, rollout), c.want, c.want, -c.want)
		expect(t, "the weights", []float64{demonstration.Weight, rollout.Weight}, 0.5, 1)
	}
}

func TestDistillIsTheDivergenceOverBuckets(t *testing.T) {
	for alpha, want := range map[string]float64{"0.5": 0.02190, "1": 0.09203, "0": 0.08512} {
		objective := named(t, "distill:alpha="+alpha)
		token := Token{Top: &Top{LogProbs: logs(0.5, 0.3), Teacher: logs(0.7, 0.2)}}
		value := func() float64 { return resultFor(t, objective, token).Loss }
		expect(t, alpha, []float64{value()}, want)
		for i, grad := range resultFor(t, objective, token).TopGrad {
			expect(t, "the gradient", []float64{grad}, slope(value, &token.Top.LogProbs[i], 1e-7))
		}
		token.LogProb = 5
		expect(t, "at the cap of 2", []float64{value() / 2}, want)
	}
}
