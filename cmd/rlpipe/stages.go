package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	urfave "github.com/urfave/cli/v2"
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
}

// stageCommands hands over to the binaries beside this one. "eval" needs that, being a shell builtin.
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
