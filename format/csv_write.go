package format

import (
	"encoding/csv"
	"io"
	"regexp"
	"strings"
)

type csvEncoder struct {
	out     *csv.Writer
	names   []string
	written map[string]bool
	extra   bool
}

func newCSVEncoder(w io.Writer, first *Batch, all bool) (encoder, error) {
	e := &csvEncoder{
		out:     csv.NewWriter(w),
		names:   first.Without(extraName).Names(),
		written: map[string]bool{},
		extra:   !all || first.Has(extraName),
	}
	for _, name := range e.names {
		e.written[name] = true
	}
	header := mapSlice(e.names, defuseFormula)
	if e.extra {
		header = append(header, extraName)
	}
	return e, e.out.Write(header)
}

func (e *csvEncoder) write(b *Batch) error {
	left := make(misfits, b.Len())
	left.addOthers(b, e.written)
	columns := mapSlice(e.names, b.column)
	for i := range b.Len() {
		cells := make([]string, len(columns), len(columns)+1)
		for at, c := range columns {
			if c != nil {
				cells[at] = csvText(c.shown(i))
			}
		}
		if e.extra {
			cells = append(cells, csvText(left.text(i)))
		}
		if err := e.out.Write(cells); err != nil {
			return err
		}
	}
	e.out.Flush()
	return e.out.Error()
}

func (*csvEncoder) finish() error { return nil }

func (*csvEncoder) cut() string { return `"` }

func csvText(v any) string {
	if v == nil {
		return ""
	}
	if text, ok := toString(v); ok {
		return defuseFormula(strings.ToValidUTF8(text, "\ufffd"))
	}
	return string(AppendJSON(nil, v))
}

var signedNumber = regexp.MustCompile(`^[-+][0-9.]+([eE][-+]?[0-9]+)?$`)

// isFormula reports whether a spreadsheet would run text, but for any
// apostrophes in front. Counting those too makes the defusing reversible.
func isFormula(text string) bool {
	text = strings.TrimLeft(text, "'")
	if text != "" && (text[0] == '\t' || text[0] == '\r') {
		return true
	}
	text = strings.TrimLeft(text, " \n\t\r")
	return text != "" && strings.IndexByte("=+-@", text[0]) >= 0 && !signedNumber.MatchString(text)
}

// defuseFormula adds the apostrophe that makes a spreadsheet show a cell as text.
func defuseFormula(text string) string {
	if isFormula(text) {
		return "'" + text
	}
	return text
}

func restoreFormula(text string) string {
	if isFormula(text) {
		return strings.TrimPrefix(text, "'")
	}
	return text
}
