package redact

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// shellWord matches one word, with any quotes and command substitutions in it, even unclosed ones.
	shellWord  = regexp.MustCompile(`(?s)(?:'[^']*'?|"(?:\\.|[^"\\])*"?|\$\([^)]*\)?|` + "`[^`]*`?" + `|\\.|\S)+`)
	assignment = regexp.MustCompile(`^(?:--)?[A-Za-z_][\w-]*=`) // NAME= or --name=
	option     = regexp.MustCompile(`^(?:-[A-Za-z]|--[a-z][a-z-]*)$`)
	plainWord  = regexp.MustCompile(`^[\w./~-]+$`)
	fileName   = regexp.MustCompile(`\.(?:py|sh|js|ts|rb|pl|lua|jl|R|awk|jq|jsonl?|parquet|arrow|csv|txt|ya?ml)$`)

	smallNumber      = regexp.MustCompile(`^\d{1,4}$`)
	endsInSecretName = regexp.MustCompile(secretName + `$`)

	operators = []string{"|", "||", "&&", ";"}
)

// Command returns the outline of a shell command: its programs, options, small numbers and file names.
// Every other word is hidden, because there is no way to know whether it is a secret.
func Command(line string) string {
	var outline []string
	expectsProgram := true
	previous := ""
	for _, word := range shellWord.FindAllString(line, -1) {
		outline = append(outline, outlineOfWord(word, previous, expectsProgram))
		// Variables may be set before the program, as in KEY=value check.sh.
		expectsProgram = slices.Contains(operators, word) || (expectsProgram && assignment.MatchString(word))
		previous = word
	}
	return strings.Join(outline, " ")
}

// outlineOfWord returns as much of a command's word as is safe to show.
func outlineOfWord(word, previous string, isProgram bool) string {
	switch {
	case slices.Contains(operators, word):
		return word
	case assignment.MatchString(word):
		return assignment.FindString(word) + Hidden
	case option.MatchString(previous) && endsInSecretName.MatchString(previous): // as in --password 1234
		return Hidden
	case option.MatchString(word), smallNumber.MatchString(word):
		return word
	case plainWord.MatchString(word) && (isProgram || fileName.MatchString(word)):
		if path.IsAbs(word) {
			return path.Base(word)
		}
		return word
	}
	return Hidden
}
