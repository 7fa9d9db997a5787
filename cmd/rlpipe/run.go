package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	urfave "github.com/urfave/cli/v2"

	"github.com/rlpipe/rlpipe/internal/child"
	"github.com/rlpipe/rlpipe/pipelines"
)

func runCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "run",
		Usage:     "train or evaluate with a recipe",
		ArgsUsage: "RECIPE [NAME=VALUE...]",
		Description: `Every setting has a default, so "rlpipe run grpo" trains a small model on a built-in task.
The settings are MODEL, DATA or TASK, EVAL_DATA, EVAL_EVERY, RUN, STEPS, BATCH, GROUP, MAX_TOKENS, LR and SEED, and more
flags for a stage in PROMPTS_ARGS, SAMPLE_ARGS, VERIFY_ARGS, ADVANTAGE_ARGS, UPDATE_ARGS and EVAL_ARGS.
--print shows the defaults.

Example:
  rlpipe run grpo DATA=train.jsonl EVAL_DATA=test.jsonl RUN=runs/first UPDATE_ARGS='--lora-rank 32'`,
		Flags: []urfave.Flag{
			&urfave.BoolFlag{Name: "list", Usage: "list the recipes", DisableDefaultText: true},
			&urfave.BoolFlag{Name: "print", Usage: "write the recipe as a script that stands alone, with the settings given", DisableDefaultText: true},
		},
		Action: runRecipe,
	}
}

func runRecipe(c *urfave.Context) error {
	// The flag parser stops at the recipe's name, but flags may follow it.
	args := c.Args().Slice()
	given := func(flag string) bool {
		count := len(args)
		args = slices.DeleteFunc(args, func(arg string) bool { return arg == "--"+flag || arg == "-"+flag })
		return len(args) < count || c.Bool(flag)
	}
	switch {
	case given("help") || given("h"):
		return urfave.ShowSubcommandHelp(c)
	case given("list"):
		return listRecipes(c.App.Writer)
	}
	printOnly := given("print")
	recipe, err := findRecipe(args)
	if err != nil {
		return err
	}
	settings := args[1:]
	if !printOnly {
		return runScript(recipe.Script, settings)
	}
	if err := runScript(recipe.Preamble(), settings); err != nil {
		return err
	}
	_, err = io.WriteString(c.App.Writer, recipe.WithSettings(settings))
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
func runScript(script string, settings []string) error {
	dir, err := binDir()
	if err != nil {
		return err
	}
	bash := exec.Command("bash", append([]string{"--norc", "-c", script, "rlpipe"}, settings...)...)
	bash.Env = append(os.Environ(), "PATH="+dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	bash.Stdin, bash.Stdout, bash.Stderr = os.Stdin, os.Stdout, os.Stderr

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
	for {
		select {
		case sig := <-signals:
			group.Signal(sig.(syscall.Signal))
			if sig == syscall.SIGTSTP {
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // Ctrl-Z stops the pipeline and then us
			}
		case err := <-done:
			var exit *exec.ExitError
			if errors.As(err, &exit) && exit.Exited() {
				return urfave.Exit("", exit.ExitCode()) // the stage that failed has said why
			}
			if err != nil {
				return fmt.Errorf("the recipe's shell ended: %s", bash.ProcessState)
			}
			return nil
		}
	}
}
