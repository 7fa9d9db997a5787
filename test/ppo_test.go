package test

import (
	"encoding/json"
	"fmt"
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

// ppo is the loop with a critic. Both arguments are further flags.
func ppo(steps int, scoreFlags, updateFlags string) string {
	return pipe(ask(steps), draw, score, "score --critic "+scoreFlags, "advantage --estimator gae:lambda=0.9",
		learn+" --critic value "+updateFlags)
}

func TestACriticResumesWithItsPolicy(t *testing.T) {
	for name, flags := range map[string]struct{ both, update string }{
		"LoRA":                {update: "--save-every 2"},
		"every weight":        {update: "--lora-rank 0 --critic-lr 1e-3 --save-every 2 --keep-last 3"},
		"from a reward model": {both: "--critic-model rm "},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			s.addClassifier("rm", asRewardModel, 1)
			command := in("run", ppo(4, flags.both, flags.both+flags.update))
			s.run(command + "; cp -rL run/latest unbroken; rm -r run/checkpoint/000004")
			s.run(command)
			s.wantSameWeights(true, "run/latest", "unbroken")
			s.wantSameWeights(true, "run/latest/critic", "unbroken/critic")
			s.wantSameWeights(false, "run/latest/critic", "run/policy/000003/critic")

			// With one update in a step, score and update have run the same critic.
			for step, trained := range s.metric("run", "critic/values/mean") {
				rows := s.run(fmt.Sprintf("rlpipe cat run/rollouts/%06d.parquet --format jsonl", step)).stdout
				values := s.perToken(rows, "values")
				mean := 0.0
				for _, value := range values {
					mean += value / float64(len(values))
				}
				s.wantClose("the mean value", []float64{mean}, []float64{trained}, 1e-4)
				s.want((mean == 0) == (step == 0 && flags.both == ""), "only a new head gives 0", mean)
			}
		})
	}
}

func TestACriticThatCannotWorkIsRefused(t *testing.T) {
	s := newShell(t)
	s.addClassifier("rm", asRewardModel, 1)
	withoutCritic := pipe(ask(2), draw, score, "score --critic", "advantage --estimator gae", learn)
	for command, want := range map[string]string{
		withoutCritic:                                 `score --critic waits for a critic that nothing trains`,
		ppo(2, "", "--critic-model rm"):               `give both the same --critic-model`,
		ppo(2, "--critic-model ascii", ""):            `ascii has another tokenizer`,
		pipe(ask(2), middle, learn+" --critic value"): `"returns".*advantage --estimator gae`,
		"update data.jsonl --critic pairs":            `--critic takes a loss on each token's value`,
		"update data.jsonl --loss pairs --kl 0.1":     `trains a reward model, to which --kl`,
	} {
		r := s.start(in("run", command))()
		s.match(r.stderr, want)
		s.want(r.status != 0 && !s.exists("run/run.json"), "no run is made", r.status)
	}
}

// addRowsWithReturns writes rows.jsonl, with steps on which both a policy and a critic can be trained.
func (s shell) addRowsWithReturns(steps int) {
	s.Helper()
	s.addClassifier("critic", asCritic, 1)
	s.run(pipe(ask(steps), draw+" --policy base", score, "score --critic-model critic",
		"advantage --estimator gae -o rows.jsonl"))
}
