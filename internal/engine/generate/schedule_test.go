package generate

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

func TestTheSchedulerFinishesEveryRowAndNeverSharesAPage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := func(name string, from, to int) int { return rapid.IntRange(from, to).Draw(t, name) }
		requests := make([]Request, number("rows", 1, 40))
		limit := number("limit", 1, 50)
		for i := range requests {
			requests[i].Prompt = make([]int32, 1+13*number("prompt", 0, 5))
		}
		rows := newRows(requests, make([]Rollout, len(requests)), func(Request) int { return limit })
		lengths := map[*row]int{}
		for _, r := range rows {
			lengths[r] = number("length", 1, limit)
		}
		s := &scheduler{waiting: rows, maxRows: number("batch", 1, 20), tokensPerCall: number("tokens per call", 1, 9)}
		wanted, needed := pagesFor(rows, s.maxRows)
		s.pages = number("pages", needed, wanted)

		prefills := map[*sharedPrompt]int{}
		for s.unfinished() > 0 {
			for _, prompt := range s.admit() {
				prefills[prompt]++
			}
			if len(s.active) == 0 || len(s.active) > s.maxRows {
				t.Fatalf("%d rows are active", len(s.active))
			}
			checkPagesHaveOneOwner(t, s)
			for _, r := range s.active {
				r.Tokens = make([]int32, min(len(r.Tokens)+s.tokensPerCall, limit))
				if prefills[r.shared] != 1 {
					t.Fatalf("a prompt was prefilled %d times", prefills[r.shared])
				}
				if len(r.own.Pages) != nn.Pages(len(r.Tokens)) {
					t.Fatalf("%d tokens have %d pages", len(r.Tokens), len(r.own.Pages))
				}
				if len(r.Tokens) >= lengths[r] {
					r.Finish = Stop
				}
			}
			s.retire()
		}
		if s.reserved != 0 || len(s.freed) != int(s.nextFresh) {
			t.Fatalf("%d pages are reserved, and %d of %d are free", s.reserved, len(s.freed), s.nextFresh)
		}
	})
}

func checkPagesHaveOneOwner(t *rapid.T, s *scheduler) {
	owners := map[int32]*nn.Sequence{}
	for _, r := range s.active {
		for _, sequence := range []*nn.Sequence{&r.own, &r.shared.Sequence} {
			for _, page := range sequence.Pages {
				if int(page) >= s.pages || owners[page] != nil && owners[page] != sequence {
					t.Fatalf("page %d is taken, or beyond %d", page, s.pages)
				}
				owners[page] = sequence
			}
		}
	}
}
