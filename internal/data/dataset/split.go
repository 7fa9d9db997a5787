package dataset

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/sheet"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// A Split is the train or the test side of a data set that has no splits of its own.
// The zero value is the whole data set.
type Split struct {
	HeldOut float64 // the share of questions on the test side
	Test    bool    // selects the test side
}

// IsWhole reports whether the split has every row.
func (s Split) IsWhole() bool { return s.HeldOut == 0 }

// contains decides by a hash of the question alone. So copies of a question stay on one side, and no held-out
// question moves when rows are added, the template changes or the share grows.
func (s Split) contains(question string) bool {
	normalized := strings.Join(strings.Fields(question), " ")
	sum := sha256.Sum256([]byte(normalized))
	uniform := float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32)
	isHeldOut := uniform < s.HeldOut
	return isHeldOut == s.Test
}

// Select returns the rows of data that belong to a split. It also leaves out a spreadsheet's row of totals.
func (c *Converter) Select(data *format.Batch, split Split) *format.Batch {
	questions := c.newQuestionReader(data)
	kept := make([]int, 0, data.Len())
	for i := range data.Len() {
		var question string
		if split.IsWhole() { // the question is needed only to spot a row of totals, so skip the slower splitKey
			_, value := firstValue(questions.usual, i)
			question, _ = value.(string)
		} else {
			question = splitKey(row{data, i}, questions)
		}
		switch {
		case isTotalsLabel(question):
			c.quality.totalsRows.add(data, i)
		case split.IsWhole() || split.contains(question):
			kept = append(kept, i)
		}
	}
	if len(kept) == data.Len() {
		return data
	}
	return data.Take(kept)
}

// splitKey returns the text whose hash decides a row's split: its question, or the whole row if the row has no
// question.
func splitKey(r row, questions questionReader) string {
	// The layout matters, because LeetCodeDataset's column prompt is the same in every row.
	source, value := questions.read(r.index, detectLayout(r))
	question := template.AsText(value)
	if strings.HasPrefix(source.usualName, "conversation") { // copies of a question may differ in their replies
		turns, _ := source.turns(r.index) // Convert reports the error
		question = prompt{turns: turns}.question()
	}
	if question == "" {
		return template.AsText(r.data.Row(r.index))
	}
	return question
}

func isTotalsLabel(question string) bool {
	const maxLength = 15 // longer texts are real questions, and skip the slower pattern
	return len(question) <= maxLength && sheet.Totals.MatchString(question)
}
