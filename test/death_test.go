package test

import (
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// recordPID has a stage write its process id to the file pid.
func recordPID(stage string) string { return "(echo $BASHPID >pid; exec " + stage + ")" }

func (s shell) signalWhenExists(name string, signals ...syscall.Signal) {
	s.Helper()
	s.until(name, func() bool { return s.exists(name) })
	pid, err := strconv.Atoi(strings.TrimSpace(s.read("pid")))
	s.check(err)
	for _, signal := range signals {
		s.check(syscall.Kill(pid, signal))
	}
}

func TestADeadStageEndsTheRest(t *testing.T) {
	for i, name := range []string{"prompts", "sample", "verify", "advantage", "update"} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			stages := []string{ask(1000000), draw, score, "advantage", learn}
			stages[i] = recordPID(stages[i])
			if name == "prompts" {
				// Rows that it has written are still trained on. Wide ones leave few in the pipe.
				stages[i] = recordPID(ask(1000000) + " --format jsonl")
				s.write("data.jsonl", `{"question": "say 1", "padding": "`+strings.Repeat("x", 1<<15)+`"}`, `{"question": "say 2", "padding": ""}`)
			}
			wait := s.start(in("run", pipe(stages...)+` || echo "${PIPESTATUS[@]}"`))
			s.signalWhenExists("run/checkpoint/000001", syscall.SIGKILL)
			r := wait()
			if statuses := strings.Fields(r.stdout); len(statuses) != 5 || statuses[i] != "137" || statuses[4] == "0" {
				t.Errorf("the statuses are %v:\n%s", statuses, r.stderr)
			}
			s.match(s.run(in("run", ask(1000000)+" --format jsonl | head -n 1 || true")).stderr, `resuming run run at step [1-9]`)
		})
	}
}

func TestInterruptedUpdateSaves(t *testing.T) {
	s := newShell(t)
	wait := s.start(in("run", pipe(ask(1000000), middle, recordPID(learn+" --save-every 1000000"))))
	s.signalWhenExists("run/policy/000002", syscall.SIGTERM)
	if r := wait(); r.status != 75 {
		t.Errorf("status %d:\n%s", r.status, r.stderr)
	}
	s.match(s.run(in("run", ask(1000000)+" --format jsonl | head -n 1 || true")).stderr, `resuming run run at step [1-9]`)
}
