package recipe

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/rlpipe/rlpipe/internal/data/datafiles"
	"github.com/rlpipe/rlpipe/internal/recipe/shell"
)

// defaultMaxTokens is the default MAX_TOKENS for a small model, except on the recipe's default task.
const defaultMaxTokens = 512

// dataSets holds the arguments of prompts that choose the rows.
type dataSets struct {
	train      []shell.Word // the arguments for training, which end with trainSplit
	trainSplit []shell.Word // the flags that keep held-out rows out of training; nil if no rows are held out
	test       []shell.Word // the arguments for evaluation; nil if the recipe will not evaluate

	// testPathSetting is EVAL_DATA or DATA if [Plan.testOn] has looked for splits at that path, and otherwise empty.
	testPathSetting string
	// usesOwnTask is true if the recipe trains on its default task or, if it does not train, evaluates on that task.
	usesOwnTask bool
}

// chooseData applies DATA, TASK, HOLDOUT and EVAL_DATA, and gives MAX_TOKENS the default that suits them.
func (p *Plan) chooseData() error {
	if p.values["DATA"] != "" && p.values["TASK"] != "" {
		return errors.New("give DATA or TASK, not both")
	}
	if err := p.checkDataList(); err != nil {
		return err
	}
	files := p.trainingFiles()
	if files == nil {
		p.useTask()
	} else if err := p.useFiles(files); err != nil {
		return err
	}
	if err := p.applyEvalData(); err != nil {
		return err
	}

	if p.values["MAX_TOKENS"] == "" {
		maxTokens := defaultMaxTokens
		if p.data.usesOwnTask {
			maxTokens = p.Recipe.task.maxTokens
		}
		p.values["MAX_TOKENS"] = strconv.Itoa(maxTokens)
		delete(p.setByUser, "MAX_TOKENS")
	}
	return nil
}

// trainingFiles returns DATA, or else a list such as copd's DOMAINS. It returns nil if a built-in task is used.
func (p *Plan) trainingFiles() []shell.Word {
	switch {
	case p.values["DATA"] != "":
		return []shell.Word{p.variable("DATA")}
	case p.values["TASK"] != "":
		return nil
	}
	return p.lists[p.dataListName()]
}

// dataListName returns the name of the setting that was declared with --data, or "".
func (p *Plan) dataListName() string {
	for _, s := range p.Recipe.Settings {
		if s.replacesData {
			return s.Name
		}
	}
	return ""
}

func (p *Plan) checkDataList() error {
	name := p.dataListName()
	if len(p.lists[name]) == 1 {
		return fmt.Errorf("%s must name two files or tasks, or more", name)
	}
	holdsOut := p.values["HOLDOUT"] != "" && p.values["TASK"] == ""
	for _, source := range p.lists[name] {
		if holdsOut && !exists(source.Value) {
			return fmt.Errorf("HOLDOUT is a share of files, and %s has the task '%s'", name, source.Value)
		}
	}
	return nil
}

func (p *Plan) useTask() {
	p.warnIgnored("without DATA", "HOLDOUT")
	if p.values["TASK"] == "" {
		p.values["TASK"] = p.Recipe.task.spec
		p.data.usesOwnTask = true
	}
	p.data.train = append(shell.Literals("--task"), p.variable("TASK"))
	p.data.test = slices.Concat(p.data.train, split("test"))
}

func (p *Plan) useFiles(files []shell.Word) error {
	p.data.train = files
	if p.values["HOLDOUT"] == "" {
		return nil
	}
	if p.values["EVAL_DATA"] != "" {
		return errors.New("give EVAL_DATA or HOLDOUT, not both")
	}
	holdout := append(shell.Literals("--holdout"), p.variable("HOLDOUT"))
	p.data.trainSplit = slices.Concat(holdout, split("train"))
	p.data.train = slices.Concat(files, p.data.trainSplit)
	p.data.test = slices.Concat(files, holdout, split("test"))
	return nil
}

func split(part string) []shell.Word { return shell.Literals("--split", part) }

// applyEvalData sets the test data from EVAL_DATA. If EVAL_DATA is empty, the test split of the training data stays.
func (p *Plan) applyEvalData() error {
	path := p.values["EVAL_DATA"]
	namesData := path != "" && path != "none"
	switch {
	case namesData:
		return p.useEvalData(path)
	case p.Recipe.Trains() && path == "none":
		p.data.test = nil
	case !p.Recipe.Trains() && p.data.test == nil:
		return p.testOn("DATA") // A recipe that only evaluates uses DATA as its test data.
	}
	return nil
}

func (p *Plan) useEvalData(path string) error {
	// Report a missing file now, and not after the training.
	if path != p.values["DATA"] && !isReadable(path) {
		return fmt.Errorf("cannot read EVAL_DATA '%s'", path)
	}
	if !p.Recipe.Trains() {
		p.data.usesOwnTask = false
	}
	if err := p.testOn("EVAL_DATA"); err != nil {
		return err
	}
	if isSameFolder(path, p.values["DATA"]) {
		p.data.trainSplit = split("train")
		p.data.train = slices.Concat(p.data.train, p.data.trainSplit)
		p.data.test = append([]shell.Word{p.variable("EVAL_DATA")}, split("test")...)
	}
	return nil
}

// testOn makes the path in a setting the test data. Only a folder with splits gets --split test, because on any other
// path that flag would select just a tenth of the rows.
func (p *Plan) testOn(setting string) error {
	_, hasSplits, err := datafiles.Find(p.values[setting], "test")
	p.data.testPathSetting = setting
	p.data.test = []shell.Word{p.variable(setting)}
	if hasSplits {
		p.data.test = append(p.data.test, split("test")...)
	}
	return err
}

// isReadable checks permissions without opening the file, because opening and closing a named pipe breaks its writer.
func isReadable(path string) bool {
	return unix.Access(path, unix.R_OK) == nil
}

func isSameFolder(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && first.IsDir() && os.SameFile(first, second)
}
