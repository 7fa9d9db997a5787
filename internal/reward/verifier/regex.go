package verifier

import (
	"errors"
	"regexp"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
)

var regexEntry = method.Entry[Verifier]{
	Name:    "regex",
	Summary: "1 if the completion matches; a group (?P<answer>...) must also equal the answer column",
	Settings: []method.Setting{
		method.String("pattern", "", "a regular expression in RE2's syntax; by default the row's pattern column"),
		method.Bool("full", false, "it must match the whole completion, but for the spaces around it"),
	},
	New: newRegex,
}

var patternColumn = format.NewColumn[string]("pattern")

func newRegex(v method.Values) (Verifier, error) {
	full := v.Bool("full")
	var given *regexp.Regexp
	if v.Given("pattern") {
		var err error
		if given, err = compilePattern(v.String("pattern"), full); err != nil {
			return nil, err
		}
	}
	return func(rows *format.Batch) ([]Verdict, error) {
		var patterns, golds []string
		var err error
		switch {
		case given == nil:
			if patterns, _, err = patternColumn.Nullable(rows); err == nil {
				golds, _, err = format.Answer.Optional(rows)
			}
		case given.SubexpIndex("answer") >= 0:
			golds, _, err = format.Answer.Nullable(rows)
		default:
			golds = make([]string, rows.Len())
		}
		if err != nil {
			return nil, err
		}
		return eachCompletion(rows, func(row int, completion string) Verdict {
			pattern := given
			if pattern == nil {
				var err error
				if pattern, err = compilePattern(patterns[row], full); err != nil {
					return Verdict{Reason: excerpt(err.Error())}
				}
			}
			if full {
				completion = strings.TrimSpace(completion)
			}
			return judgeRegex(pattern, completion, strings.TrimSpace(golds[row]))
		})
	}, nil
}

func compilePattern(pattern string, full bool) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, errors.New("the pattern is empty")
	}
	// It is compiled alone first, or a)(b would pass.
	compiled, err := regexp.Compile(pattern)
	if err != nil || !full {
		return compiled, err
	}
	return regexp.Compile(`\A(?:` + pattern + `)\z`)
}

func judgeRegex(pattern *regexp.Regexp, completion, gold string) Verdict {
	group := pattern.SubexpIndex("answer")
	if group >= 0 && gold == "" {
		return Verdict{Reason: "no gold answer"}
	}
	matches := pattern.FindAllStringSubmatch(completion, -1)
	if matches == nil {
		return passOrFail(false, "", "the pattern does not match")
	}
	last := matches[len(matches)-1]
	if group < 0 {
		return passOrFail(true, excerpt(last[0]), "the pattern matches")
	}
	answer := strings.TrimSpace(last[group])
	if answer == gold {
		return passOrFail(true, excerpt(answer), "the last match equals the gold")
	}
	return passOrFail(false, excerpt(answer), "the last match differs from the gold")
}
