// Package sheet detects the damage that a spreadsheet does to a table of questions and answers:
// reformatted numbers, and a row of totals at the end.
package sheet

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// DecimalComma matches a number whose commas or points cannot be read the English way.
var DecimalComma = regexp.MustCompile(`^-?(?:` + strings.Join([]string{
	`\d+,(?:\d\d?|\d{4,})`,        // 1,5 and 3,1416, but not 1,500
	`0,\d+`,                       // 0,125
	`\d{1,3}(?:\.\d{3})+[,.]\d+`,  // 1.234,5 and 1.234.567
	`\d{1,3}(?:\p{Zs}\d{3})+,\d+`, // 1 234,5
}, "|") + `)$`)

var (
	// Shortened matches a long whole number after a spreadsheet has rounded it, such as 1.23457E+20.
	Shortened = regexp.MustCompile(`^-?\d[.,]\d+E\+\d\d$`)
	// Negative matches a negative number as accountants write it: (7) or 7-.
	Negative = regexp.MustCompile(`^(?:\(\d+(?:\.\d+)?\)|\d+(?:\.\d+)?-)$`)
	// Totals matches the label of a row of totals.
	Totals = regexp.MustCompile(`(?i)^\s*(?:grand |sub)?(?:totals?|sum)\s*:?\s*$`)
)

const convertAdvice = "If such answers are meant as they are written, " +
	"use the JSON Lines that rlpipe cat FILE -o data.jsonl makes"

// CheckAnswer returns an error if the answer of row i is a CSV cell that a spreadsheet may have reformatted.
// Other formats record whether a value is a number or text, so their answers are taken as they are written.
func CheckAnswer(rows *format.Batch, i int, answer string) error {
	checkedByPrompts := rows.Has(format.PromptID.Name())
	if !rows.FromCSV(i) || checkedByPrompts {
		return nil
	}
	problem := ambiguity(answer)
	if problem == "" || !isWholeCell(rows, i, answer) {
		return nil
	}
	return fmt.Errorf("%s: the answer %q %s. %s", rows.Where(i), answer, problem, convertAdvice)
}

// ambiguity says how else an answer could be read, and what to do. It is empty if there is only one reading.
func ambiguity(answer string) string {
	switch {
	case DecimalComma.MatchString(answer):
		return "may be a list or have a decimal comma; for the latter write a point, or give prompts --decimal-comma"
	case Negative.MatchString(answer):
		return "may be a negative number; if it is one, put the minus first"
	case Shortened.MatchString(answer):
		return "may have lost digits in a spreadsheet; if so, save such cells as text"
	}
	return ""
}

// isWholeCell reports whether the answer fills a cell of row i. A spreadsheet does not touch an answer that
// stands inside \boxed{} or a longer text.
func isWholeCell(rows *format.Batch, i int, answer string) bool {
	for _, name := range rows.Names() {
		cell, _ := rows.Value(name, i).(string)
		if strings.TrimSpace(cell) == answer {
			return true
		}
	}
	return false
}

// CheckAnswers calls [CheckAnswer] on every value of the column answer.
func CheckAnswers(rows *format.Batch) error {
	for i := range rows.Len() {
		answer, _ := rows.Value(format.Answer.Name(), i).(string)
		if err := CheckAnswer(rows, i, strings.TrimSpace(answer)); err != nil {
			return err
		}
	}
	return nil
}

// CheckTotals returns an error if a table of rollouts has a row of totals, which would be counted as a rollout.
func CheckTotals(rows *format.Batch) error {
	if rows.Has(format.PromptID.Name()) || !rows.Has(format.Completion.Name()) {
		return nil
	}
	firstColumn := rows.Names()[0]
	for i := range rows.Len() {
		label, _ := rows.Value(firstColumn, i).(string)
		completion := rows.Value(format.Completion.Name(), i)
		if (completion == nil || completion == "") && Totals.MatchString(label) {
			return fmt.Errorf("%s: %q has no completion, and looks like a row of totals; remove it", rows.Where(i), label)
		}
	}
	return nil
}
