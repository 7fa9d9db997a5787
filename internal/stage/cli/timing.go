package cli

import (
	"os"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/format"
)

// Spent notes the time that the stage took over rows of a training step, for the run's report. It goes
// to the run and not into the rows, which thus stay the same from one time to the next.
func (s *Stage) Spent(rows *format.Batch, spent time.Duration) {
	if s.command.TimedAs == nil || !rows.Has(format.Steps.Name()) || rows.Len() == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.times == nil {
		shard, _, _ := strings.Cut(os.Getenv("RLPIPE_SHARD"), "/")
		s.times = s.runDir().TimeLog(s.command.TimedAs(), shard)
		s.cleanups = append(s.cleanups, s.times.Flush)
	}
	if step, isStep := rows.Value(format.Step.Name(), 0).(int64); isStep {
		s.times.Add(step, max(0, spent-s.waited))
	}
	s.waited = 0
}

// Waited takes time out of the next call of Spent.
func (s *Stage) Waited(idle time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waited += idle
}

// Named is a Command's TimedAs.
func Named(name string) func() string { return func() string { return name } }
