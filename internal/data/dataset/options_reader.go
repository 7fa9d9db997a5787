package dataset

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// An optionReader finds the multiple-choice options in the rows of one batch. Data sets store them in three ways.
type optionReader struct {
	lists      []field   // one column holds all of a row's options
	columnSets [][]field // each option has a column, such as A, B, C and D
	// The correct option has a column of its own, and so has each wrong option, as in GPQA and SciQ.
	correct []field
	wrong   []field
}

// optionColumnPatterns give the name of an option's column from its letter, as in MedMCQA's opa.
var optionColumnPatterns = []string{"op%s", "option_%s", "option %s", "option%s", "choice_%s"}

func newOptionReader(data *format.Batch) optionReader {
	const maxWrongOptions = 4
	reader := optionReader{correct: findFields(data, "Correct Answer", "correct_answer")}
	for n := 1; n <= maxWrongOptions; n++ {
		found := findFields(data, fmt.Sprint("Incorrect Answer ", n), fmt.Sprint("distractor", n))
		reader.wrong = append(reader.wrong, found...)
	}
	keyFields := findFields(data, slices.Concat(keyColumns, fallbackKeyColumns)...)
	if keyFields == nil {
		return reader // if no column names the correct option, then a column "options" means something else
	}
	reader.lists = findFields(data, "options", "choices", "question.choices")
	if letterColumnsAreOptions(data, keyFields) {
		reader.addColumnSet(data, "%s")
	}
	for _, pattern := range optionColumnPatterns {
		reader.addColumnSet(data, pattern)
	}
	return reader
}

var singleLetter = regexp.MustCompile(`^[A-Za-z]$`)

// letterColumnsAreOptions guesses from the first row whether columns named A, B and C hold options.
// If those columns and the answer all hold numbers, the columns are more likely the operands of a calculation.
func letterColumnsAreOptions(data *format.Batch, keyFields []field) bool {
	_, key := firstValue(keyFields, 0)
	if singleLetter.MatchString(trimmedText(key)) {
		return true
	}
	return data.Has("A") && (isString(data.Value("A", 0)) || isString(key))
}

// addColumnSet looks for the columns that pattern gives for A, B and so on.
func (o *optionReader) addColumnSet(data *format.Batch, pattern string) {
	const minColumns = 3
	var set []field
	for i := range maxOptions {
		found := findFields(data, fmt.Sprintf(pattern, letter(i)))
		if found == nil {
			break
		}
		set = append(set, found[0])
	}
	if len(set) >= minColumns {
		o.columnSets = append(o.columnSets, set)
	}
}

const notChoiceAdvice = "if this is no multiple-choice question, name its verifier with --verifier"

// read returns a row's options. It returns nil if there are fewer than two, as for an open question in a mixed set.
func (o *optionReader) read(r row) (*optionList, error) {
	list := o.find(r)
	if list == nil {
		return nil, nil
	}
	if len(list.texts) > maxOptions {
		return nil, fmt.Errorf("%q has %d options, and there are letters for %d; %s",
			list.columns[0], len(list.texts), maxOptions, notChoiceAdvice)
	}
	empty := slices.Index(list.texts, "")
	if empty >= 0 {
		return nil, fmt.Errorf(`option %s is empty; fill it in (pandas reads "None" and "N/A" as missing)`, letter(empty))
	}
	return list, nil
}

func (o *optionReader) find(r row) *optionList {
	for _, f := range o.lists {
		list := optionsInCell(f.value(r.index))
		if len(list.texts) > 1 {
			list.columns = []string{f.name}
			return &list
		}
	}
	for _, set := range o.columnSets {
		var list optionList
		for i, f := range set {
			list.add(letter(i), f.value(r.index))
			list.columns = append(list.columns, f.name)
		}
		list.dropPadding()
		if len(list.texts) > 1 {
			return &list
		}
	}
	return o.shuffleCorrectAmongWrong(r)
}

// shuffleCorrectAmongWrong orders the options by a hash, so that the position of the correct option gives nothing away
// and is the same in every run.
func (o *optionReader) shuffleCorrectAmongWrong(r row) *optionList {
	if o.correct == nil || o.correct[0].value(r.index) == nil {
		return nil
	}
	var list optionList
	for _, f := range slices.Concat(o.correct[:1], o.wrong) {
		text := trimmedText(f.value(r.index))
		if text != "" && !slices.Contains(list.texts, text) {
			list.texts = append(list.texts, text)
		}
		list.columns = append(list.columns, f.name)
	}
	if len(list.texts) < 2 {
		return nil
	}
	correct := list.texts[0]
	question := r.question()
	hash := func(text string) []byte {
		sum := sha256.Sum256([]byte(question + "\x00" + text))
		return sum[:]
	}
	slices.SortFunc(list.texts, func(a, b string) int { return slices.Compare(hash(a), hash(b)) })
	list.correctLetter = letter(slices.Index(list.texts, correct))
	return &list
}

// optionsInCell reads the options that one cell holds. The list is empty if the cell is of no known form.
func optionsInCell(stored any) optionList {
	var list optionList
	switch value := decodeLiteral(stored).(type) {
	case []any:
		list = optionsInList(value)
		allStrings := every(value, isString)
		list.isPlainList = allStrings && !isScalar(stored)
	case format.Object:
		list = optionsInObject(value)
	}
	list.dropPadding()
	if slices.Contains(list.labels, "") {
		list.labels = nil
	}
	list.stripLetters()
	return list
}

// optionsInList reads a list of texts, or of objects such as {"label": "A", "text": "tin"}.
// It ignores an object's other keys, because one of them may mark the correct option.
func optionsInList(items []any) optionList {
	var list optionList
	for _, item := range items {
		switch {
		case isScalar(item):
			list.add("", item)
		case member(item, "text") != nil:
			list.add(template.AsText(member(item, "label")), member(item, "text"))
		default:
			return optionList{}
		}
	}
	return list
}

// optionsInObject reads ARC's {"text": [...], "label": [...]}, or MedQA's {"A": text, "B": text}.
func optionsInObject(object format.Object) optionList {
	var list optionList
	if texts, ok := member(object, "text").([]any); ok {
		labels, _ := member(object, "label").([]any)
		for i, text := range texts {
			label := ""
			if len(labels) == len(texts) {
				label = template.AsText(labels[i])
			}
			list.add(label, text)
		}
		return list
	}
	byName := func(a, b format.Field) int { return cmp.Compare(a.Name, b.Name) }
	for _, option := range slices.SortedFunc(slices.Values(object), byName) {
		if len(option.Name) != 1 || !isScalar(option.Value) {
			return optionList{}
		}
		list.add(option.Name, option.Value)
	}
	return list
}
