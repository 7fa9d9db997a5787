package cli

import (
	"strings"
	"testing"
	"time"
)

func TestProgressSuitsALogOrATerminal(t *testing.T) {
	for name, c := range map[string]struct {
		terminal, quiet bool
		total           int64
		want            string // with ^ where a line is erased
	}{
		"log":           {total: 4, want: "s: work: 2 of 4 rows (50%), 20s left\ns: note\n"},
		"log, no total": {want: "s: work: 2 rows in 20s\ns: note\n"},
		"quiet":         {quiet: true},
		"terminal": {
			terminal: true,
			want:     "^s: work: 1 rows in 10s^s: work: 2 rows in 20s^s: note\n^s: work: 3 rows in 30s^",
		},
	} {
		var out strings.Builder
		s := newStage(Command{Name: "s"})
		s.log.out = &out
		s.log.isTerminal = c.terminal
		s.log.quiet = c.quiet
		p := s.Progress("work", "rows", c.total)
		clock := p.start
		p.now = func() time.Time {
			clock = clock.Add(10 * time.Second)
			return clock
		}
		p.Add(1)
		p.Add(1)
		s.Notef("note")
		p.Set(3, c.total)
		p.Done()
		got := strings.ReplaceAll(out.String(), eraseLine, "^")
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
