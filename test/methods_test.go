package test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// small has a recipe's settings for the small model. About half of its completions are correct by this reward.
const small = `MODEL=llama BATCH=2 GROUP=6 MAX_TOKENS=6 LR=1e-2 VERIFY_ARGS='--python reward.py:low --correct-at 0.3' `

func TestRecipesWithTasksOfTheirOwnReportTheirMetric(t *testing.T) {
	for _, c := range []struct{ recipe, task, metric string }{
		{recipe: "pass-rate", task: "functions", metric: "pass@1"},
		{recipe: "opt-bench", task: "subset-sum", metric: "quality_ratio"},
		{recipe: "eval", task: "sorting", metric: "pass@2"},
	} {
		t.Run(c.recipe, func(t *testing.T) {
			s := newShell(t)
			s.run(`sed -i 's/"max_position_embeddings": 256/"max_position_embeddings": 1024/' llama/config.json`)
			command := "rlpipe run " + c.recipe + " MODEL=llama TASK=" + c.task + ":test=2 STEPS=1 BATCH=1 GROUP=2 MAX_TOKENS=4"
			s.match(s.run(command).stdout, c.metric+` +0\.0`)
		})
	}
}

func TestTheExperimentGoesOnWhereItStopped(t *testing.T) {
	s := newShell(t)
	pipelines, err := filepath.Abs("../pipelines")
	s.check(err)
	s.run(fmt.Sprintf("mkdir pipelines; cp %q/{Makefile,table.awk} pipelines", pipelines))
	const experiment = "make -s -f pipelines/Makefile OUT=out MODEL=llama " +
		"DATA_SETTINGS='TASK=arithmetic:test=2 MAX_TOKENS=4' SETTINGS='STEPS=1 BATCH=1 GROUP=2' "
	s.run(experiment + "RECIPES=sign")

	r := s.run(experiment + "RECIPES='sign sft'")
	const (
		baseRow = `\| base \|  \| .*\n`
		signRow = `\| sign \| 0 \| [\d.]+ \([\d.]+ to [\d.]+\) \| .* \| [1-8] \| \d+ \|\n`
		sftRow  = `\| sft \| 0 \| .* \| 0 \| \d+ \|\n` // It samples no tokens.
	)
	s.match(r.stdout, `\n`+baseRow+signRow+sftRow+`\z`)
	if strings.Contains(r.stderr, "out/sign.0") {
		t.Errorf("sign ran again:\n%s", r.stderr)
	}
	s.match(s.start(experiment+"SETTINGS=STEPS=2")().stderr, "give another OUT")
}

func TestAMissingColumnNamesWhatAddsIt(t *testing.T) {
	s := newShell(t)
	s.run(pipe(ask(1), draw, score) + " -o rows.arrow")
	for command, want := range map[string]string{
		"advantage --estimator papo":                "score --feature polarity adds it",
		"advantage --estimator resrl":               "score --feature hidden adds it",
		"advantage --estimator poise":               "score --feature mean-hidden adds it",
		"advantage --estimator rloo:kl=1":           "score --as ref adds it",
		"advantage --estimator sign":                "verify --correct-at REWARD adds it",
		"update --run run --loss conspo":            "verify --correct-at REWARD adds it",
		"update --run run --loss gspo":              "advantage adds it",
		"rounds dapo 'cat'":                         "verify --correct-at REWARD adds it",
		"score --feature hidden:layer=1 --policy 3": "--run",
	} {
		s.fails(command+" --quiet rows.arrow", want)
	}
}

func TestRoundsRefillsAStepOrSaysWhyNot(t *testing.T) {
	s := newShell(t)
	// Only the groups of the three odd questions have both a right and a wrong completion.
	s.write("odd.py", "def f(index, answer, **_): return [i == 0 and int(a) % 2 == 1 for i, a in zip(index, answer)]")
	refill := func(rule string) string {
		return pipe(
			"prompts data.jsonl --quiet --no-shuffle --batch 6 --steps 2",
			"rounds "+rule+" 'sample --quiet -n 2 --max-tokens 2 --policy base | verify --python odd.py:f'",
		)
	}

	var kept []bool
	for _, r := range s.rows(pipe(refill("dapo:groups=2"), "advantage")) {
		kept = append(kept, *r.Keep)
	}
	want := slices.Repeat([]bool{false, false, true, true}, 4)
	if !slices.Equal(kept, want) {
		t.Errorf("keep is %v, want %v", kept, want)
	}
	s.fails(refill("dapo:groups=4,short=fail")+" >/dev/null", `only 3 of 4 groups .* dapo:short=fail`)
	s.fails("prompts data.jsonl --quiet | rounds dapo 'exit 3'", `the pipeline "exit 3" ended`)
}

func TestACurriculumDoesNotDependOnTiming(t *testing.T) {
	s := newShell(t)
	// Only the questions 0 and 1 are solved half the time, which is what this curriculum seeks.
	s.write("half.py", "def f(index, answer, **_): return [i < 2 and int(a) < 2 for i, a in zip(index, answer)]")
	prompts := ask(12) + " --curriculum gaussian:sigma=0.01,momentum=0 --lag 1"
	train := pipe(draw, "verify --python half.py:f", "advantage", learn)
	s.run(in("run", pipe(prompts, train)))

	lastStep := s.run("advantage run/rollouts/000011.parquet --format jsonl").stdout
	rollouts := decode[struct{ Answer string }](s, lastStep)
	answers := rollouts[0].Answer + rollouts[4].Answer // The step has two groups of four.
	if answers != "01" && answers != "10" {
		t.Errorf("the last step has the prompts %s, want 0 and 1", answers)
	}

	// With a pipeline for each step, no stage can run ahead of another.
	for step := range 4 {
		s.run(in("stepwise", pipe(fmt.Sprint(prompts, " --step ", step), train)))
	}
	s.wantSameWeights(true, "run/policy/000004", "stepwise/latest")
}
