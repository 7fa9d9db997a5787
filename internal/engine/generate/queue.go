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
	rows         []*row                   // of all open sessions, paused ones too
	prompts      map[string]*sharedPrompt // by [model.Key]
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

// enqueue has a row wait for its next turn. One that has its pages goes first, as it will give some back.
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

// growCache enlarges the cache if a row is waiting for pages, and the settings allow more.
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
	// Each size of the cache has programs of its own, so this allows for the sessions that are yet to come.
	wanted = max(wanted, wanted*q.expectedRows/len(q.rows))
	pages := max(needed, min(wanted, nn.Pages(q.sampler.CacheTokens)))
	if pages <= q.sampler.pages {
		return nil
	}
	err := q.sampler.reserve(pages)
	q.evictAll()
	return err
}

// evictAll empties the cache. Rows that go on are prefilled again.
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
