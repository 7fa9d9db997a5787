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
	names   []string // the header's column names, some of which may be empty
	isTyped []bool   // for each column of the batches, whether its cells are numbers or booleans
	rows    rowBuilder
	err     error // returned once the rows that were read before it have been returned
}

func newCSVSource(in *bufio.Reader, name string, note func(string)) (Source, error) {
	s := &csvSource{records: csvRecords{in: in}, input: &input{name: name, unit: "line", isCSV: true}}
	if err := s.skipTitle(note); err != nil {
		return nil, err
	}
	return s, s.readHeader()
}

// Next waits for one row, and adds those that have arrived with it.
func (s *csvSource) Next() (*Batch, error) {
	for s.err == nil && s.rows.rowCount() < batchRows && s.wantsRow() {
		cells, line, err := s.records.next()
		if err == nil {
			err = s.add(cells, line)
		}
		s.err = err
		if err != nil && !errors.Is(err, io.EOF) {
			s.err = fmt.Errorf("%s: %w", origin{input: s.input, number: line}, err)
		}
	}
	if s.rows.rowCount() == 0 {
		return nil, s.err
	}
	b := s.rows.take()
	s.guessTypes(b)
	return b, nil
}

// wantsRow reports whether to read another row into the current batch, which may block.
//
// The first batch decides the columns' types, so its rows must not depend on how fast the input arrives. The exception
// is a table that a stage wrote: in a training loop, more rows may not come until these rows are trained on.
func (s *csvSource) wantsRow() bool {
	if s.rows.rowCount() == 0 {
		return true
	}
	isFirstBatch := s.isTyped == nil
	if isFirstBatch && !slices.Contains(s.names, Step.name) && !slices.Contains(s.names, PromptID.name) {
		return s.records.bytesRead < bufferSize
	}
	return s.records.hasArrived()
}

// add adds the row of one line.
func (s *csvSource) add(cells []string, line int) error {
	// Spreadsheets pad both the header and the rows with empty cells.
	for len(cells) > len(s.names) && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	needed := len(s.names)
	for needed > 0 && s.names[needed-1] == "" {
		needed--
	}
	if len(cells) > len(s.names) || len(cells) < needed {
		return fmt.Errorf("the row has %d cells, and the header (%s) has %d; "+
			"a cell that holds %q needs quotes, and a title above the header may have to go",
			len(cells), clip(strings.Join(s.names, ", "), maxQuoted), len(s.names), s.records.separator)
	}
	row := make(Object, 0, len(cells))
	for i, text := range cells {
		name := s.names[i]
		switch {
		case name != "":
		case text == "":
			continue
		case i == 0: // pandas gives its index no name
			name = "column_1"
		default:
			return fmt.Errorf("column %d has a value but no name; name it in the header, or remove a title above that", i+1)
		}
		var value any
		if text != "" || name == Completion.name { // an empty cell is null, but a model can answer with nothing
			text = unescapeFormula(text)
			value = csvCell{text: text, guess: text}
		}
		row = append(row, Field{Name: name, Value: value})
	}
	s.rows.add(row, origin{input: s.input, number: line})
	return nil
}

// guessTypes sets the guess of each cell. A column that the schema reserves has the schema's type. Any other is text,
// unless in its first rows every cell spells a number or a boolean exactly as it would be written back.
// So 025 and 1.50 stay text.
func (s *csvSource) guessTypes(b *Batch) {
	for index, c := range b.columns {
		if index == len(s.isTyped) { // the column is new
			s.isTyped = append(s.isTyped, !slices.ContainsFunc(c.cells, isOnlyText))
		}
		fixed, isReserved := fixedTypeOf(c.name)
		switch {
		case isReserved:
			guessCells(c.cells, fixed.convert)
		case s.isTyped[index]:
			guessCells(c.cells, exactValue)
		}
	}
}

func isOnlyText(c cell) bool {
	_, isExact := exactValue(c.data)
	return c.data != nil && !isExact
}

// guessCells gives a guess to each cell that convert accepts.
func guessCells(cells []cell, convert func(any) (any, bool)) {
	for i, c := range cells {
		stored, hasText := c.data.(csvCell)
		if !hasText {
			continue
		}
		if guess, ok := convert(stored); ok {
			cells[i].data = csvCell{text: stored.text, guess: guess}
		}
	}
}

// exactValue returns the boolean that a cell spells, or the number, if that would be written back as the same text.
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
