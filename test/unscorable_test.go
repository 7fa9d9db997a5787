package test

import (
	"strings"
	"testing"
)

const goldless = `{"question": "say a", "answer": null}`

// wantStop checks that a run ends with the reason, before it has trained a step.
func (s shell) wantStop(run, script, reason string) {
	s.Helper()
	r := s.start(in(run, script))()
	s.match(r.stderr, reason)
	if r.status == 0 || s.exists(run+"/policy/000001") {
		s.Errorf("%s\nwent on, with status %d:\n%s", script, r.status, r.stderr)
	}
}

func TestARunThatCannotBeScoredStopsAtItsFirstStep(t *testing.T) {
	s := newShell(t)
	s.write("goldless.jsonl", goldless)
	s.write("none.py", "def f(completions, **_): return [None] * len(completions)")
	const (
		prompts = "prompts goldless.jsonl --batch 1 --steps 3"
		noGold  = "no gold answer, and no row of the data has a usable gold"
	)
	s.wantStop("plain", pipe(prompts, draw, "verify", "advantage", learn), noGold)
	s.wantStop("rounds", pipe(prompts, "rounds dapo:groups=1 '"+draw+" | verify'", "advantage", learn), noGold)
	s.wantStop("shards", pipe(prompts, "rlpipe spread 2 '"+draw+" | verify'", "advantage", learn), noGold)
	s.wantStop("function", pipe(ask(3), draw, "verify --python none.py:f", "advantage", learn),
		"returned None, and no row of the run could be scored")

	alone := s.run(pipe("prompts goldless.jsonl", draw, "verify -o checked.jsonl"))
	s.match(alone.stderr, "4 of 4 rows could not be scored")

	// A function needs no gold, and the rollouts of a run can be checked again by anything.
	s.run(in("own", pipe(prompts, middle, learn)))
	s.match(s.run("verify own/rollouts/000000.parquet -o again.jsonl").stderr, "4 of 4 rows could not be scored")
}

func TestARunGoesOnPastAFewUnusableGolds(t *testing.T) {
	s := newShell(t)
	s.write("some.jsonl", goldless, goldless, goldless, goldless, `{"question": "say 1", "answer": "1"}`)
	for _, steps := range []string{"1", "3"} { // the second command resumes at a step with no gold
		prompts := "prompts some.jsonl --no-shuffle --batch 2 --steps " + steps
		s.run(in("run", pipe(prompts, draw, "verify", "advantage", learn)))
	}
	s.wantSteps("run", 3)
	got := s.metric("run", "frac_unscored")
	if got[0] != 1 || got[1] != 1 || got[2] != 0.5 {
		t.Errorf("the shares of unscored rows are %v", got)
	}
}

// Neither a shard nor a resumed run can tell from two prompts that a verifier suits none.
func TestTwoUnscorableGroupsStopOnlyAWholeFirstStep(t *testing.T) {
	s := newShell(t)
	check := func(columns string) result {
		row := `{"completion": "1", "answer": "seven", "verifier": "sequence", "group": "G", ` + columns + `}`
		s.write("rows.jsonl", strings.Replace(row, "G", "a", 1), strings.Replace(row, "G", "b", 1))
		return s.start("verify rows.jsonl --format jsonl")()
	}
	for columns, status := range map[string]int{
		`"step": 0, "step_rows": 2`:                                     1,
		`"step": 5, "step_rows": 2`:                                     0,
		`"step": 0, "step_rows": 16, "shard_count": 8, "shard_rows": 2`: 0,
		`"step": 0`: 0,
	} {
		r := check(columns)
		if r.status != status {
			t.Errorf("%s: status %d, want %d:\n%s", columns, r.status, status, r.stderr)
		}
	}
}

func TestARowThatBreaksTheCheckerHasNotPassed(t *testing.T) {
	s := newShell(t)
	s.write("picky.py", `def f(data_source, solution_str, ground_truth, extra_info):
    return float(int(solution_str) == 1)`)
	var rows []string
	byPrompt := map[string]string{"a": "1 1 1 x", "b": "1 1 1 y", "c": "z z z z", "d": "1 1 1 1"}
	for prompt, completions := range byPrompt {
		for completion := range strings.FieldsSeq(completions) {
			rows = append(rows, `{"prompt": "`+prompt+`", "answer": "1", "completion": "`+completion+`"}`)
		}
	}
	s.write("rows.jsonl", rows...)
	r := s.run("verify rows.jsonl --python picky.py:f --correct-at 1 -o checked.parquet; " +
		"rlpipe eval checked.parquet --format csv")
	s.match(r.stdout, `\npass@1,0.625,.*\npass@4,0.75,`)
	s.match(r.stderr, "6 of 16 rows could not be checked")

	// The column check_failed describes one check of one completion, so a new check or a new completion drops it.
	for _, again := range []string{"verify checked.parquet", "sample checked.parquet --max-tokens 1"} {
		if strings.Contains(s.run(again+" --format jsonl").stdout, "check_failed") {
			t.Errorf("%s kept check_failed", again)
		}
	}
}

func TestTheRunKeepsTheCountOfPromptsWithoutGold(t *testing.T) {
	s := newShell(t)
	s.run(in("run", pipe(ask(1), middle, learn)))
	const leftOut = `{"prompt": "b", "policy": 1, "reward": null}`
	s.write("rows.jsonl", `{"prompt": "a", "policy": 1, "reward": 1, "correct": true}`, leftOut)
	s.run("rlpipe eval rows.jsonl --log --run run; rlpipe report run -o page.html")
	s.match(s.read("page.html"),
		`50% of rows have no score, on [^.]+\. Prompts left out for lack of a usable gold: 1\.`)

	s.write("rows.jsonl", leftOut)
	r := s.start("rlpipe eval rows.jsonl --log --run run")()
	s.match(r.stderr, "pass@1 has no value to rank policy 1 by")
}
