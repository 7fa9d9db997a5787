package format

import (
	"errors"
	"fmt"
	"io"
)

// A jsonSource reads objects that follow one another, in any layout, or that
// are the members of arrays.
type jsonSource struct {
	parser jsonParser
	input  *input
	rows   rowBuilder
	state  arrayState
	err    error // met after rows that were still to be returned
}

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
	p := &s.parser
	for s.err == nil && len(s.rows.origins) < batchRows {
		p.wait = len(s.rows.origins) == 0
		err := s.readRow()
		if errors.Is(err, errWouldWait) {
			break
		}
		s.err = err
	}
	if len(s.rows.origins) == 0 {
		return nil, s.err
	}
	return s.rows.take(), nil
}

func (s *jsonSource) readRow() error {
	p := &s.parser
	if err := s.seekRow(); err != nil {
		if errors.Is(err, io.EOF) {
			return err
		}
		return fmt.Errorf("%s: %w", origin{s.input, p.line}, err)
	}
	from := origin{s.input, p.line}
	row, err := p.value(0)
	if errors.Is(err, errWouldWait) {
		p.at, p.line = p.start, from.number
		return err
	}
	if err == nil && s.tooWide(row.(Object)) {
		err = errTooWide
	}
	if errors.Is(err, errNotUTF8) {
		return fmt.Errorf("%s: %w", origin{s.input, p.line}, err)
	}
	if err != nil && p.line > from.number {
		return fmt.Errorf("%s: %w (seen on line %d)", from, err, p.line)
	} else if err != nil {
		return fmt.Errorf("%s: %w", from, err)
	}
	if s.state == beforeMember {
		s.state = afterMember
	}
	s.rows.add(row.(Object), from)
	return nil
}

func (s *jsonSource) tooWide(row Object) bool {
	width := len(s.rows.columns)
	if width+len(row) > maxColumns {
		for _, f := range row {
			if _, seen := s.rows.places[f.Name]; !seen {
				width++
			}
		}
	}
	return width > maxColumns
}

// seekRow moves to the brace that opens the next row.
func (s *jsonSource) seekRow() error {
	p := &s.parser
	for {
		p.start = p.at
		c, ok := p.token()
		p.start = p.at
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
		case c == 0xef || c == 0xbb || c == 0xbf: // the byte order mark of a file joined to this one
		default:
			return p.unexpected("a row, as an object in braces")
		}
		p.at++
	}
}
