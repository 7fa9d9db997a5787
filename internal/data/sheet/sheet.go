// Package sheet recognises what a spreadsheet does to a table of questions and answers.
package sheet

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

var (
	// DecimalComma matches numbers that cannot have commas or points between thousands, as in English.
	DecimalComma = regexp.MustCompile(`^-?(?:\d+,(?:\d\d?|\d{4,})|0,\d+|\d{1,3}(?:\.\d{3})+[,.]\d+|\d{1,3}(?:\p{Zs}\d{3})+,\d+)$`)
	// Shortened matches a long whole number as a spreadsheet shows it, and saves it.
	Shortened = regexp.MustCompile(`^-?\d[.,]\d+E\+\d\d$`)
	// Negative matches a negative number as accountants write it.
	Negative = regexp.MustCompile(`^(?:\(\d+(?:\.\d+)?\)|\d+(?:\.\d+)?-)$`)
	// Totals matches the label of a row of totals.
	Totals = regexp.MustCompile(`(?i)^\s*(?:grand |sub)?(?:totals?|sum)\s*:?\s*$`)
)

const asWritten = "If such answers are meant as they are written, use the JSON Lines that rlpipe cat FILE -o data.jsonl makes"

// CheckAnswer refuses the answer of row i if it is a cell of CSV that has two readings, one of them a
// spreadsheet's. Other formats tell numbers from text, so there it means what it says.
func CheckAnswer(rows *format.Batch, i int, answer string) error {
	if !rows.FromCSV(i) || rows.Has(format.PromptID.Name()) { // prompts has settled the rows that it wrote
		return nil
	}
	var doubt string
	switch {
	case DecimalComma.MatchString(answer):
		doubt = "may be a list or have a decimal comma; for the latter write a point, or give prompts --decimal-comma"
	case Negative.MatchString(answer):
		doubt = "may be a negative number; if it is one, put the minus first"
	case Shortened.MatchString(answer):
		doubt = "may have lost digits in a spreadsheet; if so, save such cells as text"
	default:
		return nil
	}
	// What was taken from \boxed{} or a longer text is as its author wrote it.
	for _, name := range rows.Names() {
		if cell, _ := rows.Value(name, i).(string); strings.TrimSpace(cell) == answer {
			return fmt.Errorf("%s: the answer %q %s. %s", rows.Where(i), answer, doubt, asWritten)
		}
	}
	return nil
}

// CheckAnswers is CheckAnswer for the column of answers.
func CheckAnswers(rows *format.Batch) error {
	for i := range rows.Len() {
		answer, _ := rows.Value(format.Answer.Name(), i).(string)
		if err := CheckAnswer(rows, i, strings.TrimSpace(answer)); err != nil {
			return err
		}
	}
	return nil
}

// CheckTotals refuses a row of totals among rollouts, where it would count as one.
func CheckTotals(rows *format.Batch) error {
	if rows.Has(format.PromptID.Name()) || !rows.Has(format.Completion.Name()) {
		return nil
	}
	first := rows.Names()[0]
	for i := range rows.Len() {
		label, _ := rows.Value(first, i).(string)
		completion := rows.Value(format.Completion.Name(), i)
		if (completion == nil || completion == "") && Totals.MatchString(label) {
			return fmt.Errorf("%s: %q has no completion, and looks like a row of totals; remove it", rows.Where(i), label)
		}
	}
	return nil
}
