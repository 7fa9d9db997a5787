package generate

// This file decides which rows run. preempt.go decides who gives up pages when there are too few.

import (
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/gather"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// A row is admitted only if all rows could then grow for a while, or it would soon be preempted. That while is
// minHeadroom tokens, or a share of the tokens that the row must prefill, so that each prefill buys some decoding.
const (
	minHeadroom   = 64
	headroomShare = 4
)

// A scheduler decides which rows are in the batch, and which pages of the KV cache they hold. It touches no tensors.
//
// A row holds pages only for the tokens that it has, and those of its next call. When the pages run out, the youngest
// row is preempted: it loses its pages, and is prefilled again later. The cache must be large enough for any one row.
// The oldest row can thus always go on, and so every row finishes.
type scheduler struct {
	maxRows       int
	tokensPerCall int
	pool          pagePool
	states        pagePool // the slots of a hybrid model's recurrent states
	needs         stateNeeds

	// These three lists have the oldest row first.
	waiting []*row
	running []*row
	idle    []*row // the rows that hold pages and do not run: they are between turns, or wait for a place in the batch

	unusedPrompts []*sharedPrompt // prompts that hold pages only for rows that have none
	steps         int             // the decoding steps so far, which are the scheduler's clock
}

func (s *scheduler) unfinished() int { return len(s.waiting) + len(s.running) }

// enqueue makes a row wait for its next turn.
func (s *scheduler) enqueue(r *row) { s.waiting = insertByAge(s.waiting, r) }

// nextBatch returns the rows of the next call, with the pages that they need for it. Rows of one prompt are side by
// side, which lets attention read the prompt once. The caller must prefill what they have not cached.
func (s *scheduler) nextBatch() []*row {
	s.steps += s.tokensPerCall
	s.resume()
	if preempted := s.growRunning(); !preempted {
		s.admit()
	}
	// A row whose last tokens are already being sampled only waits for them.
	batch := slices.DeleteFunc(slices.Clone(s.running), func(r *row) bool { return r.planned() == r.turnEnd })
	return slices.Concat(gather.By(batch, func(r *row) *sharedPrompt { return r.shared })...)
}

// resume lets the waiting rows that still have their pages run. They go before older rows, which may need them to end.
func (s *scheduler) resume() {
	if len(s.idle) == 0 {
		return
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(r *row) bool {
		if !r.holdsPages() || len(s.running) == s.maxRows {
			return false
		}
		s.idle = withoutRow(s.idle, r)
		s.running = insertByAge(s.running, r)
		return true
	})
}

// growRunning gives each running row the pages for its next call, and reports whether that preempted any of them.
func (s *scheduler) growRunning() (preempted bool) {
	before := len(s.running)
	for i := 0; i < len(s.running); {
		r := s.running[i]
		tokens := s.lengthAfterCall(r)
		if missingPages(&r.own, tokens) > s.pool.free() {
			s.reclaim() // this may preempt r itself, and then the loop ends
			continue
		}
		s.pool.grow(&r.own, tokens)
		i++
	}
	return len(s.running) < before
}

// admit starts waiting rows, oldest first. No row passes one that does not fit, so a long row cannot starve.
func (s *scheduler) admit() {
	// A prefill reads all the weights, so it waits until there is room for an eighth of a batch.
	worthPrefilling := s.maxRows-len(s.running) >= min(len(s.waiting), (s.maxRows+7)/8)
	for len(s.waiting) > 0 && len(s.running) < s.maxRows {
		r := s.waiting[0]
		if !r.shared.cached && !worthPrefilling || !s.makeRoomFor(r) {
			return
		}
		s.waiting = s.waiting[1:]
		s.running = insertByAge(s.running, r)
		s.unusedPrompts = without(s.unusedPrompts, r.shared)
		r.shared.holders++
		s.giveStates(r)
		s.pool.grow(&r.shared.Sequence, len(r.shared.tokens))
		s.pool.grow(&r.own, s.lengthAfterCall(r))
	}
}

// hasRoomFor reports whether the free pages hold a row that has none yet, and the headroom of all rows.
func (s *scheduler) hasRoomFor(r *row) bool {
	headroom := nn.Pages(max(minHeadroom, len(r.Tokens)/headroomShare))
	pages := missingPages(&r.shared.Sequence, len(r.shared.tokens))
	pages += min(nn.Pages(s.lengthAfterCall(r))+headroom, nn.Pages(r.limit))
	for _, holders := range [][]*row{s.running, s.idle} {
		for _, holder := range holders {
			pages += min(headroom, missingPages(&holder.own, holder.limit))
		}
	}
	return pages <= s.pool.free()
}

// lengthAfterCall is how many tokens a row has after its next call, unless it stops before.
func (s *scheduler) lengthAfterCall(r *row) int { return min(r.turnEnd, r.planned()+s.tokensPerCall) }

// endTurn takes a row whose turn has ended out of the batch. A session keeps its pages for its next turn.
func (s *scheduler) endTurn(r *row) {
	r.dropPending()
	if r.turnEnded == nil {
		s.release(r)
		return
	}
	s.unlist(r)
	if r.holdsPages() {
		r.pausedAt = s.steps
		s.idle = insertByAge(s.idle, r)
	}
	r.turnEnded <- struct{}{}
}

// release frees the pages of a row that has no more turns, and its prompt's pages if no other row needs them.
func (s *scheduler) release(r *row) {
	s.unlist(r)
	s.evict(r)
	r.shared.users--
	if r.shared.users == 0 {
		s.evictPrompt(r.shared)
	}
}

// unlist removes a row from the batch or the queue. A row can end in the queue, if it was preempted during its call.
func (s *scheduler) unlist(r *row) {
	s.running = withoutRow(s.running, r)
	s.waiting = withoutRow(s.waiting, r)
}

func byAge(a, b *row) int { return a.arrival - b.arrival }

func insertByAge(rows []*row, r *row) []*row {
	i, _ := slices.BinarySearchFunc(rows, r, byAge)
	return slices.Insert(rows, i, r)
}

// withoutRow removes r, if it is there, from rows that are sorted by age.
func withoutRow(rows []*row, r *row) []*row {
	if i, found := slices.BinarySearchFunc(rows, r, byAge); found {
		return slices.Delete(rows, i, i+1)
	}
	return rows
}

func without[T comparable](items []T, item T) []T {
	return slices.DeleteFunc(items, func(other T) bool { return other == item })
}
