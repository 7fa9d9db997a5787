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

// listItems is how many items of a list of numbers a table shows.
const listItems = 8

// A tableEncoder writes rows for people: as aligned columns while they fit the
// width, and from then on as a block of lines for each row.
type tableEncoder struct {
	out    *bufio.Writer // its errors are sticky, and the Writer's Flush reports them
	width  int
	names  []string // of the header that was written last
	widths []int
	blocks bool
	used   bool
}

func (e *tableEncoder) write(b *Batch) error {
	if b.Len() == 0 {
		return nil
	}
	names := b.Names()
	header := !slices.Equal(names, e.names)
	if header {
		e.names, e.widths = names, make([]int, len(names))
	}
	lines := [][]string{mapSlice(names, printable)}
	numeric := make([]bool, len(names))
	for i := range b.Len() {
		cells := make([]string, len(names))
		for at := range cells {
			v := plain(b.columns[at].shown(i))
			cells[at] = tableText(v)
			switch v.(type) {
			case int64, float64:
				numeric[at] = true
			}
		}
		lines = append(lines, cells)
	}
	total := 2 * (len(names) - 1)
	for at := range names {
		for _, cells := range lines {
			e.widths[at] = max(e.widths[at], displayWidth(cells[at]))
		}
		total += e.widths[at]
	}
	if e.blocks = e.blocks || e.width > 0 && total > e.width; e.blocks {
		e.writeBlocks(lines[0], lines[1:])
		return nil
	}
	if !header {
		lines = lines[1:]
	} else if e.used {
		fmt.Fprintln(e.out)
	}
	e.writeColumns(lines, numeric)
	return nil
}

func (e *tableEncoder) writeColumns(lines [][]string, numeric []bool) {
	for _, cells := range lines {
		for at, text := range cells {
			padding := strings.Repeat(" ", e.widths[at]-displayWidth(text))
			if numeric[at] {
				cells[at] = padding + text
			} else {
				cells[at] = text + padding
			}
		}
		fmt.Fprintln(e.out, strings.TrimRight(strings.Join(cells, "  "), " "))
	}
	e.used = true
}

func (e *tableEncoder) writeBlocks(names []string, rows [][]string) {
	widest := slices.Max(mapSlice(names, displayWidth))
	for _, cells := range rows {
		if e.used {
			fmt.Fprintln(e.out)
		}
		e.used = true
		for at, text := range cells {
			if text != "" {
				fmt.Fprintf(e.out, "%-*s  %s\n", widest, names[at], text)
			}
		}
	}
}

func (*tableEncoder) finish() error { return nil }

func (*tableEncoder) cut() string { return "" }

// tableText shows a plain value on one line.
func tableText(v any) string {
	switch v := v.(type) {
	case nil:
		return ""
	case string:
		return printable(v)
	case float64:
		if size := math.Abs(v); size != 0 && (size < 1e-3 || size >= 1e9) {
			return strconv.FormatFloat(v, 'g', 4, 64)
		}
		return strconv.FormatFloat(v, 'f', 4, 64)
	case []any:
		if len(v) == 0 {
			break
		}
		switch v[0].(type) {
		case int64, float64, bool:
			items := mapSlice(v[:min(len(v), listItems)], tableText)
			if len(v) > listItems {
				items = append(items, fmt.Sprintf("… %d in all", len(v)))
			}
			return "[" + strings.Join(items, " ") + "]"
		}
	}
	return printable(string(AppendJSON(nil, v)))
}

// printable escapes what a terminal would obey instead of showing.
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

func displayWidth(text string) int {
	n := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		case !unicode.Is(unicode.Mn, r):
			n++
		}
	}
	return n
}
