package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/rlpipe/rlpipe/internal/cluster/shard"
	"github.com/rlpipe/rlpipe/internal/sys/child"
	"github.com/rlpipe/rlpipe/pipelines"
)

func runCommand() *urfave.Command {
	return &urfave.Command{
		Name:            "run",
		Usage:           "train or evaluate with a recipe",
		ArgsUsage:       "RECIPE [NAME=VALUE...] [-- SBATCH_FLAG...]",
		SkipFlagParsing: true, // flags may follow the recipe's name
		Description: `Every setting has a default, so "rlpipe run grpo" trains a small model on a built-in task.
The settings are MODEL, DATA or TASK, EVAL_DATA, EVAL_EVERY, RUN, STEPS, BATCH, GROUP, MAX_TOKENS, LR and SEED, and more
flags for a stage in PROMPTS_ARGS, SAMPLE_ARGS, VERIFY_ARGS, SCORE_ARGS, ADVANTAGE_ARGS, UPDATE_ARGS and EVAL_ARGS.
--print shows the defaults. LR and MAX_TOKENS adapt to the model, and to whether every weight is trained.

Example:
  rlpipe run grpo DATA=train.jsonl EVAL_DATA=test.jsonl RUN=runs/first UPDATE_ARGS='--lora-rank 32'
  rlpipe run grpo --slurm --sweep SEED=0,1,2 EVAL_EVERY=10 -- --time=4:00:00 --gpus-per-task=1`,
		Flags: []urfave.Flag{
			&urfave.BoolFlag{Name: "list", Usage: "list the recipes", DisableDefaultText: true},
			&urfave.BoolFlag{Name: "print", Usage: "write the recipe as a script that stands alone, with the settings given", DisableDefaultText: true},
			&urfave.StringFlag{Name: "samplers", Usage: "sample and verify as `N` shards; in a Slurm job, srun starts them"},
			&urfave.BoolFlag{Name: "slurm", Usage: "submit it as a job that requeues itself; what follows -- goes to sbatch", DisableDefaultText: true},
			&urfave.StringFlag{Name: "sweep", Usage: "with --slurm, an array with a job for each of `NAME=A,B,...`; may be repeated"},
		},
		Action: runRecipe,
	}
}

// A runRequest is the command line of rlpipe run.
type runRequest struct {
	recipe                   pipelines.Recipe
	settings, sweeps, sbatch []string
	samplers                 int
	list, print, slurm       bool
}

func parseRun(args []string) (r *runRequest, err error) {
	r = &runRequest{}
	if at := slices.Index(args, "--"); at >= 0 {
		args, r.sbatch = args[:at], args[at+1:]
	}
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&r.list, "list", false, "")
	flags.BoolVar(&r.print, "print", false, "")
	flags.BoolVar(&r.slurm, "slurm", false, "")
	flags.Func("sweep", "", func(sweep string) error { r.sweeps = append(r.sweeps, sweep); return nil })
	flags.Func("samplers", "", func(text string) (err error) {
		if r.samplers, err = strconv.Atoi(text); err != nil || r.samplers < 1 || r.samplers > shard.MaxCount {
			return fmt.Errorf("it must be from 1 to %d", shard.MaxCount)
		}
		return nil
	})
	var words []string
	for err = flags.Parse(args); err == nil && flags.NArg() > 0; err = flags.Parse(flags.Args()[1:]) {
		words = append(words, flags.Arg(0))
	}
	switch {
	case errors.Is(err, flag.ErrHelp) || err == nil && r.list:
		return r, err
	case err != nil:
		return nil, wrongUsage("%v; see --help", err)
	case !r.slurm && (r.sweeps != nil || len(r.sbatch) > 0):
		return nil, wrongUsage("--sweep and flags after -- are for --slurm; without it, pipelines/Makefile runs an experiment")
	}
	if r.recipe, err = findRecipe(words); err != nil {
		return nil, err
	}
	if r.settings = words[1:]; r.samplers > 0 {
		var samples bool
		if r.recipe, samples = r.recipe.Spread(r.samplers); !samples {
			return nil, wrongUsage("%s takes no --samplers: that needs a sample | verify whose rows have no roles", r.recipe.Name)
		}
	}
	return r, nil
}

func runRecipe(c *urfave.Context) error {
	r, err := parseRun(c.Args().Slice())
	switch {
	case errors.Is(err, flag.ErrHelp):
		return urfave.ShowSubcommandHelp(c)
	case err != nil:
		return err
	case r.list:
		return listRecipes(c.App.Writer)
	case r.slurm:
		return submit(c, r)
	case !r.print:
		return runScript(r.recipe.Script, r.settings, os.Stdout)
	}
	if _, err := resolve(r.recipe, r.settings); err != nil {
		return err
	}
	_, err = io.WriteString(c.App.Writer, r.recipe.WithSettings(r.settings))
	return err
}

func listRecipes(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, recipe := range pipelines.All() {
		fmt.Fprintf(table, "%s\t%s\n", recipe.Name, recipe.Summary)
	}
	return table.Flush()
}

func findRecipe(args []string) (pipelines.Recipe, error) {
	var names []string
	for _, recipe := range pipelines.All() {
		if len(args) > 0 && args[0] == recipe.Name {
			return recipe, nil
		}
		names = append(names, recipe.Name)
	}
	if len(args) == 0 {
		return pipelines.Recipe{}, wrongUsage("run needs a recipe: %s", strings.Join(names, ", "))
	}
	return pipelines.Recipe{}, wrongUsage("unknown recipe %q; the recipes are %s", args[0], strings.Join(names, ", "))
}

// runScript runs a recipe with this installation's stages and returns its exit status as an error.
// It stays between the caller and bash because bash passes no signal on to a pipeline.
func runScript(script string, settings []string, stdout io.Writer, environment ...string) error {
	dir, err := binDir()
	if err != nil {
		return err
	}
	bash := exec.Command("bash", append([]string{"--norc", "-c", script, "rlpipe"}, settings...)...)
	bash.Env = append(os.Environ(), "PATH="+dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	bash.Env = append(bash.Env, environment...)
	bash.Stdin, bash.Stdout, bash.Stderr = os.Stdin, stdout, os.Stderr

	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGTSTP, syscall.SIGCONT)
	defer signal.Stop(signals)
	group, err := child.Start(bash)
	if err != nil {
		return fmt.Errorf("recipes need bash: %w", err)
	}
	defer group.Close()

	done := make(chan error, 1)
	go func() { done <- bash.Wait() }()
	return relaySignals(signals, group, done)
}

// statusInterrupted is the status of a recipe that a signal stopped. The same command goes on.
const statusInterrupted = 75

// relaySignals passes signals on to a recipe until it is done.
func relaySignals(signals <-chan os.Signal, group *child.Group, done <-chan error) error {
	var stop syscall.Signal
	var again <-chan time.Time
	for {
		select {
		case received := <-signals:
			sig := received.(syscall.Signal)
			group.Signal(sig)
			switch sig {
			case syscall.SIGTSTP:
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // Ctrl-Z stops the pipeline and then us
			case syscall.SIGINT:
				stop = sig
				again = nil // a second one would end update before it has saved
			case syscall.SIGTERM, syscall.SIGUSR1:
				stop = sig
				again = time.Tick(time.Second)
			}
		case <-again:
			group.Signal(stop) // a stage that bash was just starting has missed it
		case err := <-done:
			if err != nil && stop != 0 {
				// The signal may have come before the script had set its trap.
				return urfave.Exit("", statusInterrupted)
			}
			return passStatus(err)
		}
	}
}

// passStatus ends with a program's exit status. The program has said why.
func passStatus(err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return urfave.Exit("", exit.ExitCode())
	} else if err != nil {
		return fmt.Errorf("the recipe's shell ended: %w", err)
	}
	return nil
}
