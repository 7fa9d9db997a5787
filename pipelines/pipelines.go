// Package pipelines embeds the recipes: one bash script for each training method.
package pipelines

import (
	"embed"
	"regexp"
	"strings"
)

//go:embed *.sh
var files embed.FS

const (
	settingsFile = "settings.sh"
	sourceLines  = "# shellcheck source-path=SCRIPTDIR\nsource \"$(dirname \"$0\")/" + settingsFile + "\"\n"
)

// A Recipe is one training method.
type Recipe struct {
	Name    string
	Summary string // the first line of its comment
	Script  string // with the shared settings in place, so that it stands alone
}

// All returns the recipes in order of name.
func All() []Recipe {
	entries, err := files.ReadDir(".")
	if err != nil {
		panic(err) // the files are part of the binary
	}
	_, settings, _ := strings.Cut(text(settingsFile), "\n") // less its line for shellcheck
	var recipes []Recipe
	for _, entry := range entries {
		if entry.Name() == settingsFile {
			continue
		}
		script := text(entry.Name())
		_, comment, _ := strings.Cut(script, "\n# ")
		summary, _, _ := strings.Cut(comment, "\n")
		recipes = append(recipes, Recipe{
			Name:    strings.TrimSuffix(entry.Name(), ".sh"),
			Summary: summary,
			Script:  strings.Replace(script, sourceLines, "\n"+settings+"\n", 1),
		})
	}
	return recipes
}

func text(name string) string {
	content, err := files.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return string(content)
}

// settingsCall is the line at which a recipe takes its arguments.
var settingsCall = regexp.MustCompile(`(?m)^read_settings .*"\$@"$`)

// Preamble returns the part of the script that checks its settings and starts no stage.
func (r Recipe) Preamble() string {
	return r.Script[:settingsCall.FindStringIndex(r.Script)[1]]
}

// WithSettings returns the script with NAME=VALUE settings as its defaults.
func (r Recipe) WithSettings(settings []string) string {
	const arguments = `"$@"`
	at := len(r.Preamble()) - len(arguments)
	var quoted strings.Builder
	for _, setting := range settings {
		quoted.WriteString("'" + strings.ReplaceAll(setting, "'", `'\''`) + "' ")
	}
	return r.Script[:at] + quoted.String() + r.Script[at:]
}
