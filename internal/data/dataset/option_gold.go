package dataset

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// keyColumns may name the right option. Where a row has several, as in MMLU-Pro, they must agree.
var keyColumns = []string{
	"answer", "answerKey", "answer_index", "answer_idx", "answer_letter", "correct_option", "cop",
	"final_answer", verlAnswer, "ground_truth", "golden_answers",
}

// The first of the vagueKeyColumns counts in a row with none of those, as they often mean something else.
var vagueKeyColumns = []string{"label", "gold", "target", "correct", "correct_answer", "answers", solution}

// A way is how a gold names options.
type way int

const (
	byLetter way = iota
	byNumber
	byText
	ways
)

var wayNames = [ways]string{"letter", "number", "text"}

// A key is one column's gold for one row.
type key struct {
	column string
	text   string
	// isNumber says that it is stored as one, and so counts from 0 unless the column shows otherwise.
	isNumber bool
	// readings has the letters that it names, such as "A, C", for each way in which it names any.
	readings [ways]string
	repeated bool // it is the text of several options
}

func readKey(f field, i int, options *optionList) (k key, found bool) {
	value := f.value(i)
	if x, isFloat := value.(float64); isFloat && math.IsNaN(x) {
		return k, false
	}
	k = key{column: f.name, text: optionText(value)}
	number, err := strconv.ParseFloat(k.text, 64)
	if err == nil && !slices.Contains(options.texts, k.text) { // pandas writes 1.0 in a column with gaps
		k.text = template.AsText(number)
	}
	items, isList := scalarTexts(decoded(value))
	if !isList || slices.Contains(options.texts, k.text) {
		items = []string{k.text}
	}
	if k.text == "" || len(items) == 0 {
		return k, false
	}
	_, isText := value.(string)
	k.isNumber = !isText && wholeNumber.MatchString(items[0])
	for w, place := range [ways]func(string) int{options.placeOfLetter, options.placeOfNumber, options.placeOfText} {
		k.readings[w] = lettersOf(items, place)
	}
	if k.readings[byLetter] == "" && k.readings[byText] == "" && severalLetters.MatchString(k.text) {
		k.readings[byLetter] = lettersOf(capital.FindAllString(k.text, -1), options.placeOfLetter)
	}
	if options.labels != nil && k.readings[byLetter] != "" { // ARC's labels may be 1 to 4
		k.readings = [ways]string{byLetter: k.readings[byLetter]}
	}
	first := slices.Index(options.texts, k.text)
	k.repeated = first >= 0 && slices.Contains(options.texts[first+1:], k.text)
	return k, true
}

var (
	capital        = regexp.MustCompile(`[A-Z]`)
	severalLetters = regexp.MustCompile(`^[A-Z](?:(?:[,; ]*|,? and )[A-Z])+$`)
	wrappedLabel   = regexp.MustCompile(`^(?:\\boxed\{|<answer>|\(|(?i:option ))?\s*(\w)\s*(?:\}|</answer>|[).])?$`)
)

// lettersOf returns "" unless every item has a place.
func lettersOf(items []string, placeOf func(string) int) string {
	var letters []string
	for _, item := range items {
		place := placeOf(item)
		if place < 0 {
			return ""
		}
		letters = append(letters, letter(place))
	}
	slices.Sort(letters)
	return strings.Join(slices.Compact(letters), ", ")
}

// placeOfLetter reads "B", "(b)" and "B. tin", or the data's own label.
func (l *optionList) placeOfLetter(gold string) int {
	label, text := "", ""
	if match := wrappedLabel.FindStringSubmatch(gold); match != nil {
		label = match[1]
	} else if match := letteredText.FindStringSubmatch(gold); match != nil {
		label, text = match[1], match[2]
	}
	for place := range l.texts {
		own := letter(place)
		if l.labels != nil {
			own = l.labels[place]
		}
		if strings.EqualFold(label, own) && (text == "" || text == l.texts[place]) {
			return place
		}
	}
	return -1
}

func (l *optionList) placeOfNumber(gold string) int {
	place, err := strconv.Atoi(gold)
	if err != nil || place >= len(l.texts) {
		return -1
	}
	return place
}

func (l *optionList) placeOfText(gold string) int {
	if place := slices.Index(l.texts, gold); place >= 0 {
		return place
	}
	return slices.IndexFunc(l.texts, func(text string) bool { return strings.EqualFold(text, gold) })
}

// A habit is what the rows of one column have shown of its way. A gold of 2 among the options 0, 2
// and 4 could be a number or a text, and the rows on which only one way works say which.
type habit struct {
	shown    [ways]bool
	numbered string // the first row whose gold was taken for a number
}

func (h *habit) learn(k key) {
	working := slices.DeleteFunc(slices.Clone(k.readings[:]), func(letters string) bool { return letters == "" })
	if len(working) == 1 {
		h.shown[slices.Index(k.readings[:], working[0])] = true
	}
}

const countingAdvice = "if the answers count from 0 or from 1, give --verifier choice:gold=from-0 or choice:gold=from-1"

// choose returns the letters that a gold names, or "" if it names no option.
func (h *habit) choose(k key, r row, options *optionList) (string, error) {
	var all, habitual []way
	for w := range ways {
		if k.readings[w] != "" {
			all = append(all, w)
		}
		if k.readings[w] != "" && h.shown[w] {
			habitual = append(habitual, w)
		}
	}
	differs := func(w way) bool { return k.readings[w] != k.readings[all[0]] }
	var chosen way
	switch {
	case all == nil && wholeNumber.MatchString(k.text) && k.text != "-1": // test splits have -1
		return "", fmt.Errorf("%q is %s, but the %d options count from 0; %s; %s",
			k.column, k.text, len(options.texts), countingAdvice, notChoiceAdvice)
	case all == nil:
		return "", nil
	case len(habitual) == 1:
		chosen = habitual[0]
	case !slices.ContainsFunc(all, differs):
		return k.readings[all[0]], nil
	case habitual == nil && k.isNumber:
		chosen = byNumber
	default:
		return "", fmt.Errorf("%q is %q, which names option %s as a %s and option %s as a text; "+
			"write the options as an object of letter to text and the answers as letters or, %s",
			k.column, k.text, k.readings[all[0]], wayNames[all[0]], k.readings[byText], countingAdvice)
	}
	if chosen == byNumber && h.numbered == "" {
		h.numbered = r.data.Where(r.at)
	}
	if chosen == byText && h.numbered != "" && wholeNumber.MatchString(k.text) {
		return "", fmt.Errorf("%q is %s, which is an option's text, but in %s it is an option's number; "+
			"write the answers as letters or, %s", k.column, k.text, h.numbered, countingAdvice)
	}
	if chosen == byText && k.repeated {
		return "", nil
	}
	return k.readings[chosen], nil
}

// chooseOptions gives each row that has options the letters of the right ones as its gold.
func (a *Adapter) chooseOptions(b *format.Batch, problems []problem) error {
	fields, vague := a.findAll(b, keyColumns), a.findAll(b, vagueKeyColumns)
	if slices.Contains(a.options.Named, format.Answer.Name()) {
		vague = nil
	}
	keys := make([][]key, len(problems))
	for i, p := range problems {
		if p.options == nil || p.options.right != "" || p.countsOptions() {
			continue
		}
		keys[i] = readKeys(fields, i, p.options)
		// A row that names its verifier may have been here before, and then its answer has the last word.
		if keys[i] == nil || (row{b, i}).has(format.Verifier.Name()) {
			keys[i] = append(keys[i], readKeys(vague, i, p.options)...)
			keys[i] = keys[i][:min(1, len(keys[i]))]
		}
		for _, k := range keys[i] {
			a.habitOf(k).learn(k)
		}
	}
	for i := range problems {
		p := &problems[i]
		switch {
		case p.options == nil:
		case p.countsOptions():
			p.gold = gold{text: firstText(slices.Concat(fields, vague), i)}
		case p.options.right != "":
			a.note(fmt.Sprintf("answers from %q, shuffled among the other options", p.options.columns[0]))
			p.gold = gold{text: p.options.right, verifier: choiceVerifier}
		default:
			letters, err := a.agreedLetters(keys[i], row{b, i}, p.options)
			if err != nil {
				return fmt.Errorf("%s: %w", b.Where(i), err)
			}
			p.gold = gold{text: letters, verifier: choiceVerifier}
		}
	}
	return nil
}

func readKeys(fields []field, i int, options *optionList) (keys []key) {
	for _, f := range fields {
		if k, found := readKey(f, i, options); found {
			keys = append(keys, k)
		}
	}
	return keys
}

func firstText(fields []field, i int) string {
	_, value := firstValue(fields, i)
	return strings.TrimSpace(template.AsText(value))
}

// A habitKey keeps a column's numbers apart from its texts, which may come from another file.
type habitKey struct {
	column   string
	isNumber bool
}

func (a *Adapter) habitOf(k key) *habit {
	at := habitKey{k.column, k.isNumber}
	if a.habits[at] == nil {
		a.habits[at] = &habit{}
	}
	return a.habits[at]
}

// agreedLetters returns "" if the keys name no option, or different ones. Such rows are counted.
func (a *Adapter) agreedLetters(keys []key, r row, options *optionList) (string, error) {
	var named []string
	var doubt error // a key that cannot be read alone does no harm beside one that can
	for _, k := range keys {
		letters, err := a.habitOf(k).choose(k, r, options)
		if err != nil {
			doubt = err
		}
		if letters != "" && named == nil {
			a.note(fmt.Sprintf("answers from %q, as the letter of an option", k.column))
		}
		if letters != "" {
			named = append(named, letters)
		}
	}
	switch {
	case named == nil && doubt != nil:
		return "", doubt
	case len(slices.Compact(named)) == 1:
		return named[0], nil
	case keys != nil:
		a.census.noOption.add(r.data, r.at)
	}
	return "", nil
}
