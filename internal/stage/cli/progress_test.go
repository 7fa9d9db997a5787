package cli

import (
	"strings"
	"testing"
	"time"
)

func TestProgress(t *testing.T) {
	for _, c := range []struct {
		terminal, quiet bool
		unit            string
		step, total     int64
		want            string
	}{
		{unit: "rows", step: 1, total: 4, want: "s: work: 2 of 4 rows (50%), 20s left\ns: note\n"},
		{unit: "rows", step: 1, want: "s: work: 2 rows in 20s\ns: note\n"},
		{unit: "rows", step: 1, quiet: true},
		{unit: "rows", step: 1, terminal: true, want: "^s: work: 1 rows in 10s^s: work: 2 rows in 20s^s: note\n^s: work: 3 rows in 30s^"},
	} {
		var out strings.Builder
		s := newStage(Command{Name: "s"})
		s.log.out, s.log.terminal, s.log.quiet = &out, c.terminal, c.quiet
		p := s.Progress("work", c.unit, c.total)
		clock := p.start
		p.now = func() time.Time { clock = clock.Add(10 * time.Second); return clock }
		p.Add(c.step)
		p.Add(c.step)
		s.Notef("note")
		p.Set(3*c.step, c.total)
		p.Done()
		if got := strings.ReplaceAll(out.String(), eraseLine, "^"); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
