package compose

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/verifier"
)

// A pool checks a fixed number of rows at once, whichever batches and verifiers they belong to.
type pool struct {
	slots   chan struct{}
	timeout time.Duration // for one row; 0 leaves it to the verifier
	turn    sync.Mutex    // lets one batch start all of its rows before the next starts any
}

func newPool(jobs int, timeout time.Duration) *pool {
	return &pool{slots: make(chan struct{}, jobs), timeout: timeout}
}

// spread calls verify on one row at a time, so that a slow row holds up no other, and a crash costs
// only its own row.
func (p *pool) spread(verify verifier.Verifier) verifier.Verifier {
	return func(rows *format.Batch) ([]verifier.Verdict, error) {
		verdicts, errs := make([]verifier.Verdict, rows.Len()), make([]error, rows.Len())
		var running sync.WaitGroup
		var broken atomic.Bool
		p.turn.Lock()
		for i := 0; i < rows.Len() && !broken.Load(); i++ {
			p.slots <- struct{}{}
			running.Add(1)
			var once sync.Once
			go p.check(verify, rows.Slice(i, i+1), func(verdict verifier.Verdict, err error) {
				once.Do(func() {
					if verdicts[i], errs[i] = verdict, err; err != nil {
						broken.Store(true)
					}
					<-p.slots
					running.Done()
				})
			})
		}
		p.turn.Unlock()
		running.Wait()
		return verdicts, cmp.Or(errs...)
	}
}

// check calls finish at least once, and the first call counts. A goroutine cannot be stopped, so
// one that is out of time is left behind.
func (p *pool) check(verify verifier.Verifier, row *format.Batch, finish func(verifier.Verdict, error)) {
	fail := func(reason string) { finish(verifier.Verdict{Reason: reason, Failed: true}, nil) }
	if p.timeout > 0 {
		defer time.AfterFunc(p.timeout, func() { fail(fmt.Sprintf("it gave no result within %v (--timeout)", p.timeout)) }).Stop()
	}
	defer func() {
		if crash := recover(); crash != nil {
			fail(fmt.Sprintf("it crashed: %.300v", fmt.Sprint(crash)))
		}
	}()
	verdicts, err := verify(row)
	if err != nil {
		finish(verifier.Verdict{}, err)
		return
	}
	finish(verdicts[0], nil)
}
