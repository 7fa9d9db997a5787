package test

import "testing"

// tiny makes each phase of a recipe one short step.
const tiny = " DATA=data.jsonl RUN=run STEPS=1 " + small + "GROUP=2 MAX_TOKENS=3 "

// wantRefusal runs a command that must fail with that message, leave the run as it is, and print no score.
func (s shell) wantRefusal(command, pattern string) {
	s.Helper()
	const listFiles = "find run -type f ! -path '*/times/*' -exec cksum {} + | sort"
	const listLinks = `find run -type l -printf '%p %l\n' | sort`
	before := s.run(listFiles + "; " + listLinks).stdout
	r := s.start(command)()
	after := s.run(listFiles + "; " + listLinks).stdout
	s.match(r.stderr, pattern)
	if r.status == 0 || r.stdout != "" || after != before {
		s.Errorf("%s\nhas status %d, printed %q, or changed the run", command, r.status, r.stdout)
	}
}

func TestAFinishedRecipeRefusesAnotherCommand(t *testing.T) {
	// Each changed setting has the message that it must bring.
	for recipe, refusals := range map[string]map[string]string{
		"grpo": {
			"DATA=b.jsonl": "prompts data",
			"LR=1e-3":      "--lr 0.01",
			"VERIFY_ARGS=": "verify ",
			"MODEL=qwen2":  "base model is .*llama",
		},
		"dpa-grpo": {
			"DATA=b.jsonl": "prompts data",
			"LR=1e-3":      "--lr 0.01",
		},
		"imax": {
			"MODEL=qwen2":     "trained with MODEL ",
			"PREFIX_LENGTH=2": `PREFIX_LENGTH 8 \(now 2\)`,
		},
	} {
		t.Run(recipe, func(t *testing.T) {
			s := newShell(t)
			s.run("head -4 data.jsonl >b.jsonl")
			command := "rlpipe run " + recipe + tiny + "BATCH=1 "
			s.run(command)
			s.run(command) // The same command is accepted.
			for change, message := range refusals {
				s.wantRefusal(command+"EVAL_DATA=b.jsonl "+change, message)
			}
		})
	}
}

func TestOPSDKeepsItsLengthAndIsExported(t *testing.T) {
	s := newShell(t)
	const command = "rlpipe run opsd ROWS=all" + tiny
	s.run(command)
	s.wantRefusal(command+"STEPS=2",
		"run/distill began after 1 steps of the phase run/grpo, which these settings would give 2")
	s.run("rlpipe export run --adapter -o exported")
	s.wantSameWeights(true, "exported", "run/distill/latest")
}

func TestDAPOTrainsOnTheGroupsThatItHas(t *testing.T) {
	s := newShell(t)
	// Only one completion is wrong, so the first step has one mixed group and the second has none.
	s.write("rule.py",
		"def f(index, answer, step, **_):",
		"    return [i > 0 or a != '0' or n > 0 for i, a, n in zip(index, answer, step)]")
	const command = "rlpipe run dapo" + tiny + "VERIFY_ARGS='--python rule.py:f' PROMPTS_ARGS='--batch 6' STEPS=2"
	s.run(command)
	s.wantSteps("run", 2)
	s.want(s.metric("run", "grad_norm")[0] > 0, "the mixed group is trained on", nil)
	s.wantSameWeights(true, "run/policy/000001", "run/policy/000002")

	// Whether a step with too few groups fails changes no weights, so a resumed run may change it.
	s.run(command + " RULE=dapo:groups=2,short=fail")
}

func TestARecipeEvaluatesOnTheTestSplitAndCountsWhatWasTrainedOn(t *testing.T) {
	s := newShell(t)
	s.run("mkdir splits; head -2 data.jsonl | tee splits/train.jsonl >a.jsonl; sed -n 2,4p data.jsonl >splits/test.jsonl")
	const command = "rlpipe run grpo" + tiny + "DATA=a.jsonl EVAL_DATA=splits "
	r := s.run(command)
	s.match(r.stdout, `prompts_trained_on +1\b`)
	s.match(r.stderr, "trained on 1 of these 3 prompts")

	// With EVAL_EVERY, the table is that of the data as it is now, although the run has logged earlier results.
	s.match(s.run(command+"EVAL_EVERY=1").stdout, `prompts_trained_on +1\b`)
	s.run("cp a.jsonl splits/test.jsonl")
	s.match(s.run(command+"EVAL_EVERY=1").stdout, `prompts_trained_on +2\b`)
}
