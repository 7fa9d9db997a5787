package recipe

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/recipe/shell"
)

// evaluationSource is the bash source that evaluates a training recipe's model. Either field may be empty.
type evaluationSource struct {
	periodic string // the definition of $evaluation, which is the command for update --eval
	final    string // the pipeline that runs after the training
}

// evaluation returns the source that evaluates a training recipe on its test data. Without EVAL_EVERY there is one
// evaluation, after the training. With EVAL_EVERY the update command runs the evaluations during the training.
func (c *compiler) evaluation() (evaluationSource, error) {
	var source evaluationSource
	if !c.Recipe.Trains() || c.data.test == nil {
		return source, nil
	}
	c.define("TEST_PROMPTS_ARGS", c.promptsFlagsForEvaluation())
	isPeriodic := c.values["EVAL_EVERY"] != ""
	var err error
	if isPeriodic {
		source.periodic, err = c.periodicEvaluation()
		if err != nil {
			return source, err
		}
	}
	switch {
	case c.Recipe.hasPhases && c.Recipe.resultPhase == "":
		// The final model is made from several phases, so no update --eval has evaluated it. With --run, eval counts
		// the prompts that any of the phases trained on.
		source.final, err = c.finalEvaluation(`--run "$RUN"`)
	case !isPeriodic:
		source.final, err = c.finalEvaluation("")
	case c.values["EVAL_WITH"] == "":
		// The periodic evaluations are logged in the run, and the caller prints them in place of a final evaluation.
		c.script.EvaluatedRun = filepath.Join(c.values["RUN"], c.Recipe.resultPhase)
	}
	return source, err
}

// schedulingFlags are the prompts command's flags that choose or order rows. An evaluation takes every row once.
var schedulingFlags = []string{
	"steps", "step", "epochs", "batch", "lag", "limit", "split", "no-shuffle", "weights", "curriculum",
}

// promptsFlagsForEvaluation returns PROMPTS_ARGS without the scheduling flags. It also drops any extra data files,
// which are for training only, unless every file has a held-out split.
func (c *compiler) promptsFlagsForEvaluation() []shell.Word {
	var words []shell.Word
	for _, a := range c.userArguments("prompts") {
		isTrainingFile := a.flag == "" && c.data.trainSplit == nil
		if !isTrainingFile && !slices.Contains(schedulingFlags, a.flag) {
			words = append(words, a.words...)
		}
	}
	return words
}

// greedyStages returns the commands that sample each test prompt once, verify it and report.
// quietFlags go to the prompts and sample commands, and reportFlags go to rlpipe eval.
func (c *compiler) greedyStages(quietFlags, reportFlags string) ([]string, error) {
	sample := `sample --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS ` + c.evaluationWords["sample"]
	rollouts := []string{sample + " -n 1 --temperature 0 " + quietFlags, "verify $VERIFY_ARGS"}
	rule := c.evaluationWords["rounds"]
	if rule != "" {
		rollouts = []string{"rounds " + rule + " " + shell.Quote(strings.Join(rollouts, " | "))}
	}
	stages := []string{"prompts $TEST_SET $TEST_PROMPTS_ARGS " + quietFlags}
	stages = append(stages, rollouts...)
	stages = append(stages, "rlpipe eval "+reportFlags+" $EVAL_ARGS")

	for i, stage := range stages {
		filled, err := c.fillLists(stage)
		if err != nil {
			return nil, err
		}
		nested, err := c.nestRounds(filled)
		if err != nil {
			return nil, err
		}
		stages[i] = strings.TrimSpace(nested)
	}
	return stages, nil
}

func (c *compiler) finalEvaluation(reportFlags string) (string, error) {
	stages, err := c.greedyStages("", reportFlags)
	if err != nil {
		return "", err
	}
	return "# The evaluation samples each test prompt once, greedily.\n" + strings.Join(stages, " |\n") + "\n", nil
}

// periodicEvaluation returns the source that sets the bash variable $evaluation to the command for update --eval.
// With EVAL_WITH, that command does not evaluate, but pipes the evaluation as a script to EVAL_WITH, such as sbatch.
func (c *compiler) periodicEvaluation() (string, error) {
	stages, err := c.greedyStages("--quiet", "--log")
	if err != nil {
		return "", err
	}
	pipeline, err := c.nest(strings.Join(stages, " | "))
	if err != nil {
		return "", err
	}
	source := "# update runs this for the base model and every EVAL_EVERY steps. rlpipe report shows the results.\n"
	source += `evaluation="` + pipeline + ` >/dev/null"` + "\n"

	if c.values["EVAL_WITH"] != "" {
		printScript := `printf '%s\n' '#!/usr/bin/env bash' 'set -o pipefail' "$evaluation"`
		submit, err := c.nest(printScript + " | " + shell.Source(c.lists["EVAL_WITH"]))
		if err != nil {
			return "", err
		}
		source += `evaluation="` + submit + `"` + "\n"
	}

	data := c.data.test[0]
	if exists(data.Value) {
		source += "# update evaluates again when the command changes, so the command holds a checksum of the data.\n"
		source += `evaluation+=" # data $(find -L ` + data.Source + ` -type f -exec cksum {} + | sort | cksum)"` + "\n"
	}
	return source, nil
}

// periodicEvaluationFlags returns the flags with which update runs $evaluation.
func (c *compiler) periodicEvaluationFlags() []shell.Word {
	command := append(shell.Literals("--eval"), shell.Word{Source: `"$evaluation"`})
	interval := append(shell.Literals("--eval-every"), c.variable("EVAL_EVERY"))
	return slices.Concat(command, interval)
}

// policies is for a recipe that only evaluates. It lists the policies of RUN to evaluate: the base model,
// each multiple of EVAL_EVERY that the run has kept, and the latest. It warns of the multiples that were pruned.
func (p *Plan) policies() []string {
	every, _ := strconv.Atoi(p.values["EVAL_EVERY"])
	dir := p.values["RUN"]
	link, _ := os.Readlink(filepath.Join(dir, "latest")) // A run that has taken no step has no such link.
	latest, _ := strconv.Atoi(filepath.Base(link))

	chosen := []string{"base"}
	folders, _ := os.ReadDir(filepath.Join(dir, "policy"))
	for _, folder := range folders {
		version, err := strconv.Atoi(folder.Name())
		if err == nil && (version%every == 0 || version == latest) {
			chosen = append(chosen, strconv.Itoa(version))
		}
	}

	var pruned []string
	for version := every; version < latest; version += every {
		if !slices.Contains(chosen, strconv.Itoa(version)) {
			pruned = append(pruned, strconv.Itoa(version))
		}
	}
	if pruned != nil {
		p.log(fmt.Sprintf("warning: these policies were pruned, and are left out: %s; update --keep-every keeps them",
			strings.Join(pruned, " ")))
	}
	return chosen
}
