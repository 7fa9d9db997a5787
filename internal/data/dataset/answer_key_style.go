package dataset

// This file decides what an answer key means when it can be read in several ways. A key of 2 among the options
// 0, 2 and 4 could be a number or a text. The notation is taken from the other rows of the same column whose keys
// can be read in only one way.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// A keyColumn identifies the keys that share a [keyStyle]. Keys that are stored as numbers get a different style
// from keys that are stored as text, because they may come from different files.
type keyColumn struct {
	name           string
	storedAsNumber bool
}

// A keyStyle is what the rows so far have shown about a column's notation.
type keyStyle struct {
	uses          [notationCount]bool // the notations that unambiguous keys have used
	firstNumbered string              // the first row whose key was read as an option's number
}

func (c *Converter) styleOf(key answerKey) *keyStyle {
	column := keyColumn{name: key.column, storedAsNumber: key.storedAsNumber}
	if c.keyStyles[column] == nil {
		c.keyStyles[column] = &keyStyle{}
	}
	return c.keyStyles[column]
}

// learn records the notation of a key that can be read in only one way.
func (s *keyStyle) learn(key answerKey) {
	valid := key.validNotations()
	if len(valid) == 1 {
		s.uses[valid[0]] = true
	}
}

const (
	countingAdvice = "if the answers count from 0 or from 1, give --verifier choice:gold=from-0 or choice:gold=from-1"
	// withheldKey is what test splits have in place of the number of the correct option.
	withheldKey = "-1"
)

// resolve returns the letters that a key names, or "" if it names no single option.
func (s *keyStyle) resolve(key answerKey, r row, options *optionList) (string, error) {
	valid := key.validNotations()
	if valid == nil {
		if wholeNumber.MatchString(key.text) && key.text != withheldKey {
			return "", fmt.Errorf("%q is %s, but the %d options count from 0; %s; %s",
				key.column, key.text, len(options.texts), countingAdvice, notChoiceAdvice)
		}
		return "", nil
	}
	firstReading := key.letters[valid[0]]
	readingsAgree := !slices.ContainsFunc(valid, func(n notation) bool { return key.letters[n] != firstReading })
	inUse := slices.DeleteFunc(slices.Clone(valid), func(n notation) bool { return !s.uses[n] })
	switch {
	case len(inUse) == 1:
		return s.readAs(inUse[0], key, r)
	case readingsAgree:
		return firstReading, nil
	case len(inUse) == 0 && key.storedAsNumber:
		return s.readAs(byNumber, key, r)
	}
	return "", fmt.Errorf("%q is %q, which names option %s as a %s and option %s as a text; "+
		"write the options as an object of letter to text and the answers as letters or, %s",
		key.column, key.text, firstReading, notationNames[valid[0]], key.letters[byText], countingAdvice)
}

// readAs returns the letters that a key names in one notation.
// It fails if the column has a number that stands for an option's position and another that is an option's text.
func (s *keyStyle) readAs(chosen notation, key answerKey, r row) (string, error) {
	switch {
	case chosen == byNumber && s.firstNumbered == "":
		s.firstNumbered = r.where()
	case chosen == byText && s.firstNumbered != "" && wholeNumber.MatchString(key.text):
		return "", fmt.Errorf("%q is %s, which is an option's text, but in %s it is an option's number; "+
			"write the answers as letters or, %s", key.column, key.text, s.firstNumbered, countingAdvice)
	case chosen == byText && key.matchesSeveralTexts:
		return "", nil
	}
	return key.letters[chosen], nil
}

// readAnswerKeys sets the gold of each multiple-choice problem to the letters of its correct options.
func (c *Converter) readAnswerKeys(data *format.Batch, problems []problem) error {
	fields := c.candidateFields(data, keyColumns)
	var fallbacks []field
	if !c.isUserColumn(format.Answer.Name()) {
		fallbacks = c.candidateFields(data, fallbackKeyColumns)
	}

	// The first pass learns each column's notation from the whole batch. The second pass resolves the keys.
	keys := make([][]answerKey, len(problems))
	for i, p := range problems {
		if p.options == nil || p.options.correctLetter != "" || p.verifierReadsNumbers() {
			continue
		}
		keys[i] = keysThatCount(row{data, i}, fields, fallbacks, p.options)
		for _, key := range keys[i] {
			c.styleOf(key).learn(key)
		}
	}

	for i := range problems {
		p := &problems[i]
		switch {
		case p.options == nil:
		case p.verifierReadsNumbers():
			_, value := firstValue(slices.Concat(fields, fallbacks), i)
			p.gold = gold{text: strings.TrimSpace(template.AsText(value))}
		case p.options.correctLetter != "":
			c.notef("answers from %q, shuffled among the other options", p.options.columns[0])
			p.gold = gold{text: p.options.correctLetter, verifier: choiceVerifier}
		default:
			letters, err := c.agreedLetters(keys[i], row{data, i}, p.options)
			if err != nil {
				return fmt.Errorf("%s: %w", data.Where(i), err)
			}
			p.gold = gold{text: letters, verifier: choiceVerifier}
		}
	}
	return nil
}

// keysThatCount returns the keys of a row that must agree. A row that names its verifier may be earlier output of
// the stage prompts. Its column answer then already holds the final letter, so only its first key counts.
func keysThatCount(r row, fields, fallbacks []field, options *optionList) []answerKey {
	keys := parseKeys(fields, r.index, options)
	if keys == nil {
		keys = parseKeys(fallbacks, r.index, options)
	} else if !r.namesVerifier() {
		return keys
	}
	return keys[:min(1, len(keys))]
}

// agreedLetters returns the letters that a row's keys name. If they name no option, or different ones, it counts the
// row for the quality report and returns "". An unreadable key is an error only if no other key of the row names an
// option.
func (c *Converter) agreedLetters(keys []answerKey, r row, options *optionList) (string, error) {
	var named []string
	var unreadable error
	for _, key := range keys {
		letters, err := c.styleOf(key).resolve(key, r, options)
		if err != nil {
			unreadable = err
		}
		if letters == "" {
			continue
		}
		if named == nil {
			c.notef("answers from %q, as the letter of an option", key.column)
		}
		named = append(named, letters)
	}
	switch {
	case named == nil && unreadable != nil:
		return "", unreadable
	case len(slices.Compact(named)) == 1:
		return named[0], nil
	case keys != nil:
		c.quality.noSingleOption.add(r.data, r.index)
	}
	return "", nil
}
