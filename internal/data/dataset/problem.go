package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// A problem is what a row's columns say about its task, apart from the question itself.
type problem struct {
	layout        layout
	namedVerifier string      // the verifier that --verifier or the row names; if empty, the converter chooses
	options       *optionList // nil unless this is a multiple-choice question
	gold          gold
}

// readProblems returns the problem of each row, and reports whether the data has answers.
func (c *Converter) readProblems(data *format.Batch) (problems []problem, hasAnswers bool, err error) {
	problems = make([]problem, data.Len())
	optionReader := newOptionReader(data)
	hasOptions := false
	for i := range problems {
		p := &problems[i]
		r := row{data, i}
		p.layout = detectLayout(r)
		if r.namesVerifier() {
			p.namedVerifier = r.text(format.Verifier.Name())
			p.layout.request = nil // the row's question is already a complete request
		}
		p.namedVerifier = cmp.Or(c.config.Verifier, p.namedVerifier)
		if !p.allows(choiceVerifier) {
			continue
		}
		p.options, err = optionReader.read(r)
		if err != nil {
			return nil, false, fmt.Errorf("%s: %w", r.where(), err)
		}
		hasOptions = hasOptions || p.options != nil
	}
	hasAnswers = c.readGolds(data, problems)
	if hasOptions {
		return problems, true, c.readAnswerKeys(data, problems)
	}
	return problems, hasAnswers, nil
}

func (p problem) needsGold() bool { return !p.layout.hasTests }

// allows reports whether the gold may be rewritten into the form that a verifier reads. "" stands for math.
// If the user or the layout calls for another verifier, that verifier gets the gold unchanged.
func (p problem) allows(verifier string) bool {
	name, _, _ := strings.Cut(cmp.Or(verifier, mathVerifier), ":")
	if p.namedVerifier != "" {
		return strings.Contains(p.namedVerifier, name)
	}
	return p.layout.verifier == "" || p.layout.verifier == mathVerifier || p.layout.verifier == name
}

// verifierReadsNumbers reports whether the choice verifier was told how to read an option's number.
func (p problem) verifierReadsNumbers() bool { return strings.Contains(p.namedVerifier, "gold=from-") }

// A verifierChoice is a verifier that the converter chose, with the reason to give the user.
type verifierChoice struct {
	name   string // empty if the converter makes no choice
	reason string
}

// goldKinds describes the golds that call for each verifier.
var goldKinds = map[string]string{
	choiceVerifier:    "questions with options",
	aliasVerifier:     "lists of accepted answers",
	countdownVerifier: "golds with a target and numbers",
	sequenceVerifier:  "lists of numbers whose order may matter",
	codeVerifier:      "golds that are test cases",
	noVerifier:        "golds that are replies for a judge to compare with",
}

func (p problem) chooseVerifier() verifierChoice {
	switch {
	case p.namedVerifier != "":
		return verifierChoice{}
	case p.gold.verifier != "" && p.allows(p.gold.verifier):
		return verifierChoice{name: p.gold.verifier, reason: goldKinds[p.gold.verifier]}
	}
	return verifierChoice{name: p.layout.verifier, reason: "the layout of " + p.layout.name}
}

// withVerifiers sets the column verifier, but leaves the rows unchanged if it chooses a verifier for none of them.
func (c *Converter) withVerifiers(rows *format.Batch, problems []problem) (*format.Batch, error) {
	if c.config.Verifier != "" {
		return format.Verifier.Fill(rows, c.config.Verifier), nil
	}
	scan := format.NewScanner(rows)
	verifiers := format.Verifier.Lookup(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	var chosen []verifierChoice
	for i, p := range problems {
		choice := p.chooseVerifier()
		if choice.name == "" {
			if !verifiers.Has(i) && rows.Has(format.Answer.Name()) {
				c.note("the verifier is math, unless verify is given another")
			}
			continue
		}
		verifiers.Put(i, choice.name)
		if !slices.Contains(chosen, choice) {
			chosen = append(chosen, choice)
			c.notef("the verifier is %s, for %s", choice.name, choice.reason)
		}
	}
	if chosen == nil {
		return rows, nil
	}
	return format.Verifier.Store(rows, verifiers), nil
}

// withCountdownNumbers copies the numbers that a gold holds to the column where the countdown verifier reads them.
func withCountdownNumbers(rows *format.Batch, problems []problem) *format.Batch {
	const column = "nums"
	if !slices.ContainsFunc(problems, func(p problem) bool { return p.gold.numbers != nil }) {
		return rows
	}
	lists := make([]any, len(problems))
	for i, p := range problems {
		lists[i] = rows.Value(column, i)
		if p.gold.numbers != nil {
			lists[i] = p.gold.numbers
		}
	}
	return rows.With(column, lists)
}

// decodeRewardModel turns verl's column reward_model back into objects, as a CSV file stores it as text.
func decodeRewardModel(data *format.Batch) *format.Batch {
	const column = "reward_model"
	if !data.Has(column) {
		return data
	}
	values := make([]any, data.Len())
	decodedAny := false
	for i := range values {
		stored := data.Value(column, i)
		values[i] = decodeLiteral(stored)
		if isScalar(stored) && !isScalar(values[i]) {
			decodedAny = true
		}
	}
	if !decodedAny {
		return data
	}
	return data.With(column, values)
}
