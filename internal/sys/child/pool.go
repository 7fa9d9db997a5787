package child

import (
	"sync"
	"time"
)

// A Pool keeps running copies of a program, and lends each copy to one goroutine at a time. Start is the only
// required field.
type Pool struct {
	// Start starts one more copy.
	Start func() (*Dialogue, error)
	// Wait is how long Take waits for a busy copy to be returned before it starts a new copy.
	Wait time.Duration

	// taking lets only one goroutine at a time wait in Take. Otherwise all waiting goroutines would start new copies
	// at once, although a busy copy may be returned meanwhile.
	taking sync.Mutex

	mu   sync.Mutex // guards the fields below
	idle []*Dialogue
	busy int
}

// Take returns a copy of the program. The caller must pass it to Return or Discard.
func (p *Pool) Take() (*Dialogue, error) {
	if p.Wait > 0 {
		p.taking.Lock()
		defer p.taking.Unlock()
	}
	began := time.Now()
	for {
		d, anyBusy := p.takeIdle()
		if d != nil {
			return d, nil
		}
		if !anyBusy || time.Since(began) >= p.Wait {
			return p.startAnother()
		}
		time.Sleep(time.Millisecond)
	}
}

// takeIdle returns the copy that was used last, or nil if no copy is idle.
func (p *Pool) takeIdle() (d *Dialogue, anyBusy bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil, p.busy > 0
	}
	last := len(p.idle) - 1
	d = p.idle[last]
	p.idle = p.idle[:last]
	p.busy++
	return d, true
}

func (p *Pool) startAnother() (*Dialogue, error) {
	d, err := p.Start()
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy++
	return d, nil
}

// Return takes back a copy that can answer another request.
func (p *Pool) Return(d *Dialogue) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, d)
	p.busy--
}

// Discard kills a copy that has failed.
func (p *Pool) Discard(d *Dialogue) {
	d.Stop(0)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy--
}

// Close stops the idle copies. Busy copies end with this process.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	var stopping sync.WaitGroup
	for _, d := range p.idle {
		stopping.Go(func() { d.Stop(ExitTime) })
	}
	stopping.Wait()
	p.idle = nil
}
