package test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"syscall"
	"testing"
)

// quickLoop needs no Python. Imitation moves the weights whatever the rewards are.
func quickLoop(steps int, flags string) string { return pipe(ask(steps), draw, imitate+" "+flags) }

const greedy = "sample one.jsonl --temperature 0 --max-tokens 2 "

func TestARunKeepsThePolicyThatAnotherBeganFrom(t *testing.T) {
	s := newShell(t)
	s.write("one.jsonl", `{"prompt": "sun"}`)
	s.run(in("a", quickLoop(1, "--lora-rank 0")))
	s.run("export RLPIPE_MODEL=a; " + in("b", quickLoop(1, "")))
	s.run(in("a", quickLoop(4, "--lora-rank 0")))
	s.want(!s.exists("a/policy/000002"), "a prunes what nothing needs", nil)
	s.run("unset RLPIPE_MODEL; " + greedy + "--run b >/dev/null; rlpipe export b -o exported")
}

func TestARunKeepsThePolicyThatTeachesAnother(t *testing.T) {
	s := newShell(t)
	s.run(in("a", quickLoop(1, "--keep-last 1")))
	s.run(in("b", pipe(ask(1), draw, "score --as teacher --model a/policy/000001 --feature top", "update --loss distill")))
	s.run(in("a", quickLoop(5, "--keep-last 1")))
	s.want(s.exists("a/policy/000001") && !s.exists("a/policy/000002"), "a keeps the teacher, and prunes the rest", nil)
	log := s.run("rlpipe run eval RUN=a EVAL_DATA=data.jsonl EVAL_EVERY=2 GROUP=1 MAX_TOKENS=1").stderr
	s.match(log, "were pruned, and are left out: 2;")
}

func TestALongerPlanStretchesTheSchedule(t *testing.T) {
	s := newShell(t)
	s.run(in("run", quickLoop(2, "--schedule cosine")+"; "+quickLoop(4, "--schedule cosine")))
	want := []float64{1e-2, 0.5e-2, 0.5e-2, 0.5e-2 * (1 - math.Sqrt(0.5))}
	got := s.metric("run", "learning_rate")
	s.want(slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }), "the rates", got)
	beyondThePlan := pipe("prompts data.jsonl --batch 2 --step 4", draw, imitate+" --schedule cosine")
	s.refused(in("run", beyondThePlan), "brings the rate to 0 after the 4 planned steps")
}

func TestTheModelFlagBeatsTheRunVariable(t *testing.T) {
	s := newShell(t)
	s.write("one.jsonl", `{"prompt": "sun"}`)
	// In a training pipeline the flag only names the base, and the rows choose the version.
	s.run(in("run", pipe(ask(2), draw+" --model llama", imitate)))
	s.wantOnPolicy("run")
	base := s.rows(greedy)[0].Logprobs
	got := s.rows(in("run", greedy+"--model llama"))[0].Logprobs
	s.want(slices.Equal(got, base), "sample gives the base model", got)

	const scoreRollouts = "score run/rollouts/000001.parquet --model llama --format jsonl"
	underBase := s.run(scoreRollouts + " --policy base").stdout
	s.want(s.run(in("run", scoreRollouts)).stdout == underBase, "score gives the base model", nil)
}

func TestLookingAtAKilledRunChangesNothing(t *testing.T) {
	s := newShell(t)
	const holdThirdStep = "{ sed -u 4q; until [ -e killed ]; do sleep 0.02; done; }"
	const update = imitate + " --save-every 100"
	wait := s.start(in("run", pipe(ask(3)+" --format jsonl", holdThirdStep, draw, recordPID(update))))
	s.signalWhenExists("run/policy/000002", syscall.SIGKILL)
	s.write("killed")
	wait()
	before := s.runFiles()
	s.run(in("run", "head -n 4 data.jsonl >other.jsonl; prompts other.jsonl --steps 1 --format table"))
	s.run(in("run", pipe(ask(1), draw, "rlpipe cat --format table")))
	s.want(maps.Equal(before, s.runFiles()), "looking changes nothing", nil)

	// The resume has another rate, so the policies that were left would be the wrong ones to sample.
	s.run(in("run", pipe(ask(3), draw, update+" --lr 3e-2")))
	s.wantSteps("run", 3)
	s.wantOnPolicy("run")
}

func TestAnotherRunsUpdateFlagsAreNoSettingsOfThisRun(t *testing.T) {
	s := newShell(t)
	s.run(in("first", pipe(ask(1), draw, imitate)))
	s.run(in("first", pipe(ask(2), draw, imitate+" --lr 1e-3 --allow-changes")))
	for _, step := range []string{"000000", "000001"} {
		s.run("update --model llama --run second --loss sft --lr 3e-4 first/rollouts/" + step + ".parquet")
	}
	s.wantSteps("second", 2)
	rates := s.run("rlpipe export second -o out; grep -o 'update --lr [0-9.e-]*' out/README.md").stdout
	s.want(rates == "update --lr 0.0003\n", "the model card gives only this run's rate", rates)
}

func TestAlteredWeightsAreRefused(t *testing.T) {
	s := newShell(t)
	s.write("one.jsonl", `{"prompt": "sun"}`)
	s.run(in("run", quickLoop(1, "")) + "; mkdir saved; cp -R llama run saved")
	const rollouts = " run/rollouts/000000.parquet"
	for _, c := range []struct{ file, want string }{
		{"run/policy/000001/adapter_model.safetensors", "adapter_model.safetensors has the wrong checksum"},
		{"llama/model.safetensors", "the base model's weights of checksum"},
	} {
		// These bytes are far from a tensor's ends and middle, in the base model.
		s.run(fmt.Sprintf("printf abcd | dd of=%s conv=notrunc bs=1 seek=%d status=none", c.file, 8000))
		for _, command := range []string{
			greedy + "--run run", greedy + "--model run/latest", "score --run run --policy 1" + rollouts,
			"rlpipe export run -o out", "update --loss sft --model run --run second" + rollouts,
		} {
			s.refused(command, c.want)
		}
		s.run("cp -R saved/llama saved/run .")
	}
}

func TestEntropyDescribesThePolicysTokensWhateverTheMask(t *testing.T) {
	s := newShell(t)
	const row = `{"prompt_tokens": [1], "tokens": [5, 6, 7, 8], "logprobs": [0, -1, -1, -1], ` +
		`"entropy": [0, 1, 2, 6], "advantage": 1, `
	s.write("prefixed.jsonl", row+`"prefix_tokens": [5], "mask": [false, false, false, true]}`)
	s.write("episode.jsonl", row+`"turn_spans": [1, 4], "mask": [false, false, false, true]}`)
	s.write("plain.jsonl", row+`"mask": [false, false, false, true]}`)
	s.run("for rows in prefixed episode plain; do update $rows.jsonl --run run; done")
	got := s.metric("run", "entropy")
	s.want(slices.Equal(got, []float64{3, 3, 2.25}), "the entropy", got)
}

func TestTheDefaultRateSuitsWhatIsTrained(t *testing.T) {
	s := newShell(t)
	s.write("rows.jsonl", goodRow)
	s.run("update rows.jsonl --run adapter; update rows.jsonl --run full --model adapter --lora-rank 0")
	got := slices.Concat(s.metric("adapter", "learning_rate"), s.metric("full", "learning_rate"))
	s.want(slices.Equal(got, []float64{1e-5, 1e-6}), "the rates", got)
}
