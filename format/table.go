package format

import (
	"bufio"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

const (
	listItems = 8    // how many items of a list of numbers a table shows
	columnGap = "  " // between two columns
)

// A tableEncoder writes rows for people. It aligns them in columns. Once a batch is too wide for that,
// it writes each row of that batch and of all later batches as a block, with a line for each value.
type tableEncoder struct {
	out       *bufio.Writer // its errors are sticky, and the Writer's Flush reports them
	width     int           // the most characters in a line; 0 is no limit
	names     []string      // the column names of the header that was written last
	widths    []int         // the width of each of those columns, which only grows
	useBlocks bool
	started   bool // something has been written
}

func (e *tableEncoder) write(b *Batch) error {
	if b.Len() == 0 {
		return nil
	}
	names := b.Names()
	needsHeader := !slices.Equal(names, e.names)
	if needsHeader {
		e.names = names
		e.widths = make([]int, len(names))
	}
	header := mapSlice(names, printable)
	rows, isNumeric := tableCells(b)
	e.widenFor(header)
	for _, cells := range rows {
		e.widenFor(cells)
	}
	if e.width > 0 && e.lineWidth() > e.width {
		e.useBlocks = true
	}
	switch {
	case e.useBlocks:
		e.writeBlocks(header, rows)
		return nil
	case needsHeader:
		e.startParagraph()
		e.writeLine(header, isNumeric)
	}
	for _, cells := range rows {
		e.writeLine(cells, isNumeric)
	}
	e.started = true
	return nil
}

// tableCells returns the text of each row's cells, and which columns have numbers.
func tableCells(b *Batch) (rows [][]string, isNumeric []bool) {
	isNumeric = make([]bool, len(b.columns))
	for i := range b.Len() {
		cells := make([]string, len(b.columns))
		for index := range cells {
			value := plain(b.columns[index].withoutNullFields(i))
			cells[index] = tableText(value)
			switch value.(type) {
			case int64, float64:
				isNumeric[index] = true
			}
		}
		rows = append(rows, cells)
	}
	return rows, isNumeric
}

func (e *tableEncoder) widenFor(cells []string) {
	for index, text := range cells {
		e.widths[index] = max(e.widths[index], displayWidth(text))
	}
}

func (e *tableEncoder) lineWidth() int {
	total := len(columnGap) * (len(e.widths) - 1)
	for _, columnWidth := range e.widths {
		total += columnWidth
	}
	return total
}

// startParagraph writes a blank line, except at the very start.
func (e *tableEncoder) startParagraph() {
	if e.started {
		fmt.Fprintln(e.out)
	}
	e.started = true
}

// writeLine pads the cells in place, with numbers aligned to the right, and writes them.
func (e *tableEncoder) writeLine(cells []string, isNumeric []bool) {
	for index, text := range cells {
		padding := strings.Repeat(" ", e.widths[index]-displayWidth(text))
		if isNumeric[index] {
			cells[index] = padding + text
		} else {
			cells[index] = text + padding
		}
	}
	fmt.Fprintln(e.out, strings.TrimRight(strings.Join(cells, columnGap), " "))
}

func (e *tableEncoder) writeBlocks(names []string, rows [][]string) {
	nameWidth := slices.Max(mapSlice(names, displayWidth))
	for _, cells := range rows {
		e.startParagraph()
		for index, text := range cells {
			if text != "" {
				fmt.Fprintf(e.out, "%-*s%s%s\n", nameWidth, names[index], columnGap, text)
			}
		}
	}
}

func (*tableEncoder) finish() error { return nil }

func (*tableEncoder) cutMarker() string { return "" }

// tableText returns a value of [Batch.Value] as text of one line.
func tableText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return printable(value)
	case float64:
		return roundedText(value)
	case []any:
		if len(value) > 0 && isNumberOrBool(value[0]) {
			return shortenedList(value)
		}
	}
	return printable(string(AppendJSON(nil, value)))
}

// roundedText gives four decimals, or four significant digits for a number that is very small or large.
func roundedText(f float64) string {
	const digits = 4
	const small, large = 1e-3, 1e9
	size := math.Abs(f)
	if size != 0 && (size < small || size >= large) {
		return strconv.FormatFloat(f, 'g', digits, 64)
	}
	return strconv.FormatFloat(f, 'f', digits, 64)
}

func isNumberOrBool(value any) bool {
	switch value.(type) {
	case int64, float64, bool:
		return true
	}
	return false
}

func shortenedList(list []any) string {
	items := mapSlice(list[:min(len(list), listItems)], tableText)
	if len(list) > listItems {
		items = append(items, fmt.Sprintf("… %d in all", len(list)))
	}
	return "[" + strings.Join(items, " ") + "]"
}

// printable escapes control characters, which a terminal would interpret instead of showing.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			quoted := strconv.QuoteRuneToASCII(r)
			out.WriteString(quoted[1 : len(quoted)-1])
		}
	}
	return out.String()
}

// displayWidth returns how many columns of a terminal text takes. text/tabwriter would count each rune as one.
func displayWidth(text string) int {
	columns := 0
	for _, r := range text {
		kind := width.LookupRune(r).Kind()
		switch {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		case !unicode.Is(unicode.Mn, r): // a combining mark takes none
			columns++
		}
	}
	return columns
}
