package dataset

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/sheet"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

const (
	verlAnswer = "reward_model.ground_truth"
	solution   = "solution"
	// longestBare is the length beyond which a text looks like working, and not like an answer.
	longestBare = 200
)

var answerColumns = []string{
	"answer", "final_answer", verlAnswer, "ground_truth", "target", solution,
	"golden_answers", "possible_answers", "answers",
}

// A gold is a row's answer, in the form that its verifier reads.
type gold struct {
	text     string // empty if the row has none
	verifier string // empty if the gold does not call for one
	numbers  []any  // for Countdown
}

// readGolds gives each row without options its gold. It reports whether the data has a column for that.
func (a *Adapter) readGolds(b *format.Batch, problems []problem) bool {
	fields := a.findAll(b, answerColumns)
	for _, f := range fields {
		// The column's own text, for a float32 or a CSV cell. Lists and objects have none.
		labels, _, _ := format.Answer.Optional(f.data.Rename(fieldColumn, format.Answer.Name()))
		noted := map[string]bool{}
		for i := range problems {
			p := &problems[i]
			if p.gold.text != "" || p.options != nil {
				continue
			}
			value := f.value(i)
			if x, ok := value.(float64); value == nil || ok && math.IsNaN(x) { // pandas' missing value
				continue
			}
			if labels != nil {
				value = labels[i]
			}
			var how string
			p.gold, how = a.readGold(p, row{b, i}, f.usual, value)
			if p.gold.text != "" && !noted[how] {
				noted[how] = true
				a.note(fmt.Sprintf("answers from %s%q", how, f.name))
			}
		}
	}
	return fields != nil
}

// readGold returns the gold in a column's value, and words that say where in it.
func (a *Adapter) readGold(p *problem, r row, column string, value any) (g gold, how string) {
	if a.isPythonAnswer(p, column, value) {
		g.text, how = goldInText(column, template.AsText(value))
		return g, how
	}
	if g, known := compoundGold(r, column, value); known && p.suits(g) {
		if g.verifier == "" && g.text != "" { // an item may be a worked solution
			g.text, how = goldInText(column, g.text)
		}
		return g, how
	}
	text := template.AsText(onlyItem(value))
	if aliases, isList := scalarTexts(decoded(r.data.Value("answer_aliases", r.at))); isList && p.suits(aliasGold(nil)) {
		return aliasGold(append([]string{trimGold(text)}, aliases...)), "" // MuSiQue
	}
	g.text, how = goldInText(column, text)
	if isReference(r, g.text) {
		g.verifier = noVerifier
	}
	return g, how
}

// isPythonAnswer reports whether text such as ['a', 'b'] is itself the answer, as where a task asks what
// a program returns. That is assumed once the user names the column or the verifier. Else pandas wrote it.
func (a *Adapter) isPythonAnswer(p *problem, column string, value any) bool {
	text, isText := value.(string)
	named := p.named != "" || slices.Contains(a.options.Named, column)
	return isText && named && !slices.Contains(aliasColumns, column) && !isScalar(decoded(text)) && !json.Valid([]byte(text))
}

// onlyItem unwraps ["70"], which some data sets have even as JSON in a string.
func onlyItem(v any) any {
	if items, ok := decoded(v).([]any); ok && len(items) == 1 {
		if text, ok := items[0].(string); ok {
			return text
		}
	}
	return v
}

// sentence matches words in a row, as no formula has them.
var sentence = regexp.MustCompile(`(?:\pL+[,.]? ){8}|\p{Han}{12}`)

// isReference reports whether a gold is a reply for a judge to compare with, which no rule can match.
func isReference(r row, text string) bool {
	if member(r.data.Value("reward_model", r.at), "style") == "model" { // verl's mark for a reward model's rows
		return true
	}
	if len(text) <= longestBare || !sentence.MatchString(text) {
		return false
	}
	_, marked := mathanswer.MarkedGold(text)
	return !marked
}

// A string literal makes a control character of the start of \frac, \times, \rho, \neq or \boxed.
// Math repairs such golds, so the character must reach it.
var (
	mangledStart   = regexp.MustCompile(`^\s*?([\t\n\v\f\r][a-z])`)
	mangledNewline = regexp.MustCompile(`\n(?:eq?|ot(?:in)?|abla|mid|[lg]eq)\b`)
)

// trimGold trims white space, but for a control character that may stand for a backslash and a letter.
func trimGold(text string) string {
	if text != "" && text[0] <= ' ' {
		if match := mangledStart.FindStringSubmatchIndex(text); match != nil {
			return strings.TrimRightFunc(text[match[2]:], unicode.IsSpace)
		}
	}
	return strings.TrimSpace(text)
}

// goldInText returns the answer in a column's text, and words that say where in it.
func goldInText(column, text string) (answer, how string) {
	text = trimGold(text)
	if column == verlAnswer { // bare by convention, or else test cases
		return text, ""
	}
	if m := hashesAnswer(text); m != "" {
		return m, "after the #### in "
	}
	if m := mathanswer.BoxedGold(text); m != "" {
		return m, `the \boxed{} in `
	}
	worked := len(text) > longestBare || strings.Count(text, "\n") > len(mangledNewline.FindAllString(text, -1))
	switch {
	case !worked:
		return text, ""
	case column == solution:
		return "", ""
	}
	return text, `the whole of a long text, with no #### or \boxed{}, in `
}

// hashesAnswer reads GSM8K's final "#### 72". Earlier in a text that sign is a Markdown heading.
func hashesAnswer(text string) string {
	at := strings.LastIndex(text, "####")
	if at < 0 || strings.Contains(mangledNewline.ReplaceAllString(text[at:], ""), "\n") || at > 0 && text[at-1] == '#' {
		return ""
	}
	return trimGold(text[at+len("####"):])
}

var commaNumber = regexp.MustCompile(`^-?(?:\d{1,3}(?:[.\p{Zs}]\d{3})+|\d+)(?:,\d+)?$`)

// settleCommas rewrites answers with a decimal comma if the user says that they have one, and else counts those that may,
// and others that a spreadsheet may have changed.
func (a *Adapter) settleCommas(b *format.Batch, answers []string) {
	for i, answer := range answers {
		switch {
		case !strings.ContainsAny(answer, ",.(-"):
		case sheet.Negative.MatchString(answer):
			a.census.negatives.add(b, i)
		case sheet.Shortened.MatchString(answer):
			a.census.shortened.add(b, i)
		case a.options.DecimalComma && commaNumber.MatchString(answer):
			answers[i] = strings.NewReplacer(".", "", ",", ".").Replace(strings.Join(strings.Fields(answer), ""))
		case sheet.DecimalComma.MatchString(answer):
			a.census.commas.add(b, i)
		}
	}
}
