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
	slots   chan struct{} // holds one value for each row that is being checked
	timeout time.Duration // the time allowed for one row; 0 means no limit
	// starting lets one batch start all of its rows before the next batch starts any, so that batches end in order.
	starting sync.Mutex
	// idle passes work to goroutines that have finished a row. They are reused because a new goroutine
	// would have to grow its stack, which takes as long as checking a plain number.
	idle chan func()
}

func newPool(jobs int, timeout time.Duration) *pool {
	return &pool{slots: make(chan struct{}, jobs), timeout: timeout, idle: make(chan func())}
}

// parallelize returns a verifier that calls inner on one row at a time. A slow row then delays no other row,
// and a crash costs only its own row.
func (p *pool) parallelize(inner verifier.Verifier) verifier.Verifier {
	return pooledVerifier{pool: p, inner: inner}
}

type pooledVerifier struct {
	pool  *pool
	inner verifier.Verifier
}

func (v pooledVerifier) Purpose() verifier.Purpose { return verifier.PurposeOf(v.inner) }

func (v pooledVerifier) Verify(rows *format.Batch) ([]verifier.Verdict, error) {
	verdicts := make([]verifier.Verdict, rows.Len())
	errs := make([]error, rows.Len())
	var running sync.WaitGroup
	var anyError atomic.Bool

	v.pool.starting.Lock()
	for i := 0; i < rows.Len() && !anyError.Load(); i++ {
		v.pool.slots <- struct{}{}
		running.Add(1)
		var once sync.Once
		finish := func(verdict verifier.Verdict, err error) {
			once.Do(func() {
				verdicts[i] = verdict
				errs[i] = err
				if err != nil {
					anyError.Store(true)
				}
				<-v.pool.slots
				running.Done()
			})
		}
		v.pool.start(func() { v.verifyOne(rows.Slice(i, i+1), finish) })
	}
	v.pool.starting.Unlock()

	running.Wait()
	return verdicts, cmp.Or(errs...)
}

// verifyOne calls finish with the row's verdict, or with a failure after a panic or a timeout. Only the first
// call of finish counts. Go cannot stop a goroutine, so a check that has timed out is left running.
func (v pooledVerifier) verifyOne(row *format.Batch, finish func(verifier.Verdict, error)) {
	timeout := v.pool.timeout
	if timeout > 0 {
		timer := time.AfterFunc(timeout, func() {
			finish(verifier.Crashed(fmt.Sprintf("it gave no result within %v (--timeout)", timeout)), nil)
		})
		defer timer.Stop()
	}
	defer func() {
		crash := recover()
		if crash != nil {
			finish(verifier.Crashed(fmt.Sprintf("it crashed: %.300s", fmt.Sprint(crash))), nil)
		}
	}()
	verdicts, err := v.inner.Verify(row)
	if err != nil {
		finish(verifier.Verdict{}, err)
		return
	}
	finish(verdicts[0], nil)
}

// start gives work to an idle goroutine, or else to a new goroutine that afterwards waits for more work.
func (p *pool) start(work func()) {
	select {
	case p.idle <- work:
	default:
		go func() {
			work()
			for next := range p.idle {
				next()
			}
		}()
	}
}
