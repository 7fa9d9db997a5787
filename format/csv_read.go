package format

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A csvSource reads a header and rows, separated by commas, tabs or semicolons.
type csvSource struct {
	in        *bufio.Reader
	input     *input
	separator byte
	padded    bool // the header has a space after each separator, so those are no part of any cell
	line      int  // the last that was read
	names     []string
	typed     []bool // per column: whether its cells are numbers or booleans
	rows      rowBuilder
	decoder   decoder
	err       error // met after rows that were still to be returned
}

var errUnknownFormat = errors.New("this is not Arrow, Parquet, JSON Lines, a JSON array, CSV or TSV")

func newCSVSource(in *bufio.Reader, name string, note func(string)) (Source, error) {
	s := &csvSource{in: in, input: &input{name, "line"}, decoder: decoder{note: note}}
	head, _ := in.Peek(min(in.Buffered(), 512))
	if line, _, _ := bytes.Cut(head, []byte("\n")); bytes.IndexByte(line, 0) >= 0 {
		return nil, errUnknownFormat
	}
	if err := s.skipTitle(note); err != nil {
		return nil, err
	}
	return s, s.readHeader()
}

// Next waits for one row, and adds those that have arrived with it.
func (s *csvSource) Next() (*Batch, error) {
	for s.err == nil && len(s.rows.origins) < batchRows && (len(s.rows.origins) == 0 || s.arrived()) {
		cells, line, err := s.record()
		if err == nil {
			err = s.add(cells, line)
		}
		if s.err = err; err != nil && !errors.Is(err, io.EOF) {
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

// arrived reports whether a whole row can be read without waiting.
func (s *csvSource) arrived() bool {
	buffered, _ := s.in.Peek(s.in.Buffered())
	quoted := false
	for line := range bytes.Lines(buffered) {
		wasQuoted := quoted
		if quoted = s.endsQuoted(line, quoted); !quoted && line[len(line)-1] == '\n' && (wasQuoted || !blank(line)) {
			return true
		}
	}
	return false
}

func blank(line []byte) bool { return len(bytes.Trim(line, " ,;\t\r\n")) == 0 }

// endsQuoted reports whether a quoted cell is open at the end of line. A quote
// opens one only at the start of a cell.
func (s *csvSource) endsQuoted(line []byte, quoted bool) bool {
	canOpen := !quoted
	for _, c := range line {
		switch {
		case c == '"' && (quoted || canOpen):
			quoted, canOpen = !quoted, true
		case !quoted:
			canOpen = c == s.separator || canOpen && s.padded && c == ' '
		}
	}
	return quoted
}

// record returns the cells of the next row that is not blank, and its line.
func (s *csvSource) record() (cells []string, line int, err error) {
	var text []byte
	for quoted := false; quoted || len(text) == 0; {
		from := len(text)
		if s.line++; from == 0 {
			line = s.line
		}
		if text, err = s.appendLine(text); errors.Is(err, io.EOF) && quoted {
			return nil, line, fmt.Errorf("a quote is never closed, or %w", ErrCut)
		} else if err != nil {
			return nil, line, err
		}
		if from == 0 && blank(text) {
			text = text[:0]
			continue
		}
		if s.separator == 0 {
			s.separator = likelySeparator(text)
			separators := bytes.Count(text, []byte{s.separator})
			s.padded = separators > 0 && bytes.Count(text, []byte{s.separator, ' '}) == separators
		}
		quoted = s.endsQuoted(text[from:], quoted)
	}
	if text, err = s.decoder.decode(text); err != nil {
		return nil, line, err
	}
	cells, err = splitCells(string(text), s.separator, s.padded)
	return cells, line, err
}

func (s *csvSource) appendLine(text []byte) ([]byte, error) {
	for from := len(text); ; {
		part, err := s.in.ReadSlice('\n')
		text = append(text, part...)
		switch {
		case len(text) > maxRowBytes:
			return nil, errRowTooLarge
		case errors.Is(err, io.EOF) && len(text) > from:
			return text, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return text, err
		}
	}
}

// likelySeparator returns the commonest of the three outside quotes.
func likelySeparator(header []byte) byte {
	var counts [256]int
	quoted := false
	for _, c := range header {
		if quoted = quoted != (c == '"'); !quoted {
			counts[c]++
		}
	}
	return slices.MaxFunc([]byte(",\t;"), func(a, b byte) int { return counts[a] - counts[b] })
}

// splitCells splits one row. It stands in for encoding/csv, which drops the
// carriage returns in a cell and cannot be asked whether it would wait.
func splitCells(text string, separator byte, padded bool) ([]string, error) {
	text = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
	var cells []string
	for {
		var cell string
		if strings.HasPrefix(text, `"`) {
			end := 1 + strings.IndexByte(text[1:], '"')
			for end+1 < len(text) && text[end+1] == '"' {
				end += 2 + strings.IndexByte(text[end+2:], '"')
			}
			cell, text = strings.ReplaceAll(text[1:end], `""`, `"`), text[end+1:]
			if text != "" && text[0] != separator {
				return nil, errors.New("a cell goes on after its closing quote; a quote within quotes is written twice")
			}
		} else {
			end := strings.IndexByte(text, separator)
			if end < 0 {
				end = len(text)
			}
			if cell, text = text[:end], text[end:]; strings.Contains(cell, "\r") {
				return nil, errors.New("a line ends in a lone carriage return, and others do not; save the file with LF or CRLF")
			}
		}
		if cells = append(cells, cell); text == "" {
			return cells, nil
		}
		if text = text[1:]; padded {
			text = strings.TrimLeft(text, " ")
		}
	}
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
			len(cells), clip(strings.Join(s.names, ", "), 80), len(s.names), s.separator)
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
