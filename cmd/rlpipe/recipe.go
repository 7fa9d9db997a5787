package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"github.com/rlpipe/rlpipe/internal/hf/hub"
	"github.com/rlpipe/rlpipe/internal/recipe"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// recipeCommand answers the questions of a recipe's script. The script asks them itself, so that
// one from rlpipe run --print behaves the same. Answers go to stdout, and a refusal has status 2.
func recipeCommand() *urfave.Command {
	questions := map[string]func(*urfave.Context, recipe.Settings) error{
		"defaults": printDefaults,
		"split":    printSplit,
		"series":   printSeries,
		"prompts":  refuseTaskForRunOnFiles,
		"length":   func(_ *urfave.Context, s recipe.Settings) error { return recipe.CheckLength(s) },
		"prepare":  func(_ *urfave.Context, s recipe.Settings) error { return recipe.Prepare(s) },
	}
	return &urfave.Command{
		Name: "recipe", Hidden: true, SkipFlagParsing: true,
		Action: func(c *urfave.Context) error {
			answer := questions[c.Args().First()]
			if answer == nil {
				return wrongUsage("rlpipe recipe is for the recipes' own use; see rlpipe run --help")
			}
			if err := answer(c, recipe.ParseSettings(c.Args().Tail())); err != nil {
				return wrongUsage("%v", err)
			}
			return nil
		},
	}
}

// printDefaults prints NAME=VALUE for each default that changes, and capable=yes for a large or reasoning model.
func printDefaults(c *urfave.Context, s recipe.Settings) error {
	note := func(line string) { fmt.Fprintln(c.App.ErrWriter, "rlpipe:", line) }
	name := s.Get("MODEL")
	if name == "" {
		name = s.Get("RUN")
	}
	// A model that only a server runs is not downloaded.
	model := recipe.Model{Weights: math.Inf(1)}
	_, notLocal := os.Stat(name)
	var findErr error
	if notLocal == nil || s.Get("learns") != "" || s.Flag("sample", "server") == "" {
		model, findErr = recipe.FindModel(c.Context, name, note)
	}
	changed, err := recipe.Defaults(s, model)
	if err != nil {
		return err
	}
	// The stages name a model that is not there. But a download that failed here might work for them,
	// and they would then train with the wrong defaults.
	if findErr != nil && !hub.Offline() && !errors.Is(findErr, fs.ErrNotExist) {
		return findErr
	}
	if changed != nil {
		note("to suit the model and what is trained, the defaults are " + strings.Join(changed, " "))
	}
	if model.Large() || model.Reasons {
		changed = append(changed, "capable=yes")
	}
	_, err = fmt.Fprintln(c.App.Writer, strings.Join(changed, " "))
	return err
}

// printSplit prints the flags of prompts that pick the rows to evaluate on from PATH.
// They are only for a folder with splits: of anything else, --split test would take a tenth.
func printSplit(c *urfave.Context, s recipe.Settings) error {
	_, hasSplits, err := folder.DataFiles(s.Get("PATH"), "test")
	if err == nil && hasSplits {
		_, err = fmt.Fprintln(c.App.Writer, "--split=test")
	}
	return err
}

// printSeries prints the folder of RUN that has the results of its current evaluation, and not of an earlier EVAL_DATA.
func printSeries(c *urfave.Context, s recipe.Settings) error {
	series, err := run.Dir(s.Get("RUN")).LeadingSeries()
	if err == nil {
		_, err = fmt.Fprintln(c.App.Writer, series.Folder)
	}
	return err
}

// refuseTaskForRunOnFiles keeps the score on a built-in task from passing for that on the user's data.
func refuseTaskForRunOnFiles(_ *urfave.Context, s recipe.Settings) error {
	info, _ := run.Dir(s.Get("RUN")).Info() // sample reports a damaged one
	if info.Stages["prompts"]["files"] == nil {
		return nil
	}
	return fmt.Errorf("the run %s was trained on files, so say what to evaluate it on: give EVAL_DATA, or TASK for a built-in task",
		s.Get("RUN"))
}
