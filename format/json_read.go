package format

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// A jsonSource reads rows from JSON objects that follow one another, in any layout, or that are the members of arrays.
type jsonSource struct {
	parser jsonParser
	input  *input
	rows   rowBuilder
	state  arrayState
	err    error // returned once the rows that were read before it have been returned
}

// An arrayState says where the reader is with respect to an array of rows.
type arrayState int

const (
	outsideArray arrayState = iota
	beforeMember
	afterMember
)

func newJSONSource(r io.Reader, name string) *jsonSource {
	return &jsonSource{parser: jsonParser{source: r, line: 1}, input: &input{name: name, unit: "line"}}
}

// Next waits for one row, and adds those that have arrived with it.
func (s *jsonSource) Next() (*Batch, error) {
	for s.err == nil && s.rows.rowCount() < batchRows {
		s.parser.mayWait = s.rows.rowCount() == 0
		err := s.readRow()
		if errors.Is(err, errWouldWait) {
			break
		}
		s.err = err
	}
	if s.rows.rowCount() == 0 {
		return nil, s.err
	}
	return s.rows.take(), nil
}

// readRow adds one row to s.rows. If it returns errWouldWait, the next call reads the same row again.
func (s *jsonSource) readRow() error {
	p := &s.parser
	err := s.seekRow()
	if errors.Is(err, io.EOF) {
		return err
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.currentLine(), err)
	}
	start := s.currentLine()
	row, err := p.value(0)
	if err == nil && s.isTooWide(row.(Object)) {
		err = errTooWide
	}
	switch {
	case err == nil:
	case errors.Is(err, errWouldWait):
		p.at = p.rowStart
		p.line = start.number
		return err
	case errors.Is(err, errNotUTF8):
		return fmt.Errorf("%s: %w", s.currentLine(), err)
	case p.line > start.number:
		return fmt.Errorf("%s: %w (seen on line %d)", start, err, p.line)
	default:
		return fmt.Errorf("%s: %w", start, err)
	}
	if s.state == beforeMember {
		s.state = afterMember
	}
	s.rows.add(row.(Object), start)
	return nil
}

func (s *jsonSource) currentLine() origin { return origin{input: s.input, number: s.parser.line} }

// isTooWide reports whether adding a row would make more than maxColumns.
func (s *jsonSource) isTooWide(row Object) bool {
	width := len(s.rows.columns)
	if width+len(row) <= maxColumns {
		return false
	}
	for _, field := range row {
		if _, seen := s.rows.indexOf[field.Name]; !seen {
			width++
		}
	}
	return width > maxColumns
}

// seekRow moves to the brace that opens the next row.
func (s *jsonSource) seekRow() error {
	p := &s.parser
	for {
		p.rowStart = p.at // so that the last row is dropped if the buffer is filled now
		c, ok := p.peekToken()
		p.rowStart = p.at
		switch {
		case !ok && s.state == outsideArray:
			return p.err
		case c == '{' && s.state != afterMember:
			return nil
		case c == '[' && s.state == outsideArray, c == ',' && s.state == afterMember:
			s.state = beforeMember
		case c == ']' && s.state != outsideArray:
			s.state = outsideArray
		case s.state == afterMember:
			return p.unexpected("a comma or ]")
		case strings.IndexByte(utf8Mark, c) >= 0: // skip a byte-order mark, as after cat a.json b.json
		default:
			return p.unexpected("a row, as an object in braces")
		}
		p.at++
	}
}
