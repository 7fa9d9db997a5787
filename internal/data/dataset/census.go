package dataset

import (
	"hash/maphash"

	"github.com/rlpipe/rlpipe/format"
)

// rememberedPrompts bounds the memory that looking for duplicates takes in a stream.
const rememberedPrompts = 1 << 20

var censusSeed = maphash.MakeSeed()

// A census counts the rows that deserve a note.
type census struct {
	rows                                           int
	seen                                           map[uint64]struct{}
	repeats, unanswered, totals, commas, shortened tally
	noOption, negatives                            tally
}

type tally struct {
	count int
	first string
}

func (t *tally) add(b *format.Batch, i int) {
	if t.count++; t.count == 1 {
		t.first = b.Where(i)
	}
}

func (c *census) add(b *format.Batch, ids []string, unanswered []bool) {
	if c.seen == nil {
		c.seen = map[uint64]struct{}{}
	}
	c.rows += len(ids)
	for i, id := range ids {
		key := maphash.String(censusSeed, id)
		if _, again := c.seen[key]; again {
			c.repeats.add(b, i)
		} else if len(c.seen) < rememberedPrompts {
			c.seen[key] = struct{}{}
		}
		if unanswered != nil && unanswered[i] {
			c.unanswered.add(b, i)
		}
	}
}

func (c *census) report(note func(string, ...any)) {
	if c.repeats.count > 0 {
		bound := ""
		if len(c.seen) == rememberedPrompts {
			bound = "at least "
		}
		note("duplicates of an earlier prompt: %s%d of %d rows (first: %s); each stays, as a group of its own", bound, c.repeats.count, c.rows, c.repeats.first)
	}
	for _, kind := range []struct {
		tally
		what, outcome string
	}{
		{c.unanswered, "no answer", "they stay, but a verifier that needs one cannot score them"},
		{c.noOption, "an answer that names no single option, or answers that disagree", "they stay, with no answer"},
		{c.totals, "a row of totals", "they are left out"},
		{c.commas, "an answer such as 1,5", "it is read as a list of two numbers; if that is a decimal comma, give --decimal-comma"},
		{c.negatives, "an answer such as (7) or 7-", "it is not read as a negative number; if it is one, put the minus first"},
		{c.shortened, "an answer such as 1.23457E+20", "a spreadsheet may have dropped its digits; keep such cells as text"},
	} {
		if kind.count > 0 {
			note("%s: %d of %d rows (first: %s); %s", kind.what, kind.count, c.rows+c.totals.count, kind.first, kind.outcome)
		}
	}
}
