package format

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A csvSource reads a header and rows, separated by commas, tabs or semicolons.
type csvSource struct {
	records csvRecords
	input   *input
	names   []string
	typed   []bool // per column: whether its cells are numbers or booleans
	rows    rowBuilder
	err     error // met after rows that were still to be returned
}

var errUnknownFormat = errors.New("this is not Arrow, Parquet, JSON Lines, a JSON array, CSV or TSV")

func newCSVSource(in *bufio.Reader, name string, note func(string)) (Source, error) {
	s := &csvSource{records: csvRecords{in: in}, input: &input{name: name, unit: "line", csv: true}}
	if err := s.skipTitle(note); err != nil {
		return nil, err
	}
	return s, s.readHeader()
}

// Next waits for one row, and adds those that have arrived with it.
func (s *csvSource) Next() (*Batch, error) {
	for s.err == nil && len(s.rows.origins) < batchRows && s.wantsRow() {
		cells, line, err := s.records.next()
		if err == nil {
			err = s.add(cells, line)
		}
		s.err = err
		if err != nil && !errors.Is(err, io.EOF) {
			s.err = fmt.Errorf("%s: %w", origin{s.input, line}, err)
		}
	}
	if len(s.rows.origins) == 0 {
		return nil, s.err
	}
	b := s.rows.take()
	s.guessTypes(b)
	return b, nil
}

// wantsRow reports whether the batch at hand takes another row. The first batch decides the columns' types,
// so it has the same rows however slowly they come. Only the stages' own rows cannot wait: in a
// live loop, more may not come until these are trained on.
func (s *csvSource) wantsRow() bool {
	if len(s.rows.origins) == 0 {
		return true
	}
	if s.typed == nil && !slices.Contains(s.names, Step.name) && !slices.Contains(s.names, PromptID.name) {
		return s.records.size < readSize
	}
	return s.records.arrived()
}

func (s *csvSource) add(cells []string, line int) error {
	for len(cells) > len(s.names) && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	named := len(s.names)
	for named > 0 && s.names[named-1] == "" {
		named--
	}
	if len(cells) > len(s.names) || len(cells) < named {
		return fmt.Errorf("the row has %d cells, and the header (%s) has %d; a cell that holds %q needs quotes, and a title above the header may have to go",
			len(cells), clip(strings.Join(s.names, ", "), 80), len(s.names), s.records.separator)
	}
	row := make(Object, 0, len(cells))
	for i, text := range cells {
		name := s.names[i]
		switch {
		case name != "":
		case text == "":
			continue
		case i == 0: // the index of a pandas frame
			name = "column_1"
		default:
			return fmt.Errorf("column %d has a value but no name; name it in the header, or remove a title above that", i+1)
		}
		var value any
		if text != "" || name == Completion.name { // a model can answer with nothing
			text = restoreFormula(text)
			value = csvCell{text, text}
		}
		row = append(row, Field{name, value})
	}
	s.rows.add(row, origin{s.input, line})
	return nil
}

// guessTypes gives cells their values. A known column has its fixed type. Any
// other is text unless, in the first rows, every cell spells a number or a
// boolean exactly as it would be written back: 025 and 1.50 stay text.
func (s *csvSource) guessTypes(b *Batch) {
	for at, c := range b.columns {
		if at == len(s.typed) {
			s.typed = append(s.typed, !slices.ContainsFunc(c.cells, func(c cell) bool {
				_, exact := exactValue(c.v)
				return c.v != nil && !exact
			}))
		}
		convert := exactValue
		if fixed, known := fixedTypeOf(c.name); known {
			convert = fixed.convert
		} else if !s.typed[at] {
			continue
		}
		for i, cell := range c.cells {
			if text, ok := cell.v.(csvCell); ok {
				if guess, ok := convert(text); ok {
					c.cells[i].v = csvCell{text.text, guess}
				}
			}
		}
	}
}

func exactValue(v any) (any, bool) {
	text, _ := toString(v)
	switch value := literal(v).(type) {
	case bool:
		return value, true
	case int64, float64:
		return value, string(AppendJSON(nil, value)) == text
	}
	return nil, false
}
