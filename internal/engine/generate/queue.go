package generate

import (
	"context"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// A queue holds an [Engine]'s sessions on one sampler. Only Serve's goroutine touches it.
type queue struct {
	sampler      *Sampler
	batch        *scheduler
	rows         []*row                   // the rows of all open sessions, including paused sessions
	prompts      map[string]*sharedPrompt // keyed by [model.Key]
	expectedRows int
}

func newQueue(sampler *Sampler, expectedRows int) *queue {
	sampler.fitDevice()
	return &queue{
		sampler:      sampler,
		batch:        sampler.newScheduler(nil),
		prompts:      map[string]*sharedPrompt{},
		expectedRows: expectedRows,
	}
}

func (q *queue) open(r *row) {
	key := model.Key(r.Prompt)
	if q.prompts[key] == nil {
		q.prompts[key] = newSharedPrompt(r.Prompt)
	}
	r.shared = q.prompts[key]
	r.shared.users++
	q.rows = append(q.rows, r)
}

// enqueue queues a row for its next turn. A row that already holds pages goes first, because it needs no more,
// and rows that wait for pages may need it to finish.
func (q *queue) enqueue(r *row) {
	if r.reserved {
		q.batch.waiting = slices.Insert(q.batch.waiting, 0, r)
	} else {
		q.batch.waiting = append(q.batch.waiting, r)
	}
}

func (q *queue) close(r *row) {
	q.rows = slices.DeleteFunc(q.rows, func(other *row) bool { return other == r })
	q.batch.release(r)
	if r.shared.users == 0 {
		delete(q.prompts, model.Key(r.Prompt))
	}
}

// step gives each row of the batch its next tokens, and reports whether there were any rows.
func (q *queue) step(ctx context.Context) (sampled bool, err error) {
	if err := q.growCache(); err != nil {
		return false, err
	}
	admitted := q.batch.admit()
	if len(q.batch.active) == 0 {
		return false, nil
	}
	return true, q.sampler.step(ctx, q.batch, admitted)
}

// growCache enlarges the KV cache if a row is waiting for pages, and CacheTokens allows more.
func (q *queue) growCache() error {
	if len(q.batch.waiting) == 0 || q.batch.hasRoomFor(q.batch.waiting[0]) {
		return nil
	}
	var wanted, needed int
	for _, r := range q.rows {
		wanted += nn.Pages(r.limit)
		needed = max(needed, nn.Pages(r.limit)+nn.Pages(len(r.shared.tokens)))
	}
	for _, prompt := range q.prompts {
		wanted += nn.Pages(len(prompt.tokens))
	}
	// Each size of the cache compiles its own programs, so grow once for all expected sessions, not only the open ones.
	wanted = max(wanted, wanted*q.expectedRows/len(q.rows))
	pages := max(needed, min(wanted, nn.Pages(q.sampler.CacheTokens)))
	if pages <= q.sampler.pages {
		return nil
	}
	err := q.sampler.reserve(pages)
	q.evictAll()
	return err
}

// evictAll empties the KV cache. Each unfinished row is prefilled again when it is next admitted.
func (q *queue) evictAll() {
	for _, r := range q.rows {
		r.own.Pages = nil
		r.reserved = false
		r.cached = 0
		r.shared.Pages = nil
		r.shared.cached = false
	}
	q.batch = q.sampler.newScheduler(slices.Concat(q.batch.active, q.batch.waiting))
}
