// Package pipelines embeds the recipes: one bash script for each training method.
package pipelines

import (
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

//go:embed *.sh slurm/job.sh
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
		if entry.Name() == settingsFile || entry.IsDir() {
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
	if len(settings) == 0 {
		return r.Script
	}
	return r.Script[:at] + Words(settings...) + " " + r.Script[at:]
}

var plainWord = regexp.MustCompile(`^[\w=:,@/.%+-]+$`)

// Words quotes each for the shell.
func Words(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

var (
	sampleThenVerify = regexp.MustCompile(`(?m)^( *)(sample .*) \|\n *(verify [^|\n]*?)( \|)?$`)
	roundsOfThem     = regexp.MustCompile(`(?m)^( *rounds .*?) ("sample .*") \|$`)
	withRoles        = regexp.MustCompile(`(?m)^# Its rows have roles, so it takes no --samplers\.$`)
)

// Spread returns the recipe with its sampling and verifying done by several shards, and whether that can be done.
func (r Recipe) Spread(shards int) (Recipe, bool) {
	preamble, spread := r.Preamble(), fmt.Sprint("rlpipe spread ", shards)
	body := sampleThenVerify.ReplaceAllString(r.Script[len(preamble):], `${1}`+spread+` "$$(words $2) | $$(words $3)"$4`)
	body = roundsOfThem.ReplaceAllString(body, `$1 "$$(words `+spread+` $2)" |`)
	changed := preamble+body != r.Script && !withRoles.MatchString(preamble)
	r.Script = preamble + body
	return r, changed
}

// SlurmJob is the part of a job's script that runs the array command, and requeues the job.
func SlurmJob() string {
	_, script, _ := strings.Cut(text("slurm/job.sh"), "\n") // less its line for shellcheck
	return script
}

var settingNames = regexp.MustCompile(`(?m)^settings=\(([^)]*)\)`)

// Settings names those that every recipe takes.
func Settings() []string {
	return strings.Fields(settingNames.FindStringSubmatch(text(settingsFile))[1])
}
