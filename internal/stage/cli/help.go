package cli

import (
	"os"
	"regexp"
	"strings"

	urfave "github.com/urfave/cli/v2"
)

const helpTemplate = `{{.Name}}: {{.Summary}}

Usage: {{.Synopsis}}
{{if .Description}}
{{.Description}}
{{end}}
Flags:
{{range .Flags}}  {{.}}
{{end}}{{with .Example}}
Example:
{{.}}
{{end}}`

// printHelp writes the text of --help to stdout.
func (s *Stage) printHelp() {
	var flags []string
	for _, f := range s.flags {
		flags = append(flags, f.helpLine())
	}
	urfave.HelpPrinter(os.Stdout, helpTemplate, map[string]any{
		"Name":        s.command.Name,
		"Summary":     s.command.Summary,
		"Synopsis":    strings.TrimSpace(s.command.Name + " [FLAGS] " + s.command.argsSynopsis()),
		"Description": strings.TrimSpace(s.command.Description),
		"Flags":       append(flags, "--help, -h\tshow help"),
		"Example":     indent(s.command.Example),
	})
}

// valueName finds the word in back quotes with which a flag's usage text names its value.
var valueName = regexp.MustCompile("`([^`]*)`")

// helpLine returns the flag's spelling and its description, with a tab between them.
func (f *Flag) helpLine() string {
	spelling := dashed(f.name)
	if f.short != "" {
		spelling = dashed(f.short) + ", " + spelling
	}
	match := valueName.FindStringSubmatch(f.usage)
	switch {
	case f.isBool:
	case match != nil:
		spelling += " " + match[1]
	default:
		spelling += " VALUE"
	}

	description := strings.ReplaceAll(f.usage, "`", "")
	if f.shownDefault != "" {
		description += " (default: " + f.shownDefault + ")"
	}
	if f.variable != "" {
		description += " [$" + f.variable + "]"
	}
	return spelling + "\t" + description
}

// suggestFlag returns the end of the error for an unknown flag: the nearest known flag, or nothing.
func (s *Stage) suggestFlag(name string) string {
	const shortestTypo = 3
	if len(name) < shortestTypo {
		return ""
	}
	var known []urfave.Flag
	for _, f := range s.flags {
		known = append(known, &urfave.GenericFlag{Name: f.name})
	}
	// The library suggests the nearest flag however different it is, so we also require the same first letter.
	const hideHelp = true
	nearest := urfave.SuggestFlag(known, name, hideHelp)
	if !strings.HasPrefix(nearest, "--"+name[:1]) {
		return ""
	}
	return "; did you mean " + nearest + "?"
}

func indent(text string) string {
	text = strings.TrimSpace(text)
	if text == "" {
		return ""
	}
	return "  " + strings.ReplaceAll(text, "\n", "\n  ")
}
