package format

// This file finds the header of a table, above which a spreadsheet may have a title or notes.

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// maxTitleLines is how far down the header is looked for.
const maxTitleLines = 30

// usualNames are the names that data sets' columns often have, besides those of the stream itself.
var usualNames = []string{
	"id", "question", "problem", "query", "text", "solution", "target",
	"ground_truth", "final_answer", "response", "input", "output",
}

// A candidate describes a line that may be the header.
type candidate struct {
	separator     byte
	cells         int  // the number of non-empty cells
	usualNames    int  // the number of cells that are common column names
	allCanBeNames bool // each cell is short, has a letter, and is neither a number nor a sentence
}

func describeLine(line []byte, separator byte) candidate {
	c := candidate{separator: separator, allCanBeNames: true}
	for cell := range bytes.SplitSeq(line, []byte{separator}) {
		name := strings.ToLower(strings.Trim(string(cell), "\" \t\r\n"))
		if name == "" {
			continue
		}
		c.cells++
		if Known(name) || slices.Contains(usualNames, name) {
			c.usualNames++
		}
		c.allCanBeNames = c.allCanBeNames && canBeName(name)
	}
	return c
}

func canBeName(text string) bool {
	const maxNameBytes = 64
	_, isText := literal(csvCell{text: text}).(string)
	hasLetter := strings.ContainsFunc(text, unicode.IsLetter)
	return isText && hasLetter && len(text) <= maxNameBytes && !strings.ContainsAny(text, "?.!")
}

// titleLines returns how many lines stand above the header, as a title or as notes.
//
// A first line with a usual column name is the header, so a stage's own output is read without delay. Otherwise
// titleLines blocks until it has enough lines to decide, so that the result does not depend on timing.
func (s *csvSource) titleLines() (int, error) {
	var above [][]byte  // the lines so far that are not blank
	afterBlank := false // a blank line separates the current line from the lines in above
	bestGuess := 0      // the index of a likely header without usual names; a wider line may replace it
	for index := range maxTitleLines {
		line, err := s.records.peekLine(index)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return 0, err
		}
		c := describeLine(line, likelySeparator(line))
		allUsual := c.usualNames == c.cells
		switch {
		case c.cells == 0:
			afterBlank = above != nil
			continue
		case above == nil:
			if c.usualNames > 0 && (c.cells > 1 || allUsual) {
				return 0, nil
			}
		case startsJSON.Match(line) && describeLine(above[0], likelySeparator(above[0])).cells == 1:
			return 0, fmt.Errorf("line %d is JSON, but what stands above it is not; remove that", index+1)
		case c.isHeaderBelow(above, afterBlank):
			if c.usualNames > 0 {
				return index, nil
			}
			bestGuess = index
		case afterBlank && c.usualNames > 1 && allUsual:
			return 0, fmt.Errorf("line %d may be the header, or a row of the table above it; "+
				"remove the title above it, or else the blank line", index+1)
		case bytes.Count(line, []byte(`"`))%2 == 1: // a cell of several lines, so the rows have begun
			return bestGuess, nil
		}
		above = append(above, line)
		afterBlank = false
	}
	return bestGuess, nil
}

// isHeaderBelow reports whether c is the header, because it cannot be a data row of a table that starts in the lines
// above. Usual names alone do not prove that, since a data row may hold such words too.
func (c candidate) isHeaderBelow(above [][]byte, afterBlank bool) bool {
	// pandas leaves the first name empty, so its header has a cell fewer than its rows.
	if above[0][0] == c.separator && c.usualNames < 2 {
		return false
	}
	widestAbove := 0
	for _, line := range above {
		widestAbove = max(widestAbove, describeLine(line, c.separator).cells)
	}
	if c.cells > widestAbove {
		return c.usualNames > 1 || (c.allCanBeNames && (widestAbove == 1 || c.usualNames > 0))
	}
	return c.usualNames == 1 && widestAbove == 1 && afterBlank // a table of one column
}

// startsJSON matches the first line of objects, or of a list of them, indented or not.
var startsJSON = regexp.MustCompile(`^(\[?\{"|[\[{]\s*$)`)

// skipTitle moves to the header. It takes the separator from a line such as "sep=;", which Excel reads.
func (s *csvSource) skipTitle(note func(string)) error {
	line, err := s.records.peekLine(0)
	if err != nil {
		return err
	}
	line = bytes.TrimRight(line, "\r\n")
	separator, namesSeparator := bytes.CutPrefix(line, []byte("sep="))
	switch {
	case bytes.Contains(line, []byte{0}):
		return errUnknownFormat
	case bytes.Contains(line, []byte("\r")):
		return errLoneCR
	case namesSeparator && len(separator) == 1:
		s.records.separator = separator[0]
		s.records.skip(1)
		return nil
	}
	count, err := s.titleLines()
	if count > 0 {
		note(fmt.Sprintf("the header is taken to be line %d, and what stands above it is passed over", count+1))
	}
	s.records.skip(count)
	return err
}

// readHeader sets the names of the columns.
func (s *csvSource) readHeader() error {
	header, line, err := s.records.next()
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("the table has no header")
	case err != nil:
		return fmt.Errorf("in the header, on line %d: %w", line, err)
	case len(header) > maxColumns:
		return errTooWide
	}
	for _, name := range header {
		name = unescapeFormula(strings.TrimSpace(name))
		if name != "" && slices.Contains(s.names, name) {
			return fmt.Errorf("there are two columns named %q", name)
		}
		s.names = append(s.names, name)
	}
	return nil
}
