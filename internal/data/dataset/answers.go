package dataset

import (
	"regexp"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/sheet"
)

// buildAnswers returns the column answer. It fails if a spreadsheet may have changed an answer in a CSV file.
func (c *Converter) buildAnswers(data *format.Batch, problems []problem) (format.Cells[string], error) {
	answers := format.NullCells[string](len(problems))
	for i, p := range problems {
		answer := c.normalizeNumber(row{data, i}, p.gold.text)
		if err := sheet.CheckAnswer(data, i, answer); err != nil {
			return answers, err
		}
		if answer != "" {
			answers.Put(i, answer)
		}
		// Marking the column as rewritten keeps its original as data_answer. For multiple choice this happens even
		// if the letter is unchanged: a later row's answer may become null, and by then this row has been written.
		original := data.Value(format.Answer.Name(), i)
		if original != nil && (original != any(answer) || p.options != nil) {
			c.rewritten[format.Answer.Name()] = true
		}
	}
	return answers, nil
}

var (
	// commaNumber matches any number that is written with a decimal comma, such as 12 or 1.234,5.
	commaNumber    = regexp.MustCompile(`^-?(?:\d{1,3}(?:[.\p{Zs}]\d{3})+|\d+)(?:,\d+)?$`)
	toDecimalPoint = strings.NewReplacer(".", "", ",", ".")
)

// normalizeNumber replaces a decimal comma in the answer with a point, if the user gave --decimal-comma.
// It also counts the answers that a spreadsheet may have changed.
func (c *Converter) normalizeNumber(r row, answer string) string {
	if !strings.ContainsAny(answer, ",.(-") { // most answers can skip the slower patterns below
		return answer
	}
	switch {
	case sheet.Negative.MatchString(answer):
		c.quality.accountingNegative.add(r.data, r.index)
	case sheet.Shortened.MatchString(answer):
		c.quality.shortenedNumbers.add(r.data, r.index)
	case c.config.DecimalComma && commaNumber.MatchString(answer):
		withoutSpaces := strings.Join(strings.Fields(answer), "")
		return toDecimalPoint.Replace(withoutSpaces)
	case sheet.DecimalComma.MatchString(answer):
		c.quality.decimalCommas.add(r.data, r.index)
	}
	return answer
}
