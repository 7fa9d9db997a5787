package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/redact"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

var (
	// questionColumns may hold a row's question as its data set had it, before any template.
	questionColumns = []string{
		"data_messages", "data_prompt", "messages", "prompt", "question", "problem", "query", "conversations",
		"conversation", "question_content", "question_stem", "problem_description", "instruct_prompt", "text",
	}
	// contextColumns tell apart questions of the same words, such as "Which of these is true?".
	contextColumns = []string{"answer", "options", "choices", "context", "passage", "article", "input"}
)

// An overlap counts the evaluated prompts that their policy was trained on, by the rollouts of its run.
type overlap struct {
	stage *cli.Stage
	dir   run.Dir

	trainedBy map[digest]int64 // the first version that had seen each question
	read      int64            // the steps before this one are in trainedBy
	unread    int              // steps whose rollouts are gone

	prompts map[string]bool // whether each was trained on
}

func newOverlap(s *cli.Stage, dir string) *overlap {
	return &overlap{stage: s, dir: run.Dir(dir), prompts: map[string]bool{}}
}

func (o *overlap) add(rows *format.Batch) error {
	// The result of a recipe's phases is a model of its own, so its rows name no policy.
	phased := o.dir != "" && o.dir.ResultRuns()[0] != o.dir
	if rows.Has(format.Step.Name()) || !rows.Has(format.Policy.Name()) && !phased { // training rollouts, or those of no run
		return nil
	}
	if o.trainedBy == nil {
		o.begin()
	}
	if !o.dir.IsRun() && !phased {
		return nil
	}
	versions, absent, err := format.Policy.Optional(rows)
	if err != nil {
		return err
	}
	for i, version := range versions {
		if phased {
			version = 0 // all that the phases saw counts as the base's
		} else if absent[i] {
			continue
		}
		for ; o.read < version; o.read++ {
			o.readStep(o.dir, o.read, o.read+1)
		}
		trained := slices.ContainsFunc(questionKeys(rows, i), func(key digest) bool {
			first, found := o.trainedBy[key]
			return found && first <= version
		})
		id := fmt.Sprint(digestOf(rows.Value(format.PromptID.Name(), i), renderedPrompt(rows, i)))
		if rows.Has(format.Turns.Name()) {
			id = fmt.Sprint(rows.Value(format.PromptID.Name(), i))
		}
		o.prompts[id] = o.prompts[id] || trained
	}
	return nil
}

// begin finds the run that the rows were sampled from, and reads what its base had been trained on.
func (o *overlap) begin() {
	o.trainedBy = map[digest]int64{}
	o.dir = cmp.Or(sampledFrom(o.stage), o.dir)
	for _, stage := range o.stage.Stages() {
		theirs, _ := stage.Settings["run"].(string)
		if stage.Name == "sample" && o.dir == "" && strings.HasPrefix(theirs, redact.Hidden) {
			o.stage.Warnf("the rows do not say where the run %s is; give --run, to count the prompts that it trained on", theirs)
		}
	}
	seen := map[run.Dir]bool{}
	for _, result := range o.dir.ResultRuns() {
		if result != o.dir {
			steps, _ := result.Committed() // none, if it cannot be read
			for step := range steps {
				o.readStep(result, step, 0)
			}
		}
		o.readAncestors(result, seen)
	}
}

func (o *overlap) readAncestors(dir run.Dir, seen map[run.Dir]bool) {
	for dir != "" && !seen[dir] {
		seen[dir] = true
		parent, version := parentRun(dir)
		for step := range version {
			o.readStep(parent, step, 0)
		}
		dir = parent
	}
}

// sampledFrom is the run that sample was given. It is empty if the rows do not say, or if it is not at hand.
func sampledFrom(s *cli.Stage) run.Dir {
	for _, stage := range s.Stages() {
		dir, _ := stage.Settings["run"].(string)
		if stage.Name == "sample" && dir != "" && run.Dir(dir).IsRun() {
			return run.Dir(dir)
		}
	}
	return ""
}

// parentRun is the run and the version that a run started from, as after a warm start. It is empty if there is none.
func parentRun(dir run.Dir) (run.Dir, int64) {
	info, _ := dir.Info() // what is no run has no parent
	for _, path := range []string{info.Adapter, info.Model} {
		version, err := strconv.ParseInt(filepath.Base(path), 10, 64)
		parent := run.Dir(filepath.Dir(filepath.Dir(path)))
		if err == nil && parent.IsRun() {
			return parent, version
		}
	}
	return "", 0
}

// readStep notes a step's questions as seen by a version and all later ones.
func (o *overlap) readStep(dir run.Dir, step, version int64) {
	file, err := os.Open(dir.Rollouts(step))
	if err != nil {
		o.unread++
		return
	}
	defer file.Close()
	err = drain(format.NewReader(file, file.Name()), func(rows *format.Batch) error {
		for i := range rows.Len() {
			for _, key := range questionKeys(rows, i) {
				if _, found := o.trainedBy[key]; !found {
					o.trainedBy[key] = version
				}
			}
		}
		return nil
	})
	if err != nil {
		o.unread++
	}
}

// report adds the count to the metrics, unless it is 0.
func (o *overlap) report(metrics *format.Batch) *format.Batch {
	if o.unread > 0 {
		o.stage.Warnf("the rollouts of %d steps cannot be read, so prompts that were trained on in those are not counted", o.unread)
	}
	count := 0
	for _, trained := range o.prompts {
		if trained {
			count++
		}
	}
	if count == 0 {
		return metrics
	}
	o.stage.Warnf("the policy was trained on %d of these %d prompts, so the result overstates how it does on new ones",
		count, len(o.prompts))
	row := format.Object{{Name: "metric", Value: run.TrainedOnMetric}, {Name: "value", Value: float64(count)}}
	return format.Concat(metrics, format.FromRows([]format.Object{row}))
}

// questionKeys identify a row's question. Two rows that share any of them ask the same.
func questionKeys(rows *format.Batch, i int) (keys []digest) {
	whole := renderedPrompt(rows, i)
	if whole != "" {
		keys = append(keys, digestOf(whole))
	}
	var context []any
	for _, name := range contextColumns {
		context = append(context, wordsOf(rows.Value(name, i), false))
	}
	for _, name := range questionColumns {
		question := wordsOf(rows.Value(name, i), true)
		if question != "" {
			keys = append(keys, digestOf(question, context))
		}
	}
	return keys
}

func renderedPrompt(rows *format.Batch, i int) string {
	return wordsOf(rows.Value(format.Messages.Name(), i), false) + wordsOf(rows.Value(format.Prompt.Name(), i), false)
}

// wordsOf is the text of a value with its spacing made even. Of chat turns it may take the user's alone.
func wordsOf(value any, userOnly bool) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return strings.Join(strings.Fields(value), " ")
	case []format.Message:
		var turns []string
		for _, turn := range value {
			if !userOnly || turn.Role == "user" {
				turns = append(turns, wordsOf(turn.Content, false))
			}
		}
		return strings.Join(turns, "\n")
	case []any:
		var turns []format.Message
		for _, item := range value {
			if turn, isTurn := format.AsMessage(item); isTurn {
				turns = append(turns, turn)
			}
		}
		if len(turns) == len(value) {
			return wordsOf(turns, userOnly)
		}
	}
	return string(format.AppendJSON(nil, value))
}
