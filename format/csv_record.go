package format

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

var errLoneCR = errors.New(`a line ends in a lone carriage return; save the file with LF or CRLF, as tr '\r' '\n' does`)

// A csvRecords finds where each row of a table ends, and uses encoding/csv to split the row into cells. encoding/csv
// does not read the input directly, because it cannot limit a row's size or say whether a read would block.
type csvRecords struct {
	in        *bufio.Reader
	ahead     [][]byte // lines that were read in search of the header, and are yet to be parsed
	line      int      // the number of the last line that was parsed
	bytesRead int      // the total size of the rows returned so far
	separator byte     // 0 until the header is read
	padded    bool     // the header has a space after each separator, so cells lose leading spaces

	buffer bufio.Reader // reused, since encoding/csv would otherwise allocate a buffer for each row
}

// hasArrived reports whether a whole row can be read without waiting.
func (r *csvRecords) hasArrived() bool {
	buffered, _ := r.in.Peek(r.in.Buffered())
	if len(r.ahead) > 0 {
		buffered = append(slices.Concat(r.ahead...), buffered...)
	}
	inQuotes := false
	for line := range bytes.Lines(buffered) {
		continuesRow := inQuotes
		inQuotes = r.endsQuoted(line, inQuotes)
		isWhole := line[len(line)-1] == '\n'
		if isWhole && !inQuotes && (continuesRow || !isBlank(line)) {
			return true
		}
	}
	return false
}

// isBlank reports whether a line has only empty cells, whatever the separator.
func isBlank(line []byte) bool { return len(bytes.Trim(line, " ,;\t\r\n")) == 0 }

// endsQuoted reports whether a quoted cell is open at the end of a line, given whether one was at its start.
// A quote opens a cell only at the cell's start, or right after a closing quote, which makes a doubled quote.
func (r *csvRecords) endsQuoted(line []byte, inQuotes bool) bool {
	canOpen := !inQuotes
	for _, c := range line {
		switch {
		case c == '"' && (inQuotes || canOpen):
			inQuotes = !inQuotes
			canOpen = true
		case !inQuotes:
			canOpen = c == r.separator || (canOpen && r.padded && c == ' ')
		}
	}
	return inQuotes
}

// next returns the cells of the next row that is not blank, and the line on which the row starts or the error is.
func (r *csvRecords) next() (cells []string, line int, err error) {
	var row []byte
	inQuotes := false
	for inQuotes || len(row) == 0 {
		r.line++
		if len(row) == 0 {
			line = r.line
		}
		part, err := r.nextLine()
		switch {
		case errors.Is(err, io.EOF) && inQuotes:
			return nil, line, fmt.Errorf("a quote is never closed, or %w", ErrCut)
		case err != nil:
			return nil, line, err
		case !utf8.Valid(part):
			return nil, r.line, errNotUTF8
		case len(row)+len(part) > maxRowBytes:
			return nil, line, errRowTooLarge
		case !inQuotes && isBlank(part):
			continue
		}
		if r.separator == 0 {
			r.takeSeparator(part)
		}
		row = append(row, part...)
		inQuotes = r.endsQuoted(part, inQuotes)
	}
	r.bytesRead += len(row)
	cells, err = r.split(strings.TrimRight(string(row), "\r\n"))
	return cells, line, err
}

func (r *csvRecords) nextLine() ([]byte, error) {
	if len(r.ahead) == 0 {
		return r.readLine()
	}
	line := r.ahead[0]
	r.ahead = r.ahead[1:]
	return line, nil
}

// peekLine returns an upcoming line without consuming it; n is 0 for the next line. It may block.
func (r *csvRecords) peekLine(n int) ([]byte, error) {
	for len(r.ahead) <= n {
		line, err := r.readLine()
		if err != nil {
			return nil, err
		}
		r.ahead = append(r.ahead, line)
	}
	return r.ahead[n], nil
}

// skip passes over n lines that peekLine has returned.
func (r *csvRecords) skip(n int) {
	r.ahead = r.ahead[n:]
	r.line += n
}

func (r *csvRecords) readLine() ([]byte, error) {
	var line []byte
	for {
		part, err := r.in.ReadSlice('\n')
		line = append(line, part...)
		switch {
		case len(line) > maxRowBytes:
			return nil, errRowTooLarge
		case errors.Is(err, io.EOF) && len(line) > 0:
			return line, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return line, err
		}
	}
}

// takeSeparator learns from the header how cells are separated.
func (r *csvRecords) takeSeparator(header []byte) {
	r.separator = likelySeparator(header)
	separators := bytes.Count(header, []byte{r.separator})
	followedBySpace := bytes.Count(header, []byte{r.separator, ' '})
	// encoding/csv would skip a tab like a space, and so lose empty cells.
	r.padded = separators > 0 && followedBySpace == separators && r.separator != '\t'
}

// likelySeparator returns whichever of comma, tab and semicolon is the commonest outside quotes.
func likelySeparator(header []byte) byte {
	var counts [256]int
	inQuotes := false
	for _, c := range header {
		if c == '"' {
			inQuotes = !inQuotes
		}
		if !inQuotes {
			counts[c]++
		}
	}
	return slices.MaxFunc([]byte(",\t;"), func(a, b byte) int { return counts[a] - counts[b] })
}

// split returns the cells of one row.
func (r *csvRecords) split(row string) ([]string, error) {
	if strings.Contains(row, "\r") && !strings.Contains(row, `"`) {
		return nil, errLoneCR
	}
	const strictQuotes, lazyQuotes = false, true
	cells, err := r.parse(row, strictQuotes)
	if errors.Is(err, csv.ErrBareQuote) { // as in 5" nail, which spreadsheets and Python read as it stands
		cells, err = r.parse(row, lazyQuotes)
		if slices.ContainsFunc(cells, func(cell string) bool { return r.lostQuote(row, cell) }) {
			err = csv.ErrQuote
		}
	}
	if errors.Is(err, csv.ErrQuote) {
		return nil, errors.New("a cell goes on after its closing quote; a quote within quotes is written twice")
	}
	return cells, err
}

func (r *csvRecords) parse(row string, lazyQuotes bool) ([]string, error) {
	r.buffer.Reset(strings.NewReader(row))
	reader := csv.NewReader(&r.buffer)
	reader.Comma = rune(r.separator)
	reader.TrimLeadingSpace = r.padded
	reader.LazyQuotes = lazyQuotes
	return reader.Read()
}

// lostQuote reports whether LazyQuotes has dropped the first quote of a cell such as: "Hi" she said.
func (r *csvRecords) lostQuote(row, cell string) bool {
	wellQuoted := `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
	return strings.Contains(cell, `"`) && strings.Contains(row, `"`+cell) && !strings.Contains(row, wellQuoted)
}
