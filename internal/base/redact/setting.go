package redact

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const (
	goString        = `"(?:\\.|[^"\\])*"`
	numberOrBoolean = `(?:-?[\d.]{1,8}|(?i:true|false))`
)

var (
	quotedValue = regexp.MustCompile(goString)
	// A string in JSON, with its colon if it is a key.
	keyOrValue = regexp.MustCompile(goString + `(?:\s*:)?`)
	// In a verifier, a quote inside quotes is doubled.
	execPart = regexp.MustCompile(`(?s)\bexec:(?:"((?:[^"]|"")*)"|'((?:[^']|'')*)'|(.*))`)
	// After FILE:FUNC, the keyword arguments that are numbers or booleans, the next one's name, and all the rest.
	keywords    = regexp.MustCompile(`(?s)(:\w+:(?:\w+=` + numberOrBoolean + `, *)*\w+=)(.*)`)
	plainValue  = regexp.MustCompile(`^` + numberOrBoolean + `$`)
	fingerprint = regexp.MustCompile(` #[0-9a-f]{8}\b`)
	isClean     = regexp.MustCompile(fingerprint.String() + `$`)
	// The parts of a note on changed settings: a flag, a rule's command, or a flag's value.
	changePart = regexp.MustCompile(`(?s)--[\w-]+|exec:command=.*|` + goString)
)

// Setting cleans the value of a flag. Name may have dashes and a stage before it, as in "verify --exec".
func Setting(name, value string) string {
	name = strings.TrimLeft(name[strings.LastIndex(name, " ")+1:], "-")
	switch name {
	case "exec", "eval", "pipeline":
		return Command(value)
	case "python", "tool":
		return Text(withoutKeywords(value))
	case "template-args":
		return Text(withoutTextValues(value))
	case "verifier":
		return Text(withoutKeywords(execPart.ReplaceAllStringFunc(value, outlineOfPart)))
	}
	command, isCommand := strings.CutPrefix(value, "exec:")
	switch {
	case isCommand:
		return "exec:" + Command(command)
	case strings.HasPrefix(value, "python:"):
		value = withoutKeywords(value)
	}
	return Text(value)
}

func outlineOfPart(part string) string {
	groups := execPart.FindStringSubmatch(part)
	command := strings.ReplaceAll(groups[1], `""`, `"`) + strings.ReplaceAll(groups[2], `''`, `'`) + groups[3]
	if Command(command) == command {
		return part
	}
	return `exec:"` + Command(command) + `"`
}

// withoutKeywords hides a Python function's arguments from the first that is text, whatever their names.
func withoutKeywords(spec string) string {
	return replaceMatches(keywords, spec, func(groups []string) string {
		if plainValue.MatchString(groups[2]) {
			return groups[0]
		}
		return groups[1] + Hidden
	})
}

// withoutTextValues hides the strings in JSON, whatever their keys. Keys, numbers and booleans stay.
func withoutTextValues(object string) string {
	return keyOrValue.ReplaceAllStringFunc(object, func(text string) string {
		if strings.HasSuffix(text, ":") {
			return text
		}
		return Hidden
	})
}

// Settings returns a clean copy of a stage's settings.
func Settings(settings map[string]any) map[string]any {
	clean := make(map[string]any, len(settings))
	for name, value := range settings {
		clean[name] = cleanValue(name, value)
	}
	return clean
}

func cleanValue(name string, value any) any {
	switch value := value.(type) {
	case string:
		return Setting(name, value)
	case []string:
		clean := make([]string, len(value))
		for i, item := range value {
			clean[i] = Setting(name, item)
		}
		return clean
	case []any:
		clean := make([]any, len(value))
		for i, item := range value {
			clean[i] = cleanValue(name, item)
		}
		return clean
	}
	return value
}

// Fixed cleans a setting that a resumed run must repeat. Spelled is its text, with strings in Go's quotes.
// If anything is hidden, a fingerprint of the whole follows, so that a change is still noticed.
// A result of Fixed comes back as it is, so settings that were stored in full can be compared with clean ones.
func Fixed(name, spelled string) string {
	if isClean.MatchString(spelled) {
		return spelled
	}
	var clean string
	if strings.HasPrefix(strings.TrimPrefix(spelled, "["), `"`) {
		clean = quotedValue.ReplaceAllStringFunc(spelled, func(quoted string) string { return cleanQuoted(name, quoted) })
	} else {
		clean = Setting(name, spelled)
	}
	if clean == spelled {
		return spelled
	}
	return clean + " #" + sum(spelled)
}

func cleanQuoted(name, quoted string) string {
	value, err := strconv.Unquote(quoted)
	if err != nil {
		return strconv.Quote(Hidden)
	}
	return strconv.Quote(Setting(name, value))
}

// WithoutFingerprints is for text that is published, where nobody needs one and it could confirm a guess.
func WithoutFingerprints(text string) string { return fingerprint.ReplaceAllString(text, "") }

// Change cleans a run's note on the settings that were changed, which names each flag before its values.
func Change(note string) string {
	flag := ""
	return Text(changePart.ReplaceAllStringFunc(note, func(part string) string {
		switch part[0] {
		case '-':
			flag = part
			return part
		case '"':
			return cleanQuoted(flag, part)
		}
		return "exec:command=" + Hidden
	}))
}

// Location tells folders apart without naming them. The folder need not exist yet.
func Location(dir string) string {
	dir, _ = filepath.Abs(dir) // if the working folder is gone, opening dir reports it
	missing := ""
	for {
		resolved, err := filepath.EvalSymlinks(dir)
		if err == nil || dir == filepath.Dir(dir) {
			return sum(filepath.Join(resolved, missing))
		}
		missing = filepath.Join(filepath.Base(dir), missing)
		dir = filepath.Dir(dir)
	}
}

// sum is slow for a hash, so that trying passwords against it is too.
func sum(text string) string {
	const rounds, bytes = 20_000, 4
	key, _ := pbkdf2.Key(sha256.New, text, []byte("rlpipe setting"), rounds, bytes) // these sizes are valid
	return fmt.Sprintf("%x", key)
}
