package dataset

// This file reads the answer key of a multiple-choice question: the cell that says which option is correct.

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/data/template"
)

// keyColumns may hold the answer key. If a row has several, as in MMLU-Pro, they must agree.
var keyColumns = []string{
	"answer", "answerKey", "answer_index", "answer_idx", "answer_letter", "correct_option", "cop",
	"final_answer", verlAnswerColumn, "ground_truth", "golden_answers",
}

// fallbackKeyColumns may hold the answer key too, but often hold something else. So they are read only if a row has
// none of keyColumns, and then only the first one with a value counts.
var fallbackKeyColumns = []string{"label", "gold", "target", "correct", "correct_answer", "answers", solutionColumn}

// A notation is a way in which an answer key can name an option.
type notation int

const (
	byLetter notation = iota
	byNumber          // the option's position, counted from 0
	byText
	notationCount
)

var notationNames = [notationCount]string{"letter", "number", "text"}

// An answerKey is the value that one row has in one key column.
type answerKey struct {
	column         string
	text           string
	storedAsNumber bool
	// letters has the options that the key names in each notation, such as "A, C". An entry is empty if the key
	// names no option in that notation.
	letters [notationCount]string
	// matchesSeveralTexts says that more than one option has the key as its text.
	matchesSeveralTexts bool
}

// validNotations returns the notations in which the key names an option.
func (k answerKey) validNotations() []notation {
	var valid []notation
	for n := range notationCount {
		if k.letters[n] != "" {
			valid = append(valid, n)
		}
	}
	return valid
}

var (
	capitalLetter = regexp.MustCompile(`[A-Z]`)
	// severalLetters matches "AC", "A, C" and "A and C".
	severalLetters = regexp.MustCompile(`^[A-Z](?:(?:[,; ]*|,? and )[A-Z])+$`)
	// wrappedLabel captures the label in "B", "(b)", "Option B", `\boxed{B}` and "<answer>B</answer>".
	wrappedLabel = regexp.MustCompile(`^(?:\\boxed\{|<answer>|\(|(?i:option ))?\s*(\w)\s*(?:\}|</answer>|[).])?$`)
)

// parseKeys returns the keys that row i has in these fields.
func parseKeys(fields []field, i int, options *optionList) []answerKey {
	var keys []answerKey
	for _, f := range fields {
		if key, ok := parseKey(f.name, f.value(i), options); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// parseKey reads a cell in every notation. It returns false if the cell is empty.
func parseKey(column string, value any, options *optionList) (answerKey, bool) {
	if isNaN(value) {
		return answerKey{}, false
	}
	text := trimmedText(value)
	number, err := strconv.ParseFloat(text, 64)
	if err == nil && !slices.Contains(options.texts, text) { // pandas writes 1.0 for 1 in a column with gaps
		text = template.AsText(number)
	}
	textIndex := slices.Index(options.texts, text)
	items, isList := scalarTexts(decodeLiteral(value))
	if !isList || textIndex >= 0 {
		items = []string{text}
	}
	if text == "" || len(items) == 0 {
		return answerKey{}, false
	}
	key := answerKey{
		column:              column,
		text:                text,
		storedAsNumber:      !isString(value) && wholeNumber.MatchString(items[0]),
		matchesSeveralTexts: textIndex >= 0 && slices.Contains(options.texts[textIndex+1:], text),
	}
	key.letters[byLetter] = lettersOf(items, options.indexOfLabel)
	key.letters[byNumber] = lettersOf(items, options.indexOfNumber)
	key.letters[byText] = lettersOf(items, options.indexOfText)
	if key.letters[byLetter] == "" && key.letters[byText] == "" && severalLetters.MatchString(text) {
		key.letters[byLetter] = lettersOf(capitalLetter.FindAllString(text, -1), options.indexOfLabel)
	}
	// The data's own labels leave no doubt, even if they are 1 to 4, as some of ARC's are.
	if options.labels != nil && key.letters[byLetter] != "" {
		key.letters[byNumber] = ""
		key.letters[byText] = ""
	}
	return key, true
}

// lettersOf returns the letters of the options that items name, or "" if any item names no option.
func lettersOf(items []string, indexOf func(string) int) string {
	var letters []string
	for _, item := range items {
		index := indexOf(item)
		if index < 0 {
			return ""
		}
		letters = append(letters, letter(index))
	}
	slices.Sort(letters)
	return strings.Join(slices.Compact(letters), ", ")
}

// indexOfLabel reads "B", "(b)" or "B. tin", with the data's own labels in place of letters if it has any.
// Like the next two methods, it returns -1 if the key names no option.
func (l *optionList) indexOfLabel(key string) int {
	label, text := splitLabel(key)
	for i := range l.texts {
		ownLabel := letter(i)
		if l.labels != nil {
			ownLabel = l.labels[i]
		}
		if strings.EqualFold(label, ownLabel) && (text == "" || text == l.texts[i]) {
			return i
		}
	}
	return -1
}

func (l *optionList) indexOfNumber(key string) int {
	index, err := strconv.Atoi(key)
	if err != nil || index >= len(l.texts) {
		return -1
	}
	return index
}

func (l *optionList) indexOfText(key string) int {
	exact := slices.Index(l.texts, key)
	if exact >= 0 {
		return exact
	}
	return slices.IndexFunc(l.texts, func(text string) bool { return strings.EqualFold(text, key) })
}

// splitLabel returns the label in a key, and the option's text if that follows the label.
func splitLabel(key string) (label, text string) {
	match := wrappedLabel.FindStringSubmatch(key)
	if match != nil {
		return match[1], ""
	}
	match = letteredText.FindStringSubmatch(key)
	if match != nil {
		return match[1], match[2]
	}
	return "", ""
}
