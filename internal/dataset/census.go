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
	rows                int
	seen                map[uint64]struct{}
	repeats, unanswered tally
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
	if c.unanswered.count > 0 {
		note("no answer: %d of %d rows (first: %s); they stay, but a verifier that needs one cannot score them", c.unanswered.count, c.rows, c.unanswered.first)
	}
}
