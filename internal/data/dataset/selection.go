package dataset

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/sheet"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// A Split is one side of a data set that has none of its own. The zero Split is all of it.
type Split struct {
	HeldOut float64 // the share of questions on the test side
	Test    bool
}

// has goes by the question alone. So copies of it stay together, and none moves when rows are added,
// the template changes, or the share grows.
func (s Split) has(question string) bool {
	if s.HeldOut == 0 {
		return true
	}
	sum := sha256.Sum256([]byte(strings.Join(strings.Fields(question), " ")))
	return float64(binary.BigEndian.Uint32(sum[:]))/(1<<32) < s.HeldOut == s.Test
}

// Select leaves out the other side of the split, and a spreadsheet's row of totals.
func (a *Adapter) Select(data *format.Batch) *format.Batch {
	questions, kept := a.newQuestionReader(data), make([]int, 0, data.Len())
	for i := range data.Len() {
		var l layout
		if a.Split.HeldOut > 0 { // LeetCodeDataset's prompt is the same in every row
			l = layoutOf(row{data, i})
		}
		from, value := questions.read(i, l)
		question, isText := value.(string)
		if !isText && a.Split.HeldOut > 0 {
			question = template.AsText(value)
		}
		if strings.HasPrefix(from.usual, "conversation") && a.Split.HeldOut > 0 { // copies may differ in their replies
			turns, _ := from.turns(i) // Adapt reports an error
			question = prompt{turns: turns}.question()
		}
		if len(question) < 16 && sheet.Totals.MatchString(question) {
			a.census.totals.add(data, i)
			continue
		}
		if question == "" && a.Split.HeldOut > 0 {
			question = template.AsText(data.Row(i))
		}
		if a.Split.has(question) {
			kept = append(kept, i)
		}
	}
	if len(kept) == data.Len() {
		return data
	}
	return data.Take(kept)
}
