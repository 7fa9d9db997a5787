// Package exact compares an answer with accepted texts, apart from the markup that a model puts around it.
package exact

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// A Gold is the texts that are accepted. It is also the [final.Reader] for them.
type Gold struct {
	accepted []string // in comparison form
	ignore   string
	first    string // as it was written
}

// NewGold reads one text, or a JSON list of aliases. Ignore is "nothing", "case" or "style".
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
	// A list may also be the text that is asked for, as where a program's output is predicted.
	for _, text := range append(aliases, gold) {
		g.accepted = append(g.accepted, comparisonForm(text, ignore))
	}
	return g
}

// IsEmpty reports whether no text is accepted.
func (g Gold) IsEmpty() bool { return len(g.accepted) == 0 }

// Is reports whether text is an accepted one as it stands.
func (g Gold) Is(text string) bool {
	return slices.Contains(g.accepted, comparisonForm(text, g.ignore))
}

// Accepts reports whether text is an accepted one, once any markup and a full stop are taken off.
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
		// The opening mark of emphasis may have gone with the phrase before it.
		{"", "**"}, {"", "."}, {"", "。"}, {"", "!"},
	}
	latexSigns = strings.NewReplacer(`\&`, "&", `\%`, "%", `\_`, "_", `\#`, "#", `\$`, "$", "~", " ")
)

// unwrapped takes one layer of markup off.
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

// Stated returns the answer that a line starts with. A gold may have full stops of its own, as "St. Louis" has.
func (g Gold) Stated(line string) string {
	const mostStops = 8
	for end, stops := 0, 0; end < len(line) && stops < mostStops; end, stops = end+1, stops+1 {
		end += len(final.FirstSentence(line[end:]))
		for _, candidate := range []string{line[:end], line[:min(len(line), end+1)], final.Claim(line[:end])} {
			if g.Accepts(candidate) && !isInitial(line[:end], line[end:]) {
				return candidate
			}
		}
	}
	return final.Claim(final.FirstSentence(line))
}

// isInitial reports whether a sentence only seems to end, at the initial of a name that goes on.
func isInitial(before, after string) bool {
	word := before[strings.LastIndex(before, " ")+1:]
	return len(word) == 1 && len(before) > 1 && unicode.IsUpper(rune(word[0])) && len(after) > len(". ") && len(strings.Fields(after)) == 2
}

// Rival takes a few words for another answer if they look like the gold: a name beside a name, or a number beside a number.
func (g Gold) Rival(text string) string {
	claim := final.Claim(final.FirstSentence(text[:min(len(text), final.MaxBytes)]))
	claim = descriptions.TrimLeft(strings.TrimRight(claim, ")"))
	words := strings.Fields(claim)
	switch {
	case len(words) == 0:
		return ""
	case !strings.ContainsFunc(claim, isAlphanumeric) || kindOf(claim) != kindOf(g.first):
		return ""
	case kindOf(claim) == 'a' && len(words) > len(strings.Fields(g.first)):
		return ""
	}
	name := slices.IndexFunc(words, func(word string) bool { return kindOf(word) == 'a' })
	if name > 0 {
		return strings.Join(words[:name], " ")
	}
	return claim
}

var descriptions = final.NewVocabulary("the, a, an, city of, state of")

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// kindOf is 'A' for a text that starts with a capital, '0' with a digit, and else 'a'.
func kindOf(text string) rune {
	for _, r := range text {
		switch {
		case unicode.IsUpper(r):
			return 'A'
		case unicode.IsDigit(r):
			return '0'
		case unicode.IsLetter(r):
			return 'a'
		}
	}
	return 'a'
}

// The sources of an answer that has no marker.
const (
	wholeReply   final.Source = "whole reply"
	lastSentence final.Source = "last sentence"
)

// Unmarked returns the whole text or, in prose, its one bold part or what its last sentence says that something is.
func (g Gold) Unmarked(text string) (string, final.Source) {
	text = strings.TrimSpace(text)
	if g.Accepts(text) {
		return text, wholeReply
	}
	bold := final.BoldSpans(text)
	if len(bold) == 1 && isAsserted(text, bold[0]) {
		return text[bold[0].Start:bold[0].End], final.Bold
	}
	predicate := final.Predicate(text)
	if predicate != "" {
		return predicate, lastSentence
	}
	return text, wholeReply
}

var reservations = final.NewVocabulary("not, never, isn't, wasn't, but, unlike, however, although, though, whereas, wrong, incorrect")

// isAsserted reports whether a bold text is no heading, and its sentence holds nothing against it.
func isAsserted(text string, bold final.Span) bool {
	sentence := final.LastSentence(text[:bold.Start]) + " " + final.FirstSentence(text[bold.End:])
	return !reservations.In(sentence) && !final.Concludes(text[bold.End:]) && !strings.HasSuffix(text[:bold.End], ":")
}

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
	// Only a leading article goes, so that "vitamin A" is not "vitamin".
	if len(words) > 1 && slices.Contains([]string{"a", "an", "the"}, words[0]) {
		words = words[1:]
	}
	return strings.Join(words, " ")
}
