package generate

import (
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// A scheduler decides which rows are in the batch, and which pages of the KV cache they hold. It touches no tensors.
type scheduler struct {
	waiting, active []*row
	maxRows         int
	pages           int // the KV cache's size in pages
	tokensPerCall   int // the most tokens that a row gains between two calls of admit

	// reserved counts the pages that the admitted rows may come to need, so that no row is ever preempted.
	reserved int
	// Pages that were used before are given out first, so that resident memory follows the tokens in use.
	freed     []int32
	nextFresh int32
}

// pagesFor returns two sizes of KV cache. Wanted is enough for any maxRows of the rows at once.
// Needed is enough for the largest row alone.
func pagesFor(rows []*row, maxRows int) (wanted, needed int) {
	var own, shared []int
	for i, r := range rows {
		own = append(own, nn.Pages(r.limit))
		if i == 0 || r.shared != rows[i-1].shared {
			shared = append(shared, nn.Pages(len(r.shared.tokens)))
		}
		needed = max(needed, r.pagesToReserve())
	}
	return sumOfLargest(own, maxRows) + sumOfLargest(shared, maxRows), needed
}

func sumOfLargest(sizes []int, n int) int {
	slices.Sort(sizes)
	sum := 0
	for _, size := range sizes[max(0, len(sizes)-n):] {
		sum += size
	}
	return sum
}

func (s *scheduler) unfinished() int { return len(s.waiting) + len(s.active) }

// admit fills the batch, and returns the prompts that must be prefilled before its next step.
func (s *scheduler) admit() []*sharedPrompt {
	// A prefill reads all the weights, so it waits until there is room for an eighth of a batch.
	worthPrefilling := s.maxRows-len(s.active) >= min(len(s.waiting), (s.maxRows+7)/8)
	var admitted []*sharedPrompt
	for len(s.waiting) > 0 && len(s.active) < s.maxRows {
		r := s.waiting[0]
		if !s.hasRoomFor(r) || !r.shared.cached && !worthPrefilling {
			break
		}
		s.reserved += r.pagesToReserve()
		r.reserved = true
		if !r.shared.cached {
			r.shared.cached = true
			s.grow(&r.shared.Sequence, len(r.shared.tokens))
			admitted = append(admitted, r.shared)
		}
		s.waiting = s.waiting[1:]
		s.active = append(s.active, r)
	}
	for _, r := range s.active {
		s.grow(&r.own, min(r.limit, len(r.Tokens)+s.tokensPerCall))
	}
	return admitted
}

func (s *scheduler) hasRoomFor(r *row) bool { return s.reserved+r.pagesToReserve() <= s.pages }

// grow adds pages to a sequence until it can hold the given number of tokens.
func (s *scheduler) grow(sequence *nn.Sequence, tokens int) {
	for len(sequence.Pages) < nn.Pages(tokens) {
		sequence.Pages = append(sequence.Pages, s.takePage())
	}
}

func (s *scheduler) takePage() int32 {
	if len(s.freed) == 0 {
		s.nextFresh++
		return s.nextFresh - 1
	}
	page := s.freed[len(s.freed)-1]
	s.freed = s.freed[:len(s.freed)-1]
	return page
}

// retire takes the rows that have finished their turn out of the batch.
func (s *scheduler) retire() {
	s.active = slices.DeleteFunc(s.active, func(r *row) bool {
		if r.Finish == "" {
			return false
		}
		if r.turnEnded == nil {
			s.release(r)
		} else {
			r.turnEnded <- struct{}{}
		}
		return true
	})
}

// release frees the pages of a row that has no more turns, and its prompt's pages if no other row needs them.
func (s *scheduler) release(r *row) {
	if r.reserved {
		s.freed = append(s.freed, r.own.Pages...)
		s.reserved -= nn.Pages(r.limit)
	}
	r.shared.users--
	if r.shared.users == 0 {
		s.freed = append(s.freed, r.shared.Pages...)
		s.reserved -= len(r.shared.Pages)
	}
}
