package generate

import "context"

// A batcher runs a scheduler's batches on a sampler's device.
type batcher struct {
	*scheduler
	sampler *Sampler
	unread  *call // with Overlap, the call that the device is working on
}

func (s *Sampler) newBatcher(size cacheSize) *batcher {
	b := &batcher{
		sampler:   s,
		scheduler: &scheduler{maxRows: s.MaxRows, tokensPerCall: s.TokensPerCall, needs: s.stateNeeds()},
	}
	b.resize(size)
	return b
}

// busy reports whether step has work to do.
func (b *batcher) busy() bool { return b.unfinished() > 0 || b.unread != nil }

// step launches the next call, and records the tokens of one call. With Overlap that is the call before,
// so the device has the next one to go on with while the host reads, schedules and uploads.
func (b *batcher) step(ctx context.Context) error {
	launched, err := b.launch(ctx)
	if err != nil {
		b.abandon()
		return err
	}
	if b.sampler.Overlap {
		launched, b.unread = b.unread, launched
	}
	return b.collect(launched)
}

// launch starts the prefill and the decoding of the next batch. It returns nil if there is none.
func (b *batcher) launch(ctx context.Context) (*call, error) {
	rows := b.nextBatch()
	if len(rows) == 0 {
		return nil, nil
	}
	if err := b.sampler.prefill(ctx, rows); err != nil {
		return nil, err
	}
	return b.sampler.decode(rows)
}

// collect waits for a call, which may be nil, and gives its rows their tokens.
func (b *batcher) collect(c *call) error {
	if c == nil {
		return nil
	}
	ended, err := b.sampler.recordCall(c)
	if err != nil {
		b.abandon()
		return err
	}
	for _, r := range ended {
		b.endTurn(r)
	}
	return nil
}

// flush collects the call that is under way, if there is one.
func (b *batcher) flush() error {
	c := b.unread
	b.unread = nil
	return b.collect(c)
}

// abandon frees the KV cache after an error. It may hold NaN, which an attention weight of 0 would not cancel later.
func (b *batcher) abandon() {
	b.close()
	b.sampler.Free()
}

// close drops the results of the call that is under way, if there is one.
func (b *batcher) close() {
	if b.unread != nil {
		b.unread.results.Free()
		b.unread = nil
	}
}
