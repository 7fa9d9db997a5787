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
		answer := c.reviewNumber(row{data, i}, p.gold.text)
		if err := sheet.CheckAnswer(data, i, answer); err != nil {
			return answers, err
		}
		if answer != "" {
			answers.Put(i, answer)
		}
		// The original letter of an option is kept even where it is unchanged, because a later row may lose its
		// answer, and the rows before it may have been written by then.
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

// reviewNumber returns the answer with a decimal point if the user says that it has a decimal comma.
// It also counts the answers that a spreadsheet may have changed.
func (c *Converter) reviewNumber(r row, answer string) string {
	if !strings.ContainsAny(answer, ",.(-") { // spares most answers the patterns below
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
