package dataset

import (
	"crypto/sha256"
	"encoding/binary"
	"regexp"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/derive"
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

var totalsLabel = regexp.MustCompile(`(?i)^\s*(?:grand |sub)?(?:totals?|sum)\s*:?\s*$`)

// Select leaves out the other side of the split, and a spreadsheet's row of totals.
func (a *Adapter) Select(data *format.Batch) *format.Batch {
	fields, kept := a.findAll(data, questionColumns), make([]int, 0, data.Len())
	for i := range data.Len() {
		var question string
		for _, f := range fields {
			value := f.value(i)
			if text, isText := value.(string); value != nil && (isText || a.Split.HeldOut > 0) {
				if question = text; !isText {
					question = derive.AsText(value)
				}
				break
			}
		}
		if len(question) < 16 && totalsLabel.MatchString(question) {
			a.census.totals.add(data, i)
			continue
		}
		if question == "" && a.Split.HeldOut > 0 {
			question = derive.AsText(data.Row(i))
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
