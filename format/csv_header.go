package format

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

// usualNames are those of data sets' columns, besides the stream's own.
var usualNames = []string{"id", "question", "problem", "query", "text", "solution", "target", "ground_truth", "final_answer", "response", "input", "output"}

// A firstLine is what a line would give as the header.
type firstLine struct {
	cells, usual int  // that are not empty, and that are usual names
	names        bool // each is short, has a letter, and is no number
}

func describeLine(line []byte) (l firstLine) {
	l.names = true
	for cell := range bytes.SplitSeq(line, []byte{likelySeparator(line)}) {
		name := strings.ToLower(strings.Trim(string(cell), "\" \t\r\n"))
		if name == "" {
			continue
		}
		if l.cells++; Known(name) || slices.Contains(usualNames, name) {
			l.usual++
		}
		_, isText := literal(csvCell{text: name}).(string)
		l.names = l.names && isText && len(name) <= 64 && strings.ContainsFunc(name, unicode.IsLetter) && !strings.ContainsAny(name, "?.!")
	}
	return l
}

// titleLines is how many lines stand above the header, as a title or as notes. It does not wait for
// more text than head. A line is taken for the header only on good evidence: two usual names, or one
// and a gap above it, or more names than there are cells in any line above.
func titleLines(head []byte) (int, error) {
	var first firstLine
	at, widest, afterGap := 0, 0, false
	for line := range bytes.Lines(head) {
		l := describeLine(line)
		switch {
		case at == maxTitleLines:
			return 0, nil
		case l.cells == 0:
		case widest == 0 && l.usual > 0 && (l.cells > 1 || l.usual == l.cells):
			return 0, nil
		case widest == 0:
			first = l
		case first.cells == 1 && startsJSON.Match(line):
			return 0, fmt.Errorf("line %d is JSON, but what stands above it is not; remove that", at+1)
		case l.usual > 1, l.usual == 1 && l.names && afterGap, l.names && l.cells > widest && widest == 1:
			return at, nil
		case bytes.Count(line, []byte(`"`))%2 == 1: // a cell of several lines, so the rows have begun
			return 0, nil
		}
		at, widest, afterGap = at+1, max(widest, l.cells), l.cells == 0 && widest > 0
	}
	return 0, nil
}

// startsJSON matches the first line of objects, or of a list of them, indented or not.
var startsJSON = regexp.MustCompile(`^(\[?\{"|[\[{]\s*$)`)

// skipTitle moves to the header. It takes the separator from a line such as "sep=;", which Excel reads.
func (s *csvSource) skipTitle(note func(string)) error {
	head, _ := s.in.Peek(s.in.Buffered())
	line, _, _ := bytes.Cut(head, []byte("\n"))
	if named, found := bytes.CutPrefix(bytes.TrimRight(line, "\r"), []byte("sep=")); found && len(named) == 1 {
		s.separator, s.line = named[0], 1
		_, err := s.appendLine(nil)
		return err
	}
	count, err := titleLines(head)
	if count > 0 {
		note(fmt.Sprintf("the header is taken to be line %d, and what stands above it is passed over", count+1))
	}
	for ; s.line < count && err == nil; s.line++ {
		_, err = s.appendLine(nil)
	}
	return err
}

// readHeader sets the names of the columns.
func (s *csvSource) readHeader() error {
	header, _, err := s.record()
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("the table has no header")
	case err != nil:
		return fmt.Errorf("in the header: %w", err)
	case len(header) > maxColumns:
		return errTooWide
	}
	for _, name := range header {
		if name = restoreFormula(strings.TrimSpace(name)); name != "" && slices.Contains(s.names, name) {
			return fmt.Errorf("there are two columns named %q", name)
		}
		s.names = append(s.names, name)
	}
	return nil
}
