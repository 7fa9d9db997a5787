package dataset

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

const maxOptions = 26 // A to Z

// An optionList holds the options of a multiple-choice question. The prompt shows them as A, B and so on.
type optionList struct {
	texts   []string
	labels  []string // the data's own names for the options, or nil if it has none
	columns []string // the columns that the options were read from
	// isPlainList says that one column has exactly these texts, so the choice verifier can read them there.
	isPlainList bool
	// correctLetter is set if the data keeps the correct option in a column of its own.
	correctLetter string
}

// letter returns "A" for the option at index 0, and so on.
func letter(index int) string { return string(rune('A' + index)) }

func (l *optionList) add(label string, text any) {
	l.labels = append(l.labels, strings.TrimSpace(label))
	l.texts = append(l.texts, trimmedText(text))
}

// dropPadding drops the empty options at the end, which a table has when other rows have more options.
func (l *optionList) dropPadding() {
	count := len(l.texts)
	for count > 0 && l.texts[count-1] == "" {
		count--
	}
	l.texts = l.texts[:count]
	l.labels = l.labels[:count]
}

// letteredText captures the letter and the text of "B. tin", "B)21" or "(b) tin".
var letteredText = regexp.MustCompile(`(?s)^\(?([A-Za-z]) ?[).:．、]\s*(.+)$`)

// stripLetters takes the letters off the texts, if every text starts with its own letter.
func (l *optionList) stripLetters() {
	var labels, texts []string
	for i, text := range l.texts {
		match := letteredText.FindStringSubmatch(text)
		if match == nil || !strings.EqualFold(match[1], letter(i)) {
			return
		}
		labels = append(labels, letter(i))
		texts = append(texts, match[2])
	}
	l.labels = labels
	l.texts = texts
	l.isPlainList = false
}

// String returns the options as the prompt shows them, one on each line.
func (l *optionList) String() string {
	lines := make([]string, len(l.texts))
	for i, text := range l.texts {
		lines[i] = letter(i) + ". " + text
	}
	return strings.Join(lines, "\n")
}

// letterSeparators may stand between a letter and its option in a question.
var letterSeparators = []string{". ", ".", ") ", ")", ": "}

// shownIn reports whether a question already has every option, each after its letter.
func (l *optionList) shownIn(question string) bool {
	for i, text := range l.texts {
		isShownWith := func(separator string) bool { return strings.Contains(question, letter(i)+separator+text) }
		if !slices.ContainsFunc(letterSeparators, isShownWith) {
			return false
		}
	}
	return true
}

// appendTo returns the question with the options after it, unless it shows them already.
func (l *optionList) appendTo(question string) string {
	if l.shownIn(question) {
		return question
	}
	return strings.TrimSpace(question) + "\n\n" + l.String()
}

// optionTextColumns are where the choice verifier looks for a list of the options' texts.
var optionTextColumns = []string{"options", "choices"}

// withOptionTexts adds a plain list of the options if the data has no such list, so that the choice verifier can
// accept an option's text as an answer. It overwrites no column, because a reward function may need the data's own
// values.
func withOptionTexts(rows *format.Batch, problems []problem) *format.Batch {
	needed := slices.ContainsFunc(problems, func(p problem) bool { return p.options != nil && !p.options.isPlainList })
	unused := slices.IndexFunc(optionTextColumns, func(name string) bool { return !rows.Has(name) })
	if !needed || unused < 0 {
		return rows
	}
	lists := make([]any, len(problems))
	for i, p := range problems {
		if p.options == nil {
			continue
		}
		var texts []any
		for _, text := range p.options.texts {
			texts = append(texts, text)
		}
		lists[i] = texts
	}
	return rows.With(optionTextColumns[unused], lists)
}
