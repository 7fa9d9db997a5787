package dataset

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

const maxOptions = 26 // A to Z

// listColumns are the names under which the choice verifier looks for a list of the options' texts.
var listColumns = []string{"options", "choices"}

// An optionList holds the options of a multiple-choice question, which are shown as A, B and so on.
type optionList struct {
	texts   []string
	labels  []string // the data's own names for them, if it has any
	columns []string // that they came from
	plain   bool     // one column has just these texts
	right   string   // the right one's letter, if the layout keeps that option apart
}

func letter(place int) string { return string(rune('A' + place)) }

// An optionReader finds the options of a batch's rows.
type optionReader struct {
	lists []field   // columns with all of a row's options
	sets  [][]field // columns with one option each
	right []field
	wrong []field
}

// optionSpellings name the column of each option, given its letter: C-Eval's, MedMCQA's and others'.
var optionSpellings = []string{"op%s", "option_%s", "option %s", "option%s", "choice_%s"}

func newOptionReader(b *format.Batch) optionReader {
	reader := optionReader{right: findEach(b, "Correct Answer", "correct_answer")} // GPQA and SciQ
	for n := 1; n <= 4; n++ {
		reader.wrong = append(reader.wrong, findEach(b, fmt.Sprint("Incorrect Answer ", n), fmt.Sprint("distractor", n))...)
	}
	if findEach(b, slices.Concat(keyColumns, vagueKeyColumns)...) == nil {
		return reader // with no column to name the right one, "options" are something else
	}
	reader.lists = findEach(b, "options", "choices", "question.choices")
	if lettersAreOptions(b) {
		reader.addSet(b, "%s")
	}
	for _, spelling := range optionSpellings {
		reader.addSet(b, spelling)
	}
	return reader
}

// lettersAreOptions tells columns A, B and C of options from the operands of a calculation.
func lettersAreOptions(b *format.Batch) bool {
	_, key := firstValue(findEach(b, slices.Concat(keyColumns, vagueKeyColumns)...), 0)
	if loneLetter.MatchString(optionText(key)) {
		return true
	}
	_, hasWords := b.Value("A", 0).(string)
	_, keyIsText := key.(string)
	return b.Has("A") && (hasWords || keyIsText)
}

var loneLetter = regexp.MustCompile(`^[A-Za-z]$`)

func (o *optionReader) addSet(b *format.Batch, spelling string) {
	var set []field
	for place := range maxOptions {
		found := find(b, fmt.Sprintf(spelling, letter(place)))
		if found == nil {
			break
		}
		set = append(set, found[0])
	}
	if len(set) > 2 {
		o.sets = append(o.sets, set)
	}
}

// read returns nil for a row with fewer than two options, as an open question in a mixed set has.
func (o optionReader) read(r row) (*optionList, error) {
	list := o.find(r)
	switch {
	case list == nil:
		return nil, nil
	case len(list.texts) > maxOptions:
		return nil, fmt.Errorf("%q has %d options, and there are letters for %d; %s",
			list.columns[0], len(list.texts), maxOptions, notChoiceAdvice)
	case slices.Contains(list.texts, ""):
		return nil, fmt.Errorf(`option %s is empty; fill it in (pandas reads "None" and "N/A" as missing)`,
			letter(slices.Index(list.texts, "")))
	}
	return list, nil
}

const notChoiceAdvice = "if this is no multiple-choice question, name its verifier with --verifier"

func (o optionReader) find(r row) *optionList {
	for _, f := range o.lists {
		if list := optionsIn(f.value(r.at)); len(list.texts) > 1 {
			list.columns = []string{f.name}
			return &list
		}
	}
	for _, set := range o.sets {
		var list optionList
		for place, f := range set {
			list.add(letter(place), f.value(r.at))
			list.columns = append(list.columns, f.name)
		}
		list.dropPadding()
		if len(list.texts) > 1 {
			return &list
		}
	}
	return o.shuffled(r)
}

// shuffled puts a right option among the wrong ones. A hash orders them, so that its place gives nothing away.
func (o optionReader) shuffled(r row) *optionList {
	if o.right == nil || o.right[0].value(r.at) == nil {
		return nil
	}
	var list optionList
	for _, f := range append(o.right[:1:1], o.wrong...) {
		text := optionText(f.value(r.at))
		if text != "" && !slices.Contains(list.texts, text) {
			list.texts = append(list.texts, text)
		}
		list.columns = append(list.columns, f.name)
	}
	if len(list.texts) < 2 {
		return nil
	}
	right, question := list.texts[0], r.question()
	rank := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(question+"\x00"+text))) }
	slices.SortFunc(list.texts, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	list.right = letter(slices.Index(list.texts, right))
	return &list
}

// optionsIn reads the value of one column. It has no options if it is of no known form.
func optionsIn(stored any) (list optionList) {
	switch value := decoded(stored).(type) {
	case []any:
		for _, item := range value {
			if isScalar(item) {
				list.add("", item)
			} else if text := member(item, "text"); text != nil { // and no other key, which may mark the right one
				list.add(template.AsText(member(item, "label")), text)
			} else {
				return optionList{}
			}
		}
		list.plain = !isScalar(stored) && !slices.ContainsFunc(value, func(item any) bool {
			_, isText := item.(string)
			return !isText
		})
	case format.Object:
		list = optionsInObject(value)
	}
	list.dropPadding()
	if slices.Contains(list.labels, "") {
		list.labels = nil
	}
	list.cutLetters()
	return list
}

// optionsInObject reads ARC's {"text": [...], "label": [...]}, or {"A": text, "B": text}.
func optionsInObject(object format.Object) (list optionList) {
	if texts, isList := member(object, "text").([]any); isList {
		labels, _ := member(object, "label").([]any)
		for place, text := range texts {
			label := ""
			if len(labels) == len(texts) {
				label = template.AsText(labels[place])
			}
			list.add(label, text)
		}
		return list
	}
	byName := func(a, b format.Field) int { return cmp.Compare(a.Name, b.Name) }
	for _, field := range slices.SortedFunc(slices.Values(object), byName) {
		if len(field.Name) != 1 || !isScalar(field.Value) {
			return optionList{}
		}
		list.add(field.Name, field.Value)
	}
	return list
}

func optionText(v any) string { return trimGold(template.AsText(v)) }

func (l *optionList) add(label string, text any) {
	l.labels = append(l.labels, strings.TrimSpace(label))
	l.texts = append(l.texts, optionText(text))
}

// dropPadding drops the empty options at the end, which a table has where other rows have more.
func (l *optionList) dropPadding() {
	n := len(l.texts)
	for n > 0 && l.texts[n-1] == "" {
		n--
	}
	l.texts, l.labels = l.texts[:n], l.labels[:n]
}

// letteredText matches "B. tin", "B)21" and "(b) tin".
var letteredText = regexp.MustCompile(`(?s)^\(?([A-Za-z]) ?[).:．、]\s*(.+)$`)

// cutLetters takes the letters off options that each start with their own.
func (l *optionList) cutLetters() {
	var labels, texts []string
	for place, text := range l.texts {
		match := letteredText.FindStringSubmatch(text)
		if match == nil || !strings.EqualFold(match[1], letter(place)) {
			return
		}
		labels = append(labels, letter(place))
		texts = append(texts, match[2])
	}
	l.labels, l.texts, l.plain = labels, texts, false
}

// String has an option on each line.
func (l *optionList) String() string {
	lines := make([]string, len(l.texts))
	for place, text := range l.texts {
		lines[place] = letter(place) + ". " + text
	}
	return strings.Join(lines, "\n")
}

// shownIn reports whether a question has every option already, each after its letter.
func (l *optionList) shownIn(question string) bool {
	for place, text := range l.texts {
		shown := false
		for _, label := range []string{"%s. ", "%s.", "%s) ", "%s)", "%s: "} {
			shown = shown || strings.Contains(question, fmt.Sprintf(label, letter(place))+text)
		}
		if !shown {
			return false
		}
	}
	return true
}

// setOptions lets the choice verifier accept an option's text where the data has no plain list of them.
// It takes a name that is free, as a reward function may want the data's own column.
func setOptions(b *format.Batch, problems []problem) *format.Batch {
	lists, needed := make([]any, len(problems)), false
	for i, p := range problems {
		if p.options == nil {
			continue
		}
		var texts []any
		for _, text := range p.options.texts {
			texts = append(texts, text)
		}
		lists[i] = texts
		needed = needed || !p.options.plain
	}
	free := slices.IndexFunc(listColumns, func(name string) bool { return !b.Has(name) })
	if !needed || free < 0 {
		return b
	}
	return b.With(listColumns[free], lists)
}
