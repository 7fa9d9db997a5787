package method

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// assign stores the values of "key=value,key=value" in the settings' fields.
// It returns the names of the settings that text mentions, in the order of the slice settings.
func assign(settings []Setting, text string) (given []string, err error) {
	pairs, err := splitPairs(text)
	if err != nil {
		return nil, err
	}
	if len(pairs) > 0 && len(settings) == 0 {
		return nil, errors.New("it takes no settings")
	}
	var names []string
	for _, setting := range settings {
		names = append(names, setting.name)
	}
	written := map[string]bool{}
	for _, pair := range pairs {
		key, value, hasValue := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		at := slices.Index(names, key)
		switch {
		case at < 0:
			return nil, fmt.Errorf("unknown setting %q; the known ones are %s", key, strings.Join(names, ", "))
		case !hasValue:
			return nil, fmt.Errorf("%s needs a value, as in %s=%v", key, key, settings[at].get())
		case written[key]:
			return nil, fmt.Errorf("%s is given twice", key)
		}
		if !settings[at].set(value) {
			return nil, fmt.Errorf("%s must be %s, not %q", key, settings[at].want, value)
		}
		written[key] = true
	}
	return slices.DeleteFunc(names, func(name string) bool { return !written[name] }), nil
}

var nextPair = regexp.MustCompile(`,\s*[A-Za-z][\w-]*=`)

// splitPairs returns each key=value, with any quotes around the value removed.
func splitPairs(text string) ([]string, error) {
	var pairs []string
	for text != "" {
		pair, rest, err := cutPair(text)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, pair)
		text = strings.TrimPrefix(rest, ",")
	}
	return pairs, nil
}

// cutPair returns the first key=value of text, and what follows it.
func cutPair(text string) (pair, rest string, err error) {
	end := len(text)
	if match := nextPair.FindStringIndex(text); match != nil {
		end = match[0]
	}
	key, value, _ := strings.Cut(text[:end], "=")
	if !IsQuoted(value) {
		return text[:end], text[end:], nil
	}
	value, rest, err = CutQuoted(text[len(key)+1:])
	if err != nil {
		return "", "", err
	}
	if rest != "" && rest[0] != ',' {
		return "", "", errors.New("text follows a closing quote; inside quotes, write a quote twice")
	}
	return key + "=" + value, rest, nil
}

// IsQuoted reports whether text begins with a quote.
func IsQuoted(text string) bool {
	return strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'")
}

// CutQuoted reads the quoted value that text begins with. A backslash is not an escape, so a regular expression needs
// no extra escaping. A quote inside the value is written twice.
func CutQuoted(text string) (value, rest string, err error) {
	quote := text[:1]
	var pieces []string
	rest = text
	for strings.HasPrefix(rest, quote) {
		piece, after, closed := strings.Cut(rest[1:], quote)
		if !closed {
			return "", "", errors.New("a quote is not closed")
		}
		pieces = append(pieces, piece)
		rest = after
	}
	return strings.Join(pieces, quote), rest, nil
}

// Quote returns value in the form that CutQuoted reads.
func Quote(value string) string {
	return `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
}
