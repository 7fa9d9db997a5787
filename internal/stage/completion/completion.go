// Package completion is the command rlpipe completion, which prints a script for the shell's tab completion.
package completion

import (
	_ "embed"
	"io"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"github.com/rlpipe/rlpipe/internal/recipe"
)

//go:embed completion.bash
var template string

// zshPreface lets zsh use a completion that was written for bash.
const zshPreface = "autoload -Uz bashcompinit && bashcompinit\n"

const statusUsage = 2

// Command returns rlpipe completion.
func Command() *urfave.Command {
	return &urfave.Command{
		Name:        "completion",
		Usage:       "print a script that completes commands, flags and recipes",
		ArgsUsage:   "bash|zsh",
		Description: "Example:\n  source <(rlpipe completion bash)",
		Action:      printScript,
	}
}

func printScript(c *urfave.Context) error {
	script := bashScript(c.App.VisibleCommands())
	switch c.Args().First() {
	case "bash":
	case "zsh":
		script = zshPreface + script
	default:
		return urfave.Exit("completion is for bash or zsh", statusUsage)
	}
	_, err := io.WriteString(c.App.Writer, script)
	return err
}

func bashScript(commands []*urfave.Command) string {
	var names, settings []string
	for _, command := range commands {
		names = append(names, command.Name)
	}
	for _, setting := range recipe.CommonSettings() {
		settings = append(settings, setting.Name+"=")
	}
	return strings.NewReplacer(
		"@COMMANDS@", strings.Join(names, " "),
		"@RECIPES@", strings.Join(recipe.Names(), " "),
		"@SETTINGS@", strings.Join(settings, " "),
	).Replace(template)
}
