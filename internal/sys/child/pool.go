package child

import (
	"sync"
	"time"
)

// A Pool lends programs to one user at a time. The zero value needs only Start.
type Pool struct {
	Start func() (*Dialogue, error)
	// Wait is how long a user waits for a program that is lent out, before another is started.
	Wait time.Duration

	mu       sync.Mutex
	idle     []*Dialogue
	lent     int
	starting sync.Mutex // has those who waited in vain start theirs one by one, while others may come back
}

// Take returns a program, which must be given to Return or Discard.
func (p *Pool) Take() (*Dialogue, error) {
	if p.Wait > 0 {
		p.starting.Lock()
		defer p.starting.Unlock()
	}
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		p.mu.Lock()
		if last := len(p.idle) - 1; last >= 0 {
			d := p.idle[last]
			p.idle, p.lent = p.idle[:last], p.lent+1
			p.mu.Unlock()
			return d, nil
		}
		another := p.lent == 0 || time.Since(began) >= p.Wait
		if p.mu.Unlock(); another {
			break
		}
	}
	d, err := p.Start()
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.lent++
	}
	return d, err
}

// Return takes back a program that can answer again.
func (p *Pool) Return(d *Dialogue) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle, p.lent = append(p.idle, d), p.lent-1
}

// Discard ends a program that cannot.
func (p *Pool) Discard(d *Dialogue) {
	d.Stop(0)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lent--
}

// Close ends the programs that are idle. Others end with this process.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	var closing sync.WaitGroup
	for _, d := range p.idle {
		closing.Go(func() { d.Stop(ExitTime) })
	}
	closing.Wait()
	p.idle = nil
}
