package cli

import (
	"os"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/format"
)

// Spent logs the time that the stage took over the rows of a training step, for the run's report.
// The time goes to the run and not into the rows, so that the same command always writes the same rows.
func (s *Stage) Spent(rows *format.Batch, spent time.Duration) {
	if s.command.TimedAs == nil || !rows.Has(format.Steps.Name()) || rows.Len() == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timeLog == nil {
		shardIndex, _, _ := strings.Cut(os.Getenv("RLPIPE_SHARD"), "/")
		s.timeLog = s.runDir().TimeLog(s.command.TimedAs(), shardIndex)
		s.cleanups = append(s.cleanups, s.timeLog.Flush)
	}
	step, hasStep := rows.Value(format.Step.Name(), 0).(int64)
	if hasStep {
		s.timeLog.Add(step, max(0, spent-s.idle))
	}
	s.idle = 0
}

// Waited notes time in which the stage did no work, such as a wait for a policy. The next call of Spent subtracts that
// time.
func (s *Stage) Waited(idle time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle += idle
}

// Named returns a [Command.TimedAs] that always gives name.
func Named(name string) func() string { return func() string { return name } }
