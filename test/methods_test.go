package test

import (
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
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

// addPreferences writes pairs in which the reply that holds a 7 is the better one.
func (s shell) addPreferences(name string, count int) {
	s.Helper()
	var lines []string
	for i := range count {
		letters := fmt.Sprintf("%c%c%c", 'a'+mt.Scramble(3*i)%23, 'a'+mt.Scramble(3*i+1)%23, 'a'+mt.Scramble(3*i+2)%23)
		lines = append(lines, fmt.Sprintf(`{"question": "q%d", "chosen": "%s7%s", "rejected": "%[2]s%[4]d%[3]s"}`,
			i, letters[:i%3], letters[i%3:], i%7))
	}
	s.write(name, lines...)
}

func TestARewardModelFromALanguageModelLearnsResumesAndExports(t *testing.T) {
	for name, flags := range map[string]string{"LoRA": "--lr 1e-2", "every weight": "--lr 1e-2 --lora-rank 0"} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			s.addPreferences("pairs.jsonl", 300)
			const data = "prompts pairs.jsonl --pairs --holdout 0.2 --quiet --split "
			command := in("run", pipe(data+"train --batch 8 --steps 30", "update --loss pairs --dtype f32 "+flags))
			s.run(command + "; cp -rL run/latest unbroken; rm -r run/checkpoint/000030")
			s.run(command + "; rlpipe export run -o exported")
			s.wantSameWeights(true, "run/latest", "unbroken")
			s.wantClose("the first loss", s.metric("run", "loss")[:1], []float64{math.Ln2}, 1e-12)

			const heldOut = data + "test | score --weight 0 --dtype f32 --reward-model "
			report := s.run(heldOut + "run | rlpipe eval --ranked-by model_reward")
			s.match(report.stdout, `pair_accuracy +(0\.9|1)`)
			s.want(!strings.Contains(report.stderr, "pass@k"), "preferences need no verdicts", report.stderr)
			before := s.run(heldOut + "run --policy base | rlpipe eval --ranked-by model_reward").stdout
			s.match(before, `pair_accuracy +0\.5`)
			exported := s.numbers(heldOut+"exported", "model_reward")
			s.wantClose("the export", exported, s.numbers(heldOut+"run", "model_reward"), 1e-3)
			s.match(s.read("exported/config.json"), `LlamaForSequenceClassification`)
			s.match(s.read("exported/README.md"), `pipeline_tag: text-classification`)
		})
	}
}

func TestARunKeepsItsRewardModel(t *testing.T) {
	s := newShell(t)
	s.addClassifier("rm", asRewardModel, 1)
	loop := func(steps int, model string) string {
		return in("run", pipe(ask(steps), draw, "score --reward-model "+model, "advantage", learn))
	}
	s.run(loop(1, "rm") + "; cp -r rm other")
	s.refused(loop(1, "other"), `--reward-model "rm"`)
	s.run("rm -r rm")
	s.addClassifier("rm", asRewardModel+`, "rms_norm_eps": 0.1`, 1)
	s.refused(loop(2, "rm"), `score model of fingerprint`)

	verified := func(steps int, stages string) string { return in("verified", pipe(ask(steps), draw, stages, learn)) }
	s.run(verified(1, pipe(byLength, "advantage")))
	s.refused(verified(2, pipe(byLength, "score --reward-model rm --weight 0.1", "advantage")),
		`score --reward-model unset \(now "rm"\)`)

	// A run whose first evaluation failed has no trained head.
	s.addPreferences("pairs.jsonl", 2)
	s.start("prompts pairs.jsonl --pairs | update --loss pairs --run untrained --eval false")()
	s.refused(loop(2, "untrained"), `untrained has not trained its reward model yet`)
}

func TestARewardModelsTemplateSeesTheDateOfTheRun(t *testing.T) {
	s := newShell(t)
	s.addClassifier("rm", asRewardModel, 1)
	s.write("rows.jsonl", `{"messages": [{"role": "user", "content": "q"}], "completion": "a"}`)
	s.run("update rows.jsonl --run run --loss sft")
	s.write("run/run.json", regexp.MustCompile(`"date": "\d{4}`).ReplaceAllString(s.read("run/run.json"), `"date": "2004`))
	scoreUnder := func(template string) []float64 {
		s.write("rm/chat_template.jinja", template)
		return s.numbers(in("run", "score rows.jsonl --reward-model rm"), "reward")
	}
	s.wantClose("the reward", scoreUnder(`year {{ strftime_now("%Y") }}`), scoreUnder("year 2004"), 0)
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
