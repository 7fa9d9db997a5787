package format

import (
	"encoding/csv"
	"io"
	"regexp"
	"strings"
)

// A csvEncoder writes a header with the columns of the first rows, and then the rows.
type csvEncoder struct {
	out      *csv.Writer
	names    []string        // the header's column names, apart from extra
	inHeader map[string]bool // the same names
	hasExtra bool
}

// newCSVEncoder writes a header with the columns of the batch first. If hasAllRows is false, a later batch may bring
// new columns, so the header also gets the column extra to hold them.
func newCSVEncoder(w io.Writer, first *Batch, hasAllRows bool) (encoder, error) {
	e := &csvEncoder{
		out:      csv.NewWriter(w),
		names:    first.Without(extraName).Names(),
		inHeader: map[string]bool{},
		hasExtra: !hasAllRows || first.Has(extraName),
	}
	for _, name := range e.names {
		e.inHeader[name] = true
	}
	header := mapSlice(e.names, escapeFormula)
	if e.hasExtra {
		header = append(header, extraName)
	}
	return e, e.out.Write(header)
}

func (e *csvEncoder) write(b *Batch) error {
	leftOver := make(misfits, b.Len())
	leftOver.addOtherColumns(b, e.inHeader)
	columns := mapSlice(e.names, b.column)
	for i := range b.Len() {
		cells := make([]string, len(columns), len(columns)+1)
		for at, c := range columns {
			if c != nil {
				cells[at] = csvText(c.withoutNullFields(i))
			}
		}
		if e.hasExtra {
			cells = append(cells, csvText(leftOver.extraValue(i)))
		}
		if err := e.out.Write(cells); err != nil {
			return err
		}
	}
	e.out.Flush()
	return e.out.Error()
}

func (*csvEncoder) finish() error { return nil }

func (*csvEncoder) cutMarker() string { return `"` }

// csvText returns a value as the text of a cell. Anything but text is written as JSON.
func csvText(v any) string {
	if v == nil {
		return ""
	}
	if text, ok := toString(v); ok {
		return escapeFormula(strings.ToValidUTF8(text, "\ufffd"))
	}
	return string(AppendJSON(nil, v))
}

var signedNumber = regexp.MustCompile(`^[-+][0-9.]+([eE][-+]?[0-9]+)?$`)

// isFormula reports whether a spreadsheet would run text as a formula, ignoring any leading apostrophes. Ignoring them
// makes escaping reversible. A value such as '=x, which already starts with an apostrophe, is escaped too, so
// unescapeFormula can always remove exactly one apostrophe from a formula.
func isFormula(text string) bool {
	text = strings.TrimLeft(text, "'")
	if text != "" && (text[0] == '\t' || text[0] == '\r') {
		return true
	}
	text = strings.TrimLeft(text, " \n\t\r")
	return text != "" && strings.IndexByte("=+-@", text[0]) >= 0 && !signedNumber.MatchString(text)
}

// escapeFormula adds the apostrophe that makes a spreadsheet show a cell as text.
func escapeFormula(text string) string {
	if isFormula(text) {
		return "'" + text
	}
	return text
}

// unescapeFormula undoes escapeFormula.
func unescapeFormula(text string) string {
	if isFormula(text) {
		return strings.TrimPrefix(text, "'")
	}
	return text
}
