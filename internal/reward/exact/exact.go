// Package exact compares an answer with the accepted texts, ignoring the markup that a model puts around it.
//
// Package final finds the answer in the reply, and [Gold] tells it what an answer looks like (reader.go).
// [Gold.Accepts] then gives the verdict (exact.go).
package exact

import (
	"encoding/json"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// A Gold is the set of accepted texts. It is also the [final.Reader] for them.
type Gold struct {
	accepted []string // the accepted texts, after comparisonForm
	ignore   string
	first    string // the first accepted text, as it was written
}

// NewGold reads one text, or a JSON list of aliases. Ignore says which differences do not count:
// "nothing", "case", or "style", which adds spacing, punctuation around words and a leading article.
func NewGold(gold, ignore string) Gold {
	g := Gold{ignore: ignore, first: gold}
	var aliases []string
	if strings.HasPrefix(gold, "[") && json.Unmarshal([]byte(gold), &aliases) == nil {
		aliases = slices.DeleteFunc(aliases, func(alias string) bool { return strings.TrimSpace(alias) == "" })
		if len(aliases) == 0 && gold != "[]" {
			return g
		}
	}
	if len(aliases) > 0 {
		g.first = aliases[0]
	}
	// The list itself is accepted too, since it may be the answer, as when the task is to predict a program's output.
	for _, text := range append(aliases, gold) {
		g.accepted = append(g.accepted, comparisonForm(text, ignore))
	}
	return g
}

// IsEmpty reports whether no text is accepted.
func (g Gold) IsEmpty() bool { return len(g.accepted) == 0 }

// Is reports whether text equals an accepted text, without removing any markup.
func (g Gold) Is(text string) bool {
	return slices.Contains(g.accepted, comparisonForm(text, g.ignore))
}

// Accepts reports whether text equals an accepted text, once any markup and a full stop are removed.
func (g Gold) Accepts(text string) bool {
	for len(text) <= final.MaxBytes {
		if g.Is(text) {
			return true
		}
		inner := unwrapped(text)
		if inner == text {
			break
		}
		text = inner
	}
	return g.Is(text) || g.Is(latexSigns.Replace(final.Plain(text)))
}

var (
	wrappers = [][2]string{
		{"**", "**"}, {"__", "__"}, {"*", "*"}, {"```", "```"}, {"`", "`"}, {`"`, `"`}, {"'", "'"}, {"“", "”"},
		{"「", "」"}, {"《", "》"}, {"«", "»"},
		{"$", "$"}, {`\(`, `\)`}, {`\text{`, "}"}, {`\textbf{`, "}"}, {`\mathrm{`, "}"},
		// The opening ** may have been consumed with the answer phrase, as in "**Answer: Lima**".
		{"", "**"}, {"", "."}, {"", "。"}, {"", "!"},
	}
	latexSigns = strings.NewReplacer(`\&`, "&", `\%`, "%", `\_`, "_", `\#`, "#", `\$`, "$", "~", " ")
)

// unwrapped removes one layer of markup. It returns text unchanged if there is none.
func unwrapped(text string) string {
	text = strings.TrimSpace(text)
	for _, wrapper := range wrappers {
		rest, opens := strings.CutPrefix(text, wrapper[0])
		inner, closes := strings.CutSuffix(rest, wrapper[1])
		if opens && closes && inner != "" {
			return inner
		}
	}
	return text
}

// comparisonForm returns text without the differences that ignore names.
func comparisonForm(text, ignore string) string {
	text = norm.NFC.String(strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n"))
	if ignore == "nothing" {
		return text
	}
	text = cases.Fold().String(text)
	if ignore == "case" {
		return text
	}
	// Signs and points stay where they change a number: -5, .5 and 1.5.
	const wrapping = "\"'`*“”‘’"
	var words []string
	for word := range strings.FieldsSeq(text) {
		word = strings.TrimRight(strings.TrimLeft(word, wrapping), wrapping+".,;:!?")
		if word != "" {
			words = append(words, word)
		}
	}
	if len(words) == 0 {
		return text
	}
	// Only a leading article is removed, so that "vitamin A" is not "vitamin".
	if len(words) > 1 && slices.Contains([]string{"a", "an", "the"}, words[0]) {
		words = words[1:]
	}
	return strings.Join(words, " ")
}
