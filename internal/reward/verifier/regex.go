package verifier

import (
	"errors"
	"regexp"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var regexMethod = method.Entry[Verifier]{
	Name:    "regex",
	Summary: "1 if the completion matches; a group (?P<answer>...) must also equal the answer column",
	New:     func() Verifier { return &regexVerifier{} },
}

var patternColumn = format.NewColumn[string]("pattern")

// answerGroup is the name of the capturing group that is compared with the gold answer.
const answerGroup = "answer"

// regexVerifier matches a regular expression against the whole completion, reasoning included.
type regexVerifier struct {
	pattern      string
	patternGiven bool
	full         bool

	compiled *regexp.Regexp // nil if each row has its own pattern
}

func (v *regexVerifier) Settings() []method.Setting {
	return []method.Setting{
		method.String(&v.pattern, "pattern", "", "a regular expression in RE2's syntax; by default the pattern column").
			NoteGiven(&v.patternGiven),
		method.Bool(&v.full, "full", false, "it must match the whole completion, apart from the spaces around it"),
	}
}

func (v *regexVerifier) Init() (err error) {
	if v.patternGiven {
		v.compiled, err = v.compile(v.pattern)
	}
	return err
}

func (v *regexVerifier) compile(pattern string) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, errors.New("the pattern is empty")
	}
	// The pattern is compiled alone first, because the brackets below would make a)(b valid.
	compiled, err := regexp.Compile(pattern)
	if err != nil || !v.full {
		return compiled, err
	}
	return regexp.Compile(`\A(?:` + pattern + `)\z`)
}

func (v *regexVerifier) Verify(rows *format.Batch) ([]Verdict, error) {
	scan := format.NewScanner(rows)
	var patterns format.Cells[string]
	golds := format.NullCells[string](rows.Len())
	switch {
	case v.compiled == nil:
		patterns = patternColumn.RequireNullable(scan)
		golds = format.Answer.Lookup(scan)
	case v.compiled.SubexpIndex(answerGroup) >= 0:
		golds = format.Answer.RequireNullable(scan)
	}
	if err := scan.Err(); err != nil {
		return nil, err
	}
	return eachRow(rows, func(row Row) Verdict {
		gold := strings.TrimSpace(golds.Values[row.index])
		if v.compiled != nil {
			return v.match(v.compiled, row.Completion, gold)
		}
		pattern, err := v.compile(patterns.Values[row.index])
		if err != nil {
			return Unscorable(excerpt(err.Error()))
		}
		return v.match(pattern, row.Completion, gold)
	})
}

func (v *regexVerifier) match(pattern *regexp.Regexp, completion, gold string) Verdict {
	group := pattern.SubexpIndex(answerGroup)
	if group >= 0 && gold == "" {
		return Unscorable(noGold)
	}
	if v.full {
		completion = strings.TrimSpace(completion)
	}
	matches := pattern.FindAllStringSubmatch(completion, -1)
	if matches == nil {
		return fail("", "the pattern does not match")
	}
	last := matches[len(matches)-1]
	if group < 0 {
		return pass(excerpt(last[0]), "the pattern matches")
	}
	answer := strings.TrimSpace(last[group])
	if answer != gold {
		return fail(excerpt(answer), "the last match differs from the gold")
	}
	return pass(excerpt(answer), "the last match equals the gold")
}
