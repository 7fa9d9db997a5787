package generate

// This file has the scheduler's ways to free pages. All that it evicts is prefilled again when it is next needed.

import "slices"

// patience is how many decoding steps a paused session keeps its pages while another row waits to start.
// Without it, sessions with a quick environment would evict each other at every turn.
const patience = 64

// reclaim frees some pages for a running row. It takes them from a running row only if nothing else holds any.
func (s *scheduler) reclaim() {
	switch {
	case len(s.unusedPrompts) > 0:
		s.evictPrompt(s.unusedPrompts[0])
	case len(s.idle) > 0:
		s.evict(s.idle[len(s.idle)-1])
	default:
		s.preemptYoungest()
	}
}

// makeRoomFor evicts what is not in use until a waiting row fits, and reports whether it does.
func (s *scheduler) makeRoomFor(r *row) bool {
	for !s.hasRoomFor(r) || !s.hasStatesFor(r) {
		if !s.hasStatesFor(r) && s.dropSpentState(r.shared) {
			continue
		}
		prompt := slices.IndexFunc(s.unusedPrompts, func(p *sharedPrompt) bool { return p != r.shared })
		if prompt >= 0 {
			s.evictPrompt(s.unusedPrompts[prompt])
			continue
		}
		victim := s.overdueSession()
		if victim == nil {
			return false
		}
		s.evict(victim)
	}
	return true
}

// overdueSession returns the youngest paused session that must make way for a waiting row, or nil.
// If nothing runs, any of them must, because it may be waiting for that very row.
func (s *scheduler) overdueSession() *row {
	for _, r := range slices.Backward(s.idle) {
		if len(s.running) == 0 || s.steps-r.pausedAt > patience {
			return r
		}
	}
	return nil
}

// preemptYoungest sends the running row that came last back to the queue. Mostly it has the least to prefill again.
func (s *scheduler) preemptYoungest() {
	r := s.running[len(s.running)-1]
	s.running = s.running[:len(s.running)-1]
	s.evict(r)
	s.enqueue(r)
}

// resize empties the cache, which then has the given size.
func (s *scheduler) resize(size cacheSize) {
	for s.pool.free() < s.pool.size {
		s.reclaim()
	}
	s.pool = pagePool{size: size.pages}
	s.states = pagePool{size: size.states}
}

// evict frees the cache of a row that does not run. It reads none of the row's tokens, which a paused session owns.
func (s *scheduler) evict(r *row) {
	if !r.holdsPages() {
		return
	}
	s.idle = withoutRow(s.idle, r)
	s.pool.release(&r.own.Pages)
	s.states.release(&r.states)
	r.cached = 0
	r.checkpointed = 0
	r.shared.holders--
	if r.shared.holders == 0 {
		s.unusedPrompts = append(s.unusedPrompts, r.shared)
	}
}

func (s *scheduler) evictPrompt(prompt *sharedPrompt) {
	s.unusedPrompts = without(s.unusedPrompts, prompt)
	s.pool.release(&prompt.Pages)
	s.states.release(&prompt.states)
	prompt.cached = false
}
