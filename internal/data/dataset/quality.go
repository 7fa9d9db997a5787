package dataset

import (
	"hash/maphash"

	"github.com/rlpipe/rlpipe/format"
)

// maxRememberedPrompts bounds the memory that the search for duplicates takes.
const maxRememberedPrompts = 1 << 20

var promptHashSeed = maphash.MakeSeed()

// A qualityReport counts the rows of a data set that the user should know about.
type qualityReport struct {
	prompts int
	seen    map[uint64]struct{} // hashes of prompt ids

	duplicates         rowCount
	unanswered         rowCount
	noSingleOption     rowCount
	totalsRows         rowCount // these rows are dropped, so the field prompts does not count them
	decimalCommas      rowCount
	accountingNegative rowCount
	shortenedNumbers   rowCount
}

// A rowCount counts rows of one kind, and remembers the location of the first such row.
type rowCount struct {
	count int
	first string
}

func (c *rowCount) add(rows *format.Batch, i int) {
	if c.count == 0 {
		c.first = rows.Where(i)
	}
	c.count++
}

// addPrompt counts row i, and notes whether an earlier row had the same prompt id.
func (q *qualityReport) addPrompt(rows *format.Batch, i int, id string) {
	if q.seen == nil {
		q.seen = map[uint64]struct{}{}
	}
	q.prompts++
	hash := maphash.String(promptHashSeed, id)
	if _, ok := q.seen[hash]; ok {
		q.duplicates.add(rows, i)
	} else if len(q.seen) < maxRememberedPrompts {
		q.seen[hash] = struct{}{}
	}
}

func (q *qualityReport) write(notef func(string, ...any)) {
	if q.duplicates.count > 0 {
		atLeast := ""
		if len(q.seen) == maxRememberedPrompts {
			atLeast = "at least "
		}
		notef("duplicates of an earlier prompt: %s%d of %d rows (first: %s); each stays, as a group of its own",
			atLeast, q.duplicates.count, q.prompts, q.duplicates.first)
	}
	allRows := q.prompts + q.totalsRows.count
	report := func(rows rowCount, what, outcome string) {
		if rows.count > 0 {
			notef("%s: %d of %d rows (first: %s); %s", what, rows.count, allRows, rows.first, outcome)
		}
	}
	report(q.unanswered, "no answer", "they stay, but a verifier that needs one cannot score them")
	report(q.noSingleOption, "an answer that names no single option, or answers that disagree",
		"they stay, with no answer")
	report(q.totalsRows, "a row of totals", "they are left out")
	report(q.decimalCommas, "an answer such as 1,5",
		"it is read as a list of two numbers; if that is a decimal comma, give --decimal-comma")
	report(q.accountingNegative, "an answer such as (7) or 7-",
		"it is not read as a negative number; if it is one, put the minus first")
	report(q.shortenedNumbers, "an answer such as 1.23457E+20",
		"a spreadsheet may have dropped its digits; keep such cells as text")
}
