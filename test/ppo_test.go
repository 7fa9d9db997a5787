package test

import (
	"encoding/json"
	"slices"
	"testing"
)

type ppoGoldens struct {
	Rows      []json.RawMessage
	Estimates []struct {
		Estimator           string
		Advantages, Returns [][]float64
	}
	Critic struct {
		Values  [][]float64
		Clipped float64
		goldenStep
	}
}

// perToken joins the lists in a column of rows.
func (s shell) perToken(rows, column string) (values []float64) {
	s.Helper()
	for _, row := range decode[map[string]json.RawMessage](s, rows) {
		values = append(values, decode[[]float64](s, string(row[column]))[0]...)
	}
	return values
}

func TestAdvantagesReturnsAndTheCriticsStepMatchVerl(t *testing.T) {
	s := newShell(t)
	golden := readGoldens[ppoGoldens](t, "ppo")
	s.writeRows("rows.jsonl", golden.Rows)
	for _, want := range golden.Estimates {
		s.run("advantage rows.jsonl -o estimated.jsonl --estimator " + want.Estimator)
		rows := s.read("estimated.jsonl")
		s.wantClose(want.Estimator, s.perToken(rows, "token_advantages"), slices.Concat(want.Advantages...), 1e-5)
		s.wantClose("its returns", s.perToken(rows, "returns"), slices.Concat(want.Returns...), 1e-5)
	}

	s.addClassifier("critic", asCritic, 1)
	scored := s.run("score rows.jsonl --critic-model critic --dtype f32 --format jsonl").stdout
	s.wantClose("the values", s.perToken(scored, "values"), slices.Concat(golden.Critic.Values...), 1e-4)

	s.run(oneStepOfSGD + "estimated.jsonl --model critic --loss value")
	s.wantStep("critic", golden.Critic.goldenStep)

	// Beside a policy, the critic takes the same step.
	s.run(oneStepOfSGD + "estimated.jsonl --run both --critic value --critic-model critic --critic-lr 0.1")
	s.wantSameWeights(true, "both/latest/critic", "run/latest")
	s.wantClose("the clipped share", s.metric("both", "critic/clip_ratio"), []float64{golden.Critic.Clipped}, 1e-6)
}

// addRowsWithReturns writes rows.jsonl, with steps on which both a policy and a critic can be trained.
func (s shell) addRowsWithReturns(steps int) {
	s.Helper()
	s.addClassifier("critic", asCritic, 1)
	s.run(pipe(ask(steps), draw+" --policy base", score, "score --critic-model critic",
		"advantage --estimator gae -o rows.jsonl"))
}
