package loss

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

func build[T any](t rapid.TB, table *method.Registry[T], spec string) T {
	t.Helper()
	built, err := table.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return built
}

func named(t rapid.TB, spec string, regularizers ...Term) *Objective {
	return &Objective{Loss: build(t, Table, spec), Regularizers: regularizers}
}

func klPenalty(t rapid.TB, beta float64, name string) Term {
	return KLPenalty{Beta: beta, Estimator: build(t, KLEstimators, name)}
}

// evaluate does what update does with one mini-batch, and returns its loss. It computes the skipped rows too.
func evaluate(t rapid.TB, objective *Objective, step Step, rows ...*Row) float64 {
	t.Helper()
	for _, row := range rows {
		row.Assignment = Assignment{Objective: objective, Scale: 1}
	}
	plan := &Plan{Main: objective, Aggregation: Aggregations[objective.Loss.Traits().Aggregation]}
	return evaluatePlan(t, plan, step, rows)
}

func evaluatePlan(t rapid.TB, plan *Plan, step Step, rows []*Row) float64 {
	t.Helper()
	for _, row := range rows {
		row.Step = &step
	}
	if _, err := plan.Prepare(rows, false); err != nil {
		t.Fatal(err)
	}
	for _, group := range Groups(rows) {
		plan.CompareGroup(group)
	}
	if err := plan.Compute(rows); err != nil {
		t.Fatal(err)
	}
	return Total(rows)
}

func resultFor(t rapid.TB, objective *Objective, token Token) Result {
	row := &Row{Tokens: []Token{token}}
	evaluate(t, objective, Step{}, row)
	return row.Tokens[0].Result
}

// rowOf has a token for each log-probability. As the old ones are 0, those are also the log-ratios.
func rowOf(advantage float64, logProbs ...float64) *Row {
	row := &Row{Columns: format.New(1)}
	for i, logProb := range logProbs {
		row.Tokens = append(row.Tokens, Token{Index: i, Advantage: advantage, LogProb: logProb})
	}
	return row
}

// coefficients lists minus each token's gradient, which is how papers write the weight of ∇log p.
func coefficients(rows ...*Row) []float64 {
	var all []float64
	for token := range tokensOf(rows...) {
		all = append(all, -token.Grad)
	}
	return all
}

func logs(probabilities ...float64) []float64 {
	for i, p := range probabilities {
		probabilities[i] = math.Log(p)
	}
	return probabilities
}

// slope is the derivative of f in *x, by central differences. It leaves *x as it was.
func slope[T float32 | float64](f func() float64, x *T, h T) float64 {
	was := *x
	*x = was + h
	above := f()
	*x = was - h
	below := f()
	*x = was
	return (above - below) / float64(2*h)
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-6*max(1, math.Abs(b)) }

func expect(t rapid.TB, what string, got []float64, want ...float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, 1e-5) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
