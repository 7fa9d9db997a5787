package cli

import (
	"fmt"
	"sync"
	"time"
)

// How long a Progress waits before it first shows, and between updates.
const (
	terminalInterval = 200 * time.Millisecond
	logInterval      = 15 * time.Second
)

// A Progress shows how far a piece of work is: in place on a terminal, as an
// occasional plain line in a log, and not at all with --quiet or when the work
// is quick. It is safe for concurrent use.
type Progress struct {
	log   *log
	label string
	unit  string
	now   func() time.Time // tests replace it

	mu        sync.Mutex
	done      int64
	total     int64
	start     time.Time
	lastShown time.Time
}

// Progress starts to show work, as in "label: 12 of 64 rows". Unit is a plural
// noun. Total is 0 if it is not known.
func (s *Stage) Progress(label, unit string, total int64) *Progress {
	now := time.Now()
	return &Progress{log: &s.log, label: label, unit: unit, now: time.Now, total: total, start: now, lastShown: now}
}

// Add counts n more units as done.
func (p *Progress) Add(n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += n
	p.update()
}

// Set replaces both counts.
func (p *Progress) Set(done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = done
	p.total = total
	p.update()
}

// Done takes the progress off the terminal.
func (p *Progress) Done() { p.log.eraseProgress() }

// update shows the progress if that is due. The caller holds p.mu.
func (p *Progress) update() {
	interval := logInterval
	show := p.log.print
	if p.log.isTerminal {
		interval = terminalInterval
		show = p.log.showProgress
	}
	now := p.now()
	if !p.log.quiet && now.Sub(p.lastShown) >= interval {
		p.lastShown = now
		show(p.text(now.Sub(p.start)))
	}
}

func (p *Progress) text(elapsed time.Duration) string {
	if p.total <= 0 {
		return fmt.Sprintf("%s: %d %s in %s", p.label, p.done, p.unit, elapsed.Round(time.Second))
	}
	text := fmt.Sprintf("%s: %d of %d %s (%d%%)", p.label, p.done, p.total, p.unit, 100*p.done/p.total)
	if p.done > 0 && p.done < p.total {
		left := time.Duration(float64(elapsed) * float64(p.total-p.done) / float64(p.done))
		text += fmt.Sprintf(", %s left", left.Round(time.Second))
	}
	return text
}
