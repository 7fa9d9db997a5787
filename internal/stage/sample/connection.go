package sample

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rlpipe/rlpipe/internal/cluster/server"
)

// An endpoint is a server, and how the stage talks to it.
type endpoint struct {
	client      *server.Client
	extraArgs   server.Body // added to each request
	concurrency int
}

// A connection sends one actor's requests to an endpoint. It is safe for concurrent use.
type connection struct {
	endpoint
	sampling Sampling
	slots    chan struct{} // holds a value for each request under way
}

func (e endpoint) connect(sampling Sampling) *connection {
	return &connection{endpoint: e, sampling: sampling, slots: make(chan struct{}, e.concurrency)}
}

// takeSlot waits until another request may be sent.
func (c *connection) takeSlot() (release func()) {
	c.slots <- struct{}{}
	return func() { <-c.slots }
}

// body adds the sampling settings to a prompt. The completion also ends at moreStops.
func (c *connection) body(served server.Model, seed uint64, prompt server.Body, moreStops []string) server.Body {
	settings := server.Sampling{
		Temperature: c.sampling.Temperature,
		TopP:        c.sampling.TopP,
		TopK:        c.sampling.TopK,
		MaxTokens:   c.sampling.MaxTokens,
		Stop:        slices.Concat(c.sampling.Stop, moreStops),
		Extra:       c.extraArgs,
	}
	return settings.Request(served, seed, prompt)
}

// forEach calls request concurrently for the numbers from 0 to n-1, and stops at the first error.
// Each completion gets a request of its own, because servers differ in how they seed several in one.
func (c *connection) forEach(
	ctx context.Context, n int, progress func(done int), request func(ctx context.Context, i int) error,
) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(c.concurrency)
	countOne := counter(progress)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error {
			if err := request(groupCtx, i); err != nil {
				return err
			}
			countOne()
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// counter returns a function that tells progress how often it has been called. Any goroutine may call it.
func counter(progress func(done int)) (countOne func()) {
	var mu sync.Mutex
	done := 0
	return func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		progress(done)
	}
}
