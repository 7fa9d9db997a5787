package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// A problem is what a row's columns say of its task.
type problem struct {
	layout  layout
	named   string      // the verifier that the user or the row itself names
	options *optionList // nil for an open question
	gold    gold
}

// problems reads each row's. It also reports whether the data has answers.
func (a *Adapter) problems(b *format.Batch) (problems []problem, hasAnswers bool, err error) {
	problems = make([]problem, b.Len())
	options := newOptionReader(b)
	hasOptions := false
	for i := range problems {
		p, r := &problems[i], row{b, i}
		p.layout = layoutOf(r)
		if r.has(format.Verifier.Name()) { // such a row is left as it was written
			p.named = r.text(format.Verifier.Name())
			p.layout.word = nil
		}
		p.named = cmp.Or(a.options.Verifier, p.named)
		if !p.suits(gold{verifier: choiceVerifier}) {
			continue
		}
		if p.options, err = options.read(r); err != nil {
			return nil, false, fmt.Errorf("%s: %w", b.Where(i), err)
		}
		hasOptions = hasOptions || p.options != nil
	}
	hasAnswers = a.readGolds(b, problems)
	if hasOptions {
		return problems, true, a.chooseOptions(b, problems)
	}
	return problems, hasAnswers, nil
}

// suits reports whether a gold may take this form. A verifier that was named, or that the layout
// calls for, gets golds as the data has them, unless it is the one that the form is meant for.
func (p *problem) suits(g gold) bool {
	wanted, _, _ := strings.Cut(cmp.Or(g.verifier, mathVerifier), ":")
	if p.named != "" {
		return strings.Contains(p.named, wanted)
	}
	return slices.Contains([]string{"", mathVerifier, wanted}, p.layout.verifier)
}

// countsOptions reports whether the verifier was told how to read an option's number.
func (p *problem) countsOptions() bool { return strings.Contains(p.named, "gold=from-") }

// verifier returns the one that the row's columns call for, if any, and what calls for it.
func (p *problem) verifier() (name, cause string) {
	switch {
	case p.named != "":
		return "", ""
	case p.gold.verifier != "" && p.suits(p.gold):
		return p.gold.verifier, goldKinds[p.gold.verifier]
	}
	return p.layout.verifier, "the layout of " + p.layout.name
}

var goldKinds = map[string]string{
	choiceVerifier:    "questions with options",
	aliasVerifier:     "lists of accepted answers",
	countdownVerifier: "golds with a target and numbers",
	sequenceVerifier:  "lists of numbers whose order may matter",
	codeVerifier:      "golds that are test cases",
	noVerifier:        "golds that are replies for a judge to compare with",
}

// answers returns the column of that name, and the rows that have none.
func (a *Adapter) answers(b *format.Batch, problems []problem) (answers []string, missing []bool) {
	answers, missing = make([]string, len(problems)), make([]bool, len(problems))
	for i, p := range problems {
		answers[i] = p.gold.text
		missing[i] = p.gold.text == ""
	}
	a.settleCommas(b, answers)
	own := format.Answer.Name()
	for i, answer := range answers {
		// A column of letters is kept from the first row on, as a later one may lose its answer.
		if v := b.Value(own, i); v != nil && (v != any(answer) || problems[i].options != nil) {
			a.changed[own] = true
		}
	}
	return answers, missing
}

func (a *Adapter) setVerifiers(b *format.Batch, problems []problem) (*format.Batch, error) {
	if a.options.Verifier != "" {
		return format.Verifier.Fill(b, a.options.Verifier), nil
	}
	names, unnamed, err := format.Verifier.Optional(b)
	if err != nil {
		return nil, err
	}
	type choice struct{ name, cause string }
	var chosen []choice
	for i := range problems {
		name, cause := problems[i].verifier()
		if name != "" {
			names[i], unnamed[i] = name, false
		}
		if unnamed[i] && b.Has(format.Answer.Name()) {
			a.note("the verifier is math, unless verify is given another")
		}
		if name != "" && !slices.Contains(chosen, choice{name, cause}) {
			chosen = append(chosen, choice{name, cause})
			a.note(fmt.Sprintf("the verifier is %s, for %s", name, cause))
		}
	}
	if chosen == nil {
		return b, nil
	}
	return format.Verifier.Set(b, names, unnamed), nil
}

// setNumbers gives the countdown verifier the numbers that a gold holds.
func setNumbers(b *format.Batch, problems []problem) *format.Batch {
	const column = "nums"
	if !slices.ContainsFunc(problems, func(p problem) bool { return p.gold.numbers != nil }) {
		return b
	}
	lists := make([]any, len(problems))
	for i, p := range problems {
		lists[i] = b.Value(column, i)
		if p.gold.numbers != nil {
			lists[i] = p.gold.numbers
		}
	}
	return b.With(column, lists)
}

// withRewardModel decodes verl's column of golds, which is text in a CSV file.
func withRewardModel(b *format.Batch) *format.Batch {
	const column = "reward_model"
	if !b.Has(column) {
		return b
	}
	values, anyText := make([]any, b.Len()), false
	for i := range values {
		stored := b.Value(column, i)
		values[i] = decoded(stored)
		anyText = anyText || isScalar(stored) && !isScalar(values[i])
	}
	if !anyText {
		return b
	}
	return b.With(column, values)
}
