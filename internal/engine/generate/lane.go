package generate

import (
	"context"
	"slices"

	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// A lane is the threads of one sampler at a Desk.
type lane struct {
	*Sampler
	plan     scheduler
	open     []*row
	prefixes map[string]*prefix
	expected int // threads at once
}

// step gives each thread of the batch its next tokens, and tells whether there were any.
func (l *lane) step(ctx context.Context) (ran bool, err error) {
	if err := l.fitCache(); err != nil {
		return false, err
	}
	started := l.plan.admit()
	if len(l.plan.active) == 0 {
		return false, nil
	}
	return true, l.advance(ctx, &l.plan, started)
}

// fitCache grows the cache if a thread is waiting for pages, and the settings allow more.
func (l *lane) fitCache() error {
	if len(l.plan.waiting) == 0 || l.plan.promised+l.plan.waiting[0].demand() <= l.pages {
		return nil
	}
	wanted, needed := 0, 0
	for _, r := range l.open {
		wanted, needed = wanted+nn.Pages(r.limit), max(needed, nn.Pages(r.limit)+nn.Pages(len(r.prefix.tokens)))
	}
	for _, shared := range l.prefixes {
		wanted += nn.Pages(len(shared.tokens))
	}
	// Each size of the cache has programs of its own, so it allows for the threads that are yet to come.
	wanted = max(needed, min(max(wanted, wanted*l.expected/len(l.open)), nn.Pages(l.CacheTokens)))
	if wanted <= l.pages {
		return nil
	}
	l.evict()
	err := l.reserve(wanted)
	l.plan.pages = l.pages
	return err
}

// evict empties the cache. Threads that go on have their keys computed again.
func (l *lane) evict() {
	for _, r := range l.open {
		r.own.Pages, r.holds, r.known, r.prefix.Pages, r.prefix.cached = nil, false, 0, nil, false
	}
	l.plan = scheduler{waiting: slices.Concat(l.plan.active, l.plan.waiting), maxRows: l.MaxRows, stride: l.Stride, pages: l.pages}
}
