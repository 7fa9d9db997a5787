// Package fit is rlpipe fit, the stage that learns to predict one column from other columns during a run. The predictor
// is called a head. The heads are in internal/algo/probe.
package fit

import (
	"errors"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/probe"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// Config holds the flags of rlpipe fit.
type Config struct {
	Target  string // the column to predict
	From    string // the columns of features, separated by commas
	Head    string // as NAME or NAME:key=value,key=value
	Weights bool   // write the fitted weights instead of the rows
	Run     string // the run directory, where the head's state is saved
	List    bool
}

const description = `Adds the column TARGET_fit: the output for each row of a head that has seen only the earlier steps.
The head then learns from the step. With --weights it learns from all the rows, and writes its weights instead of them.`

const example = `score --feature mean-hidden | rlpipe fit --predict reward --from prompt_hidden
rlpipe fit bursts.csv --predict accuracy --from p,v,d,level --weights`

// Command returns the subcommand with its flags.
func Command() cli.Command {
	var config Config
	return cli.Command{
		Name:        "fit",
		Summary:     "fit a small model that predicts one column from others",
		Description: description,
		Example:     example,
		TimedAs:     cli.Named("fit"),
		Flags: []*cli.Flag{
			cli.String(&config.Target, "predict", "", "the `TARGET` column").FixedOnResume(),
			cli.String(&config.From, "from", "", "the `COLUMNS` of numbers or lists of numbers, separated by commas").
				FixedOnResume(),
			cli.String(&config.Head, "head", "linear", "the model, as `NAME[:key=value,...]`").FixedOnResume(),
			cli.Bool(&config.Weights, "weights", "write the fitted weights instead of the rows"),
			cli.RunFlag(&config.Run),
			cli.Bool(&config.List, "list", "list the heads and their settings").Unrecorded(),
		},
		Run: func(stage *cli.Stage) error { return Run(stage, config) },
	}
}

// validTarget is strict because the target also names the folder of the head's state.
var validTarget = regexp.MustCompile(`^\w[\w -]*$`)

// Run fits the head to the stage's input.
func Run(stage *cli.Stage, config Config) error {
	if config.List {
		return probe.Heads.List(os.Stdout)
	}
	if !validTarget.MatchString(config.Target) || config.From == "" {
		return cli.Usagef("give --predict COLUMN and --from COLUMNS")
	}
	head, err := probe.Heads.New(config.Head)
	if err != nil {
		return cli.Usagef("%v", err)
	}
	canonical, err := probe.Heads.Canonical(config.Head)
	if err != nil {
		return err
	}
	stage.Resolve("head", canonical)

	f := newFitter(head, config.Target, strings.Split(config.From, ","))
	if config.Weights {
		return writeWeights(stage, f)
	}
	keeper := cli.StateKeeper{Stage: stage, Run: run.Dir(config.Run), Name: f.output.Name(), State: f.state}
	return stage.MapSteps(func(rows *format.Batch) (*format.Batch, error) {
		var result *format.Batch
		err := keeper.Use(rows, func(int64) (err error) {
			result, err = f.predictThenLearn(rows)
			return err
		})
		return result, err
	})
}

// writeWeights learns from all of the input, and writes the table of weights.
func writeWeights(stage *cli.Stage, f *fitter) error {
	for {
		rows, err := stage.NextStep()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if err := f.learn(rows); err != nil {
			return err
		}
	}
	table, err := f.weightsTable()
	if err != nil {
		return err
	}
	return stage.Write(table)
}
