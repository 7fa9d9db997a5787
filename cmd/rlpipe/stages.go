package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	urfave "github.com/urfave/cli/v2"

	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

var stages = []struct{ name, usage string }{
	{"prompts", "turn a data set into prompt rows, cut into steps"},
	{"sample", "draw completions from a model"},
	{"verify", "give each completion a reward"},
	{"score", "add token log-probabilities and features under any model"},
	{"advantage", "compare the rewards within each group"},
	{"update", "take a gradient step and write the run directory"},
	{"rounds", "sample round after round, until a rule has its step"},
	{"eval", "report metrics with confidence intervals"},
	{"prefixes", "write new soft prefixes for a model"},
	{"export", "write a run's policy as a Hugging Face model"},
}

// stageCommands hands over to the binaries beside this one. "eval" and "export" need that, being shell builtins.
func stageCommands() []*urfave.Command {
	var commands []*urfave.Command
	for _, stage := range stages {
		commands = append(commands, &urfave.Command{
			Name:            stage.name,
			Usage:           stage.usage,
			Category:        "stages",
			SkipFlagParsing: true,
			HideHelp:        true,
			Action: func(c *urfave.Context) error {
				dir, err := binDir()
				if err != nil {
					return err
				}
				path := filepath.Join(dir, stage.name)
				err = syscall.Exec(path, append([]string{stage.name}, c.Args().Slice()...), os.Environ())
				return fmt.Errorf("cannot run %s: %w; the stages belong in the same folder as rlpipe, where make builds them", path, err)
			},
		})
	}
	return commands
}

// asSubcommand runs a stage that has no binary of its own.
func asSubcommand(command cli.Command) *urfave.Command {
	return &urfave.Command{
		Name: command.Name, Usage: command.Summary, SkipFlagParsing: true, HideHelp: true,
		Action: func(c *urfave.Context) error {
			command.Name = "rlpipe " + command.Name
			return urfave.Exit("", cli.Run(command, c.Args().Slice()))
		},
	}
}

// binDir returns the folder of this binary itself, not that of a link to it.
func binDir() (string, error) {
	path, err := os.Executable()
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", fmt.Errorf("cannot find the folder of rlpipe: %w", err)
	}
	return filepath.Dir(path), nil
}
