package formula

import (
	"regexp"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// A rewrite replaces one way of writing something with another that the parser knows.
type rewrite struct {
	// keywords are separated by spaces. The pattern is only compiled and tried if the text contains a keyword. Many
	// keywords lack their first letter, so that "nfinite" matches both "Infinite" and "infinite".
	keywords string
	pattern  func() *regexp.Regexp
	to       func(groups []string) string
}

// byTemplate returns a rewrite that replaces each match with a template, in which $1 is the first group.
func byTemplate(keywords, pattern, template string) rewrite {
	compiled := lazy.Regexp(pattern)
	expand := func(groups []string) string { return compiled().ReplaceAllString(groups[0], template) }
	return rewrite{keywords: keywords, pattern: compiled, to: expand}
}

// byFunc returns a rewrite that replaces each match with what a function makes of its groups.
// The function leaves a match unchanged by returning group 0.
func byFunc(keywords, pattern string, to func(groups []string) string) rewrite {
	return rewrite{keywords: keywords, pattern: lazy.Regexp(pattern), to: to}
}

func (r rewrite) apply(text string) string {
	var rewritten strings.Builder
	end := 0
	for _, at := range r.pattern().FindAllStringSubmatchIndex(text, -1) {
		groups := make([]string, len(at)/2)
		for i := range groups {
			if at[2*i] >= 0 {
				groups[i] = text[at[2*i]:at[2*i+1]]
			}
		}
		rewritten.WriteString(text[end:at[0]] + r.to(groups))
		end = at[1]
	}
	return rewritten.String() + text[end:]
}

func applyRewrites(rewrites []rewrite, text string) string {
	for _, r := range rewrites {
		for keyword := range strings.FieldsSeq(r.keywords) {
			if strings.Contains(text, keyword) {
				text = r.apply(text)
				break
			}
		}
	}
	return text
}

// rewritten applies all rewrites to an answer.
func rewritten(text string) string {
	text = applyRewrites(notations, strings.Trim(text, "$ "))
	plain := plainText(text)
	changed := applyRewrites(phrases, applyRewrites(clauses, plain))
	if changed != plain {
		return changed
	}
	// Text commands distinguish words from variables, so they are kept unless a phrase was rewritten.
	return text
}

var (
	textCommand = lazy.Regexp(`\\(?:text(?:bf|it|rm)?|mathrm|mbox|operatorname) *\{([^{}]*)\}`)
	spacing     = strings.NewReplacer(`\\`, `\\`, "$", " ", `\ `, " ", `\;`, " ", `\qquad`, " ", `\quad`, " ", "~", " ",
		`\(`, " ", `\)`, " ", `\[`, " ", `\]`, " ", `\left\{`, `\{`, `\right\}`, `\}`)
)

// plainText removes the text commands and math delimiters of an answer, and leaves single spaces.
func plainText(text string) string {
	if strings.Contains(text, `\`) {
		text = textCommand().ReplaceAllString(text, " $1 ")
	}
	text = strings.Join(strings.Fields(spacing.Replace(text)), " ")
	return strings.TrimSuffix(strings.ReplaceAll(text, " ,", ","), ".")
}
