package loss

import (
	"math"
	"testing"
)

func logs(probabilities ...float64) []float64 {
	for i, p := range probabilities {
		probabilities[i] = math.Log(p)
	}
	return probabilities
}

func TestShaped(t *testing.T) {
	for ratio, want := range map[float64]float64{1: 0.90909, 0.1: 0.5} {
		expect(t, "shaped", []float64{-apply(named(t, "shaped"), Token{Advantage: 1, LogProb: math.Log(ratio) - 2, Sampled: -2}).Loss}, want)
	}
}

func TestSORT(t *testing.T) {
	row := rowOf(0, logs(0.04, 0.04, 0.9)...)
	for i, planned := range logs(0.64, 0.04, 0.9) {
		row.Tokens[i].Teacher = planned
	}
	cost := run(named(t, "sort"), Step{}, row)
	expect(t, "sort", append(pushes(row), cost), 0.16, 0.04, 0.9, 0.2462)
}

func TestFEST(t *testing.T) {
	for _, c := range []struct {
		lead, accuracy float64
		correct        bool
		want           float64
	}{{0, 0, false, 0.5}, {100, 0, false, 0.37754}, {100, 0.5, false, 0.26894}, {100, 0.5, true, 0.00669}} {
		shown, rollout := rowOf(0, c.lead/2, c.lead/2), rowOf(0, 0)
		shown.Demonstration, shown.Reward, rollout.GroupAccuracy, rollout.Correct = true, math.NaN(), c.accuracy, c.correct
		run(named(t, "fest"), Step{}, rollout, shown)
		expect(t, "fest", append(pushes(shown, rollout), shown.Weight, rollout.Weight), c.want, c.want, -c.want, 0.5, 1)
	}
}

func TestDistill(t *testing.T) {
	for alpha, want := range map[string]float64{"0.5": 0.02190, "1": 0.09203, "0": 0.08512} {
		l, token := named(t, "distill:alpha="+alpha), Token{Top: &Top{LogProbs: logs(0.5, 0.3), Teacher: logs(0.7, 0.2)}}
		expect(t, alpha, []float64{apply(l, token).Loss}, want)
		for i, push := range token.Top.G {
			const h = 1e-7
			before := apply(l, token).Loss
			token.Top.LogProbs[i] += h
			expect(t, "the slope", []float64{(apply(l, token).Loss - before) / h}, -push)
		}
		token.LogProb = 5
		expect(t, "the cap", []float64{apply(l, token).Loss / 2}, want)
	}
}

func TestMixedAddsUpItsParts(t *testing.T) {
	main, other := new(named(t, "clip")), new(named(t, "sort"))
	rows := []*Row{rowOf(1, 0, 0, 0), rowOf(-1, 0), rowOf(0, -1, -1)}
	rows[0].Own, rows[1].Own, rows[2].Own = Own{main, "", 1}, Own{main, "", 3}, Own{other, "repair", 0.05}
	cost := run(Mixed(main, []*Loss{other}, Aggregations["token-mean"]), Step{}, rows...)
	expect(t, "mixed", append(collect(rows, func(r *Row) float64 { return r.Weight }), cost), 0.25, 0.75, 0.025, 0.05*math.Exp(-0.5))
}
