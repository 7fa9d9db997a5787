package generate

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

func TestTheSchedulerFinishesEveryRowAndNeverSharesAPage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := func(name string, from, to int) int { return rapid.IntRange(from, to).Draw(t, name) }
		requests, limit := make([]Request, number("rows", 1, 40)), number("limit", 1, 50)
		for i := range requests {
			requests[i] = Request{Prompt: make([]int32, 1+13*number("prompt", 0, 5)), Seed: uint64(number("length", 1, limit))}
		}
		rows := newRows(requests, make([]Rollout, len(requests)), func(Request) int { return limit })
		s := &scheduler{waiting: rows, maxRows: number("batch", 1, 20), stride: number("stride", 1, 9)}
		wanted, needed := pagesFor(rows, s.maxRows)
		s.pages = number("pages", needed, wanted)

		computed := map[*prefix]int{}
		for len(s.waiting)+len(s.active) > 0 {
			for _, p := range s.admit() {
				computed[p]++
			}
			if len(s.active) == 0 || len(s.active) > s.maxRows {
				t.Fatalf("%d rows are active", len(s.active))
			}
			owners := map[int32]*nn.Sequence{}
			for _, r := range s.active {
				for _, sequence := range []*nn.Sequence{&r.own, &r.prefix.Sequence} {
					for _, page := range sequence.Pages {
						if int(page) >= s.pages || owners[page] != nil && owners[page] != sequence {
							t.Fatalf("page %d is taken, or beyond %d", page, s.pages)
						}
						owners[page] = sequence
					}
				}
				r.Tokens = make([]int32, min(len(r.Tokens)+s.stride, limit))
				if computed[r.prefix] != 1 || len(r.own.Pages) != nn.Pages(len(r.Tokens)) {
					t.Fatalf("a prompt was computed %d times, and %d tokens have %d pages", computed[r.prefix], len(r.Tokens), len(r.own.Pages))
				}
				if len(r.Tokens) >= int(r.Seed) {
					r.Finish = Stop
				}
			}
			s.retire()
		}
		if s.promised != 0 || len(s.free) != int(s.fresh) {
			t.Fatalf("%d pages are promised, and %d of %d are free", s.promised, len(s.free), s.fresh)
		}
	})
}
