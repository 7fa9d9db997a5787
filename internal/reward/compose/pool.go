package compose

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// A pool checks a fixed number of rows at once, whichever batches and verifiers they belong to.
type pool struct {
	slots   chan struct{}
	timeout time.Duration // for one row; 0 leaves it to the verifier
	turn    sync.Mutex    // lets one batch start all of its rows before the next starts any
	// idle reaches the goroutines that have finished a row. A new one would grow its stack again,
	// which takes as long as checking a plain number.
	idle chan func()
}

func newPool(jobs int, timeout time.Duration) *pool {
	return &pool{slots: make(chan struct{}, jobs), timeout: timeout, idle: make(chan func())}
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
			finish := func(verdict verifier.Verdict, err error) {
				once.Do(func() {
					if verdicts[i], errs[i] = verdict, err; err != nil {
						broken.Store(true)
					}
					<-p.slots
					running.Done()
				})
			}
			p.start(func() { p.check(verify, rows.Slice(i, i+1), finish) })
		}
		p.turn.Unlock()
		running.Wait()
		return verdicts, cmp.Or(errs...)
	}
}

// start gives work to an idle goroutine, or to a new one that then waits for more.
func (p *pool) start(work func()) {
	select {
	case p.idle <- work:
	default:
		go func() {
			for ; ; work = <-p.idle {
				work()
			}
		}()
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
