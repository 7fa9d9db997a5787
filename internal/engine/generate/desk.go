package generate

import (
	"context"
	"slices"
	"time"

	"github.com/rlpipe/rlpipe/internal/engine/model"
)

const (
	// gathering is how long the desk waits for more threads to ask, so that they share a pass.
	gathering = time.Millisecond
	// patience is how long a thread waits for pages that only paused threads hold, before they lose them.
	patience = 200 * time.Millisecond
)

// A Desk samples for threads that pause between turns, and keeps their keys meanwhile. Each thread
// is for one goroutine, and Serve does all the work on the device.
type Desk struct {
	threads int
	orders  chan func()
	lanes   []*lane
}

// NewDesk returns a desk for about so many threads at once.
func NewDesk(threads int) *Desk { return &Desk{threads: threads, orders: make(chan func(), 4*threads)} }

// A Thread is a completion that is sampled in turns. Its tokens only ever grow.
type Thread struct {
	Rollout // Finish is that of the last turn; tokens that were given have a log-probability and entropy of 0

	desk *Desk
	lane *lane
	row  *row
}

// Open starts a thread of at most limit tokens, which must fit the model's context after the prompt.
func (d *Desk) Open(ctx context.Context, s *Sampler, prompt []int32, seed uint64, limit int) *Thread {
	t := &Thread{desk: d}
	t.row = &row{Request: Request{Prompt: prompt, Seed: seed}, Rollout: &t.Rollout, limit: limit, paused: make(chan struct{}, 1)}
	d.order(ctx, func() {
		t.lane = d.laneOf(s)
		key := model.Key(prompt)
		if t.lane.prefixes[key] == nil {
			t.lane.prefixes[key] = &prefix{tokens: prompt[:len(prompt)-1]}
		}
		t.row.prefix, t.lane.open = t.lane.prefixes[key], append(t.lane.open, t.row)
		t.row.prefix.users++
	})
	return t
}

// order drops work once ctx is cancelled. A select alone might drop a thread's Open and still take its
// Continue, as it picks at random among the cases that are ready.
func (d *Desk) order(ctx context.Context, work func()) {
	if ctx.Err() != nil {
		return
	}
	select {
	case d.orders <- work:
	case <-ctx.Done():
	}
}

func (d *Desk) laneOf(s *Sampler) *lane {
	if at := slices.IndexFunc(d.lanes, func(l *lane) bool { return l.Sampler == s }); at >= 0 {
		return d.lanes[at]
	}
	s.fitDevice()
	d.lanes = append(d.lanes, &lane{Sampler: s, plan: scheduler{maxRows: s.MaxRows, stride: s.Stride, pages: s.pages}, prefixes: map[string]*prefix{}, expected: d.threads})
	return d.lanes[len(d.lanes)-1]
}

// Give appends tokens that were not sampled.
func (r *Rollout) Give(tokens []int32) {
	zeros := make([]float32, len(tokens))
	r.Tokens, r.LogProbs, r.Entropy = append(r.Tokens, tokens...), append(r.LogProbs, zeros...), append(r.Entropy, zeros...)
}

// Continue samples a turn of 1 to most tokens, for which the thread must have room. It also ends at
// any of stops. After an error the thread is of no use.
func (t *Thread) Continue(ctx context.Context, most int, stops []string) error {
	t.desk.order(ctx, func() {
		r, plan := t.row, &t.lane.plan
		if r.end, r.stops, r.tail, r.Finish = len(r.Tokens)+most, stops, nil, ""; r.holds {
			plan.waiting = slices.Insert(plan.waiting, 0, r) // it needs no pages, and will give some back
		} else {
			plan.waiting = append(plan.waiting, r)
		}
	})
	select {
	case <-t.row.paused:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close frees the thread's pages.
func (t *Thread) Close(ctx context.Context) {
	t.desk.order(ctx, func() {
		l := t.lane
		l.open = slices.DeleteFunc(l.open, func(r *row) bool { return r == t.row })
		if l.plan.release(t.row); t.row.prefix.users == 0 {
			delete(l.prefixes, model.Key(t.row.Prompt))
		}
	})
}

// Serve samples until done is closed.
func (d *Desk) Serve(ctx context.Context, done <-chan struct{}) error {
	for busy := false; ; {
		if !busy {
			select {
			case work := <-d.orders:
				work()
			case <-time.After(patience):
				for _, l := range d.lanes {
					if len(l.plan.waiting) > 0 {
						l.evict()
					}
				}
			case <-done:
				return nil
			case <-ctx.Done():
			}
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		d.takeOrders(!busy)
		busy = false
		for _, l := range d.lanes {
			ran, err := l.step(ctx)
			if busy = busy || ran; err != nil {
				return err
			}
		}
	}
}

// takeOrders goes on for as long as they come in quick succession.
func (d *Desk) takeOrders(expected bool) {
	for expected = expected || len(d.orders) > 0; expected; {
		select {
		case work := <-d.orders:
			work()
		case <-time.After(gathering):
			return
		}
	}
}
