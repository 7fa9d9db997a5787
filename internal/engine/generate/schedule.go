package generate

import (
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/gather"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// prefix is all of a prompt but its last token, computed once for the rows that share it.
// Each row starts with that last token, so its first step is like every other.
type prefix struct {
	nn.Sequence
	tokens []int32
	users  int // rows that have not finished, waiting ones too
	cached bool
}

type row struct {
	Request
	*Rollout
	prefix *prefix
	own    nn.Sequence // the prompt's last token, then the completion
	limit  int         // of the completion's length
	end    int         // likewise, in this turn
	tail   []byte      // the end of its text, for stop strings
	stops  []string    // besides the settings'
	holds  bool        // it has been promised its pages
	known  int         // how many tokens of own have their keys in the cache
	// paused, if the row has further turns, is told of the end of each.
	paused chan struct{}
}

// fed is the token at a place of own.
func (r *row) fed(at int) int32 {
	if at == 0 {
		return r.Prompt[len(r.Prompt)-1]
	}
	return r.Tokens[at-1]
}

// context is what the token at this place of own attends to.
func (r *row) context(at int) nn.Context {
	return nn.Context{
		Shared: nn.Span{Sequence: &r.prefix.Sequence, To: len(r.prefix.tokens)},
		Own:    nn.Span{Sequence: &r.own, To: at + 1},
	}
}

// demand is how many more pages the cache must be able to give if the row starts now.
func (r *row) demand() int {
	if r.holds {
		return 0
	} else if r.prefix.cached {
		return nn.Pages(r.limit)
	}
	return nn.Pages(r.limit) + nn.Pages(len(r.prefix.tokens))
}

// scheduler decides which rows are in the batch and which pages they hold. It touches no tensors.
type scheduler struct {
	waiting, active []*row
	maxRows, pages  int
	stride          int     // tokens that a row may gain before the next admit
	promised        int     // pages that the active rows may come to need, so that none is ever evicted
	free            []int32 // used before: these go first, so that memory follows the tokens in use
	fresh           int32   // the first page that was never used
}

// newRows makes the rows for requests. Rows with the same prompt share it, and are put side by side.
func newRows(requests []Request, rollouts []Rollout, limit func(Request) int) []*row {
	rows := make([]*row, len(requests))
	for i, request := range requests {
		rows[i] = &row{Request: request, Rollout: &rollouts[i], limit: limit(request), end: limit(request)}
	}
	groups := gather.By(rows, func(r *row) string { return model.Key(r.Prompt) })
	for _, group := range groups {
		shared := &prefix{tokens: group[0].Prompt[:len(group[0].Prompt)-1], users: len(group)}
		for _, r := range group {
			r.prefix = shared
		}
	}
	return slices.Concat(groups...)
}

// pagesFor gives enough pages for any maxRows of rows at once, and enough for any one of them.
func pagesFor(rows []*row, maxRows int) (wanted, needed int) {
	var own, shared []int
	for i, r := range rows {
		own, needed = append(own, nn.Pages(r.limit)), max(needed, r.demand())
		if i == 0 || r.prefix != rows[i-1].prefix {
			shared = append(shared, nn.Pages(len(r.prefix.tokens)))
		}
	}
	for _, sizes := range [][]int{own, shared} {
		slices.Sort(sizes)
		for _, size := range sizes[max(0, len(sizes)-maxRows):] {
			wanted += size
		}
	}
	return wanted, needed
}

// admit fills the batch, and returns the prefixes that must be computed before its next step.
func (s *scheduler) admit() []*prefix {
	var started []*prefix
	// A pass for prefixes reads all the weights, so it waits until it can serve several rows.
	worthAPass := s.maxRows-len(s.active) >= min(len(s.waiting), (s.maxRows+7)/8)
	for len(s.waiting) > 0 && len(s.active) < s.maxRows {
		r := s.waiting[0]
		if s.promised+r.demand() > s.pages || !r.prefix.cached && !worthAPass {
			break
		}
		s.promised, r.holds = s.promised+r.demand(), true
		if !r.prefix.cached {
			r.prefix.cached = true
			s.grow(&r.prefix.Sequence, len(r.prefix.tokens))
			started = append(started, r.prefix)
		}
		s.waiting, s.active = s.waiting[1:], append(s.active, r)
	}
	for _, r := range s.active {
		s.grow(&r.own, min(r.limit, len(r.Tokens)+s.stride))
	}
	return started
}

func (s *scheduler) grow(sequence *nn.Sequence, tokens int) {
	for len(sequence.Pages) < nn.Pages(tokens) {
		page := s.fresh
		if last := len(s.free) - 1; last >= 0 {
			page, s.free = s.free[last], s.free[:last]
		} else {
			s.fresh++
		}
		sequence.Pages = append(sequence.Pages, page)
	}
}

// retire takes the rows that have finished their turn out of the batch.
func (s *scheduler) retire() {
	s.active = slices.DeleteFunc(s.active, func(r *row) bool {
		switch {
		case r.Finish == "":
			return false
		case r.paused == nil:
			s.release(r)
		default:
			r.paused <- struct{}{}
		}
		return true
	})
}

// release frees the pages of a row that has no more turns.
func (s *scheduler) release(r *row) {
	if r.holds {
		s.free, s.promised = append(s.free, r.own.Pages...), s.promised-nn.Pages(r.limit)
	}
	if r.prefix.users--; r.prefix.users == 0 {
		s.free, s.promised = append(s.free, r.prefix.Pages...), s.promised-len(r.prefix.Pages)
	}
}
