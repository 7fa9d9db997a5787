// Package stop has the rules that end a completion before the model does.
package stop

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// Progress is a completion so far.
type Progress struct {
	Tokens int
	Text   []byte
	// StartsInReasoning says that the prompt opened the reasoning.
	StartsInReasoning bool
	Margin            float64 // the likeliest token's probability less the next one's, at the last token
	// Survival is the chance that it had of getting this far, among the budgets that it passed by luck.
	Survival float64
	Random   *random.Stream
}

// A Rule watches completions.
type Rule struct {
	Margins bool // it reads Progress.Margin
	// Watch starts on one completion. Its result is asked after each token whether to stop.
	Watch func() func(*Progress) bool

	name string
}

var (
	markerSetting = method.String("pattern", "", `a marker, as a regular expression (default: a closed \boxed{}, code fence or answer tag after the reasoning)`)
	afterSetting  = method.Int("after", 0, "tokens before it starts to look").Min(0)
)

func marked(name, summary string, settings []method.Setting, build func(method.Values, func(*Progress) bool) Rule) method.Entry[Rule] {
	return method.Entry[Rule]{Name: name, Summary: summary, Settings: append(settings, markerSetting), New: func(v method.Values) (Rule, error) {
		found := hasAnswer
		if v.String("pattern") != "" {
			pattern, err := regexp.Compile(v.String("pattern"))
			if err != nil {
				return Rule{}, err
			}
			found = func(p *Progress) bool { return pattern.Match(p.Text) }
		}
		rule := build(v, found)
		rule.name = name
		return rule, nil
	}}
}

// Rules are the choices of --stop-when. A rule's name is the finish of the completions that it ends.
var Rules = method.NewRegistry("stopping rule",
	marked("marker", "the text has a marker", []method.Setting{afterSetting}, func(v method.Values, found func(*Progress) bool) Rule {
		after := v.Int("after")
		return stateless(func(p *Progress) bool { return p.Tokens >= after && found(p) })
	}),
	marked("budget", "the text has no marker after so many tokens", []method.Setting{
		method.Int("tokens", 256, "how many").Min(1), method.Float("spare", 0, "the chance that it may go on all the same").Min(0).Max(1),
	}, func(v method.Values, found func(*Progress) bool) Rule {
		return budget(v.Int("tokens"), v.Float("spare"), found)
	}),
	marked("confident", "after a marker, the model is sure of several tokens in a row", []method.Setting{
		method.Float("margin", 0.9, "by how much the likeliest token's probability must exceed the next one's").Min(0).Max(1),
		method.Int("run", 5, "how many tokens").Min(1), method.Float("skip", 0.05, "the chance that it goes on each time").Min(0).Max(1), afterSetting,
	}, func(v method.Values, found func(*Progress) bool) Rule {
		return confident(v.Float("margin"), v.Int("run"), v.Float("skip"), v.Int("after"), found)
	}),
)

func stateless(holds func(*Progress) bool) Rule {
	return Rule{Watch: func() func(*Progress) bool { return holds }}
}

func budget(tokens int, spare float64, found func(*Progress) bool) Rule {
	return Rule{Watch: func() func(*Progress) bool {
		passed := false // a prefix may start a completion beyond the budget
		return func(p *Progress) bool {
			if passed || p.Tokens < tokens {
				return false
			}
			if passed = true; found(p) {
				return false
			} else if p.Random.Uniform() >= spare {
				return true
			}
			p.Survival *= spare
			return false
		}
	}}
}

func confident(margin float64, run int, skip float64, after int, found func(*Progress) bool) Rule {
	const every = 8 // tokens between looks for the marker
	return Rule{Margins: true, Watch: func() func(*Progress) bool {
		seen, sure := false, 0
		return func(p *Progress) bool {
			seen = seen || p.Tokens >= after && (p.Tokens-after)%every == 0 && found(p)
			if sure++; !seen || p.Margin <= margin {
				sure = 0
			}
			if sure < run {
				return false
			}
			sure = 0
			return p.Random.Uniform() >= skip
		}
	}}
}

// Parse reads rules, one on each line.
func Parse(lines string) (rules []Rule, err error) {
	for line := range strings.Lines(lines) {
		if line = strings.TrimSpace(line); line != "" {
			rule, err := Rules.New(line)
			if err != nil {
				return nil, err
			}
			rules = append(rules, rule)
		}
	}
	return rules, nil
}

// Watch starts rules on one completion. Its result names the first that holds, if any.
func Watch(rules []Rule) func(*Progress) string {
	var watching []func(*Progress) bool
	for _, rule := range rules {
		watching = append(watching, rule.Watch())
	}
	return func(p *Progress) string {
		for i, holds := range watching {
			if holds(p) {
				return rules[i].name
			}
		}
		return ""
	}
}

// hasAnswer reports whether the reply has a closed marker. One in the reasoning is no answer, so a
// completion that was stopped there would earn nothing.
func hasAnswer(p *Progress) bool {
	if !hasMarker(p.Text) {
		return false
	}
	reply, err := final.Completion{Text: string(p.Text), StartsInReasoning: p.StartsInReasoning}.Reply()
	return err == nil && hasMarker([]byte(reply.Text))
}

// hasMarker reports whether text has a closed \boxed{}, code fence or answer tag.
func hasMarker(text []byte) bool {
	return bytes.Contains(text, []byte("</answer>")) || bytes.Count(text, []byte("```")) >= 2 || HasBox(text)
}

// HasBox reports whether text has a closed \boxed{}.
func HasBox(text []byte) bool {
	for _, inside := range bytes.Split(text, []byte(`\boxed{`))[1:] {
		depth := 1
		for at := 0; at < len(inside) && depth > 0; at++ {
			switch inside[at] {
			case '\\':
				at++
			case '{':
				depth++
			case '}':
				depth--
			}
		}
		if depth == 0 {
			return true
		}
	}
	return false
}
