package redact

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	shellWord  = regexp.MustCompile(`(?s)(?:'[^']*'?|"(?:\\.|[^"\\])*"?|\$\([^)]*\)?|` + "`[^`]*`?" + `|\\.|\S)+`)
	assignment = regexp.MustCompile(`^(?:--)?[A-Za-z_][\w-]*=`)
	option     = regexp.MustCompile(`^(?:-[A-Za-z]|--[a-z][a-z-]*)$`)
	plainWord  = regexp.MustCompile(`^[\w./~-]+$`)
	fileName   = regexp.MustCompile(`\.(?:py|sh|js|ts|rb|pl|lua|jl|R|awk|jq|jsonl?|parquet|arrow|csv|txt|ya?ml)$`)
	count      = regexp.MustCompile(`^\d{1,4}$`)
	asksSecret = regexp.MustCompile(secretName + `$`)

	operators = []string{"|", "||", "&&", ";"}
)

// Command gives the outline of a shell command: its programs, options, small numbers and file names.
// Any other word may be a secret, and nothing shows whether it is, so all of them are hidden.
func Command(line string) string {
	var outline []string
	isProgram := true
	previous := ""
	for _, word := range shellWord.FindAllString(line, -1) {
		shown := Hidden
		switch {
		case slices.Contains(operators, word):
			shown = word
		case assignment.MatchString(word):
			shown = assignment.FindString(word) + Hidden
		case option.MatchString(previous) && asksSecret.MatchString(previous):
		case option.MatchString(word), count.MatchString(word):
			shown = word
		case plainWord.MatchString(word) && (isProgram || fileName.MatchString(word)):
			shown = word
			if path.IsAbs(word) {
				shown = path.Base(word)
			}
		}
		outline = append(outline, shown)
		// Variables may be set before the program.
		isProgram = slices.Contains(operators, word) || isProgram && assignment.MatchString(word)
		previous = word
	}
	return strings.Join(outline, " ")
}
