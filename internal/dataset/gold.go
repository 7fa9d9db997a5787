package dataset

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/derive"
)

const (
	verlAnswer = "reward_model.ground_truth"
	solution   = "solution"
	// longestBare is the length beyond which a text looks like working, and not like an answer.
	longestBare = 200
)

var answerColumns = []string{"answer", "final_answer", verlAnswer, "ground_truth", "target", solution}

// answers returns each row's gold answer, or nil if the data has no column for it.
func (a *Adapter) answers(b *format.Batch) (answers []string, missing []bool) {
	fields := a.findAll(b, answerColumns)
	if fields == nil {
		return nil, nil
	}
	answers, missing = make([]string, b.Len()), make([]bool, b.Len())
	for _, f := range fields {
		// The column's own text, for a float32 or a CSV cell. Lists and objects have none.
		labels, _, _ := format.Answer.Optional(f.data.Rename(fieldColumn, format.Answer.Name()))
		noted := map[string]bool{}
		for i := range answers {
			if answers[i] != "" {
				continue
			}
			v := f.value(i)
			if x, ok := v.(float64); v == nil || ok && math.IsNaN(x) { // pandas' missing value
				continue
			}
			text := derive.AsText(onlyItem(v))
			if labels != nil {
				text = derive.AsText(onlyItem(labels[i]))
			}
			var how string
			if answers[i], how = gold(f.usual, text); answers[i] != "" && !noted[how] {
				noted[how] = true
				a.note(fmt.Sprintf("answers from %s%q", how, f.name))
			}
		}
	}
	own := format.Answer.Name()
	for i, answer := range answers {
		missing[i] = answer == ""
		if v := b.Value(own, i); v != nil && v != any(answer) {
			a.changed[own] = true
		}
	}
	return answers, missing
}

// onlyItem unwraps ["70"], which some data sets have even as JSON in a string.
func onlyItem(v any) any {
	if text, ok := v.(string); ok && strings.HasPrefix(text, `["`) {
		var items []string
		if json.Unmarshal([]byte(text), &items) == nil && len(items) == 1 {
			return items[0]
		}
	}
	if items, ok := v.([]any); ok && len(items) == 1 {
		if text, ok := items[0].(string); ok {
			return text
		}
	}
	return v
}

// gold returns the answer in a column's text, and words that say where in it.
func gold(column, text string) (answer, how string) {
	text = strings.TrimSpace(text)
	if column == verlAnswer { // bare by convention, or else test cases
		return text, ""
	}
	if m := hashesAnswer(text); m != "" {
		return m, "after the #### in "
	}
	if m := lastBox(text); m != "" {
		return m, `the last \boxed{} in `
	}
	switch worked := len(text) > longestBare || strings.Contains(text, "\n"); {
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
	if at < 0 || strings.Contains(text[at:], "\n") || at > 0 && text[at-1] == '#' {
		return ""
	}
	return strings.TrimSpace(text[at+len("####"):])
}

var (
	boxCommand = regexp.MustCompile(`\\(?:boxed|fbox)\b`)
	bareBox    = regexp.MustCompile(`^\s+([^\s$]+)`)
)

func lastBox(text string) string {
	boxes := boxCommand.FindAllStringIndex(text, -1)
	if boxes == nil {
		return ""
	}
	rest := text[boxes[len(boxes)-1][1]:]
	if open := strings.TrimLeft(rest, " "); strings.HasPrefix(open, "{") {
		return braced(open)
	}
	// TeX lets one write \boxed 5, and MATH does.
	if m := bareBox.FindStringSubmatch(rest); m != nil {
		return m[1]
	}
	return ""
}

// braced returns what is inside the brace that text starts with.
func braced(text string) string {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++ // \{ and \} are characters, not groups
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return strings.TrimSpace(text[1:i])
			}
		}
	}
	return ""
}

var (
	commaNumber = regexp.MustCompile(`^-?(?:\d{1,3}(?:\.\d{3})+|\d+)(?:,\d+)?$`)
	// These cannot have commas or points between thousands, as in English.
	surelyForeign = regexp.MustCompile(`^-?(?:\d+,(?:\d\d?|\d{4,})|0,\d+|\d{1,3}(?:\.\d{3})+[,.]\d+)$`)
	// A spreadsheet shows a long whole number so, and saves what it shows.
	shortened = regexp.MustCompile(`^-?\d[.,]\d+E\+\d\d$`)
)

// settleCommas rewrites answers with a decimal comma if the user says that they have one, and else counts those that may.
func (a *Adapter) settleCommas(b *format.Batch, answers []string) {
	for i, answer := range answers {
		switch {
		case !strings.ContainsAny(answer, ",."):
		case shortened.MatchString(answer):
			a.census.shortened.add(b, i)
		case a.options.DecimalComma && commaNumber.MatchString(answer):
			answers[i], a.changed[format.Answer.Name()] = strings.NewReplacer(".", "", ",", ".").Replace(answer), true
		case surelyForeign.MatchString(answer):
			a.census.commas.add(b, i)
		}
	}
}
