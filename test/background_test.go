package test

// These tests stop a pipeline between two steps, and meddle with the run while update's writes go on in the background.

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// gated deals the prompts of the given numbers of steps, and after each number waits for the next of go1, go2, ...
func gated(prompts string, steps ...int) string {
	var script strings.Builder
	for i, n := range steps {
		fmt.Fprintf(&script, "sed -u %dq; until [ -e go%d ]; do sleep 0.02; done; ", 2*n, i+1)
	}
	return pipe(prompts+" --format jsonl", "{ "+script.String()+"cat; }")
}

// waitForVersion returns when the whole step that made a version is on disk.
func (s shell) waitForVersion(run string, version int) {
	s.Helper()
	s.until(fmt.Sprint("version ", version), func() bool {
		target, _ := os.Readlink(s.path(run + "/latest"))
		return target == fmt.Sprintf("policy/%06d", version)
	})
}

func TestASamplerTakesNewWeightsFromMemoryOrElseFromTheDisk(t *testing.T) {
	for _, rank := range []string{"16", "0"} {
		t.Run("rank "+rank, func(t *testing.T) {
			s := newShell(t)
			rest := pipe(score, "advantage", "update --lr 1e-3 --lora-rank "+rank)

			// Version 2 is spoilt on disk before the sampler asks for it.
			wait := s.start(in("memory", pipe(gated(ask(4), 2), draw, rest)))
			s.waitForVersion("memory", 2)
			s.run("for f in memory/policy/000002/*.safetensors; do truncate -s $(stat -c %s $f) zeros; mv zeros $f; done")
			s.write("go1")
			r := wait()
			s.want(r.status == 0, "the run ends well", r.stderr)

			// In a container of its own, the sampler cannot see update's process.
			const container = "unshare -rpf --mount-proc "
			if s.start(container+"true")().status != 0 {
				t.Skip("this user cannot make namespaces")
			}
			s.run(in("disk", pipe(ask(4), container+draw, rest)))
			s.wantSameWeights(false, "disk/policy/000003", "disk/policy/000004")
			s.wantSameWeights(true, "disk/latest", "memory/latest")
		})
	}
}

// Opening a named pipe blocks, so with one in place of metrics.jsonl, step 1 never gets its checkpoint.
func TestAKillWhileAStepIsWrittenInTheBackgroundChangesNothing(t *testing.T) {
	s := newShell(t)
	train := func(run, prompts, update string) string {
		return in(run, pipe(prompts, middle+" --format jsonl", "tee "+run+".jsonl", update))
	}
	s.run(train("unbroken", gated(ask(4)), learn))

	wait := s.start(train("broken", gated(ask(4), 1), recordPID(learn+" 2>log")))
	s.waitForVersion("broken", 1)
	s.run("mv broken/metrics.jsonl .; mkfifo broken/metrics.jsonl; touch go1")
	s.until("rows from the policy of step 1", func() bool { return strings.Contains(s.read("broken.jsonl"), `"step":2`) })
	s.signalWhenExists("broken/policy/000002", syscall.SIGKILL)
	wait()
	s.want(!strings.Contains(s.read("log"), "step 2/4"), "the log shows no step that was lost", s.read("log"))

	s.run("mv metrics.jsonl broken")
	s.match(s.run(train("broken", gated(ask(4)), learn)).stderr, "resuming run broken at step 1")
	s.wantSteps("broken", 4)
	s.wantSameWeights(true, "unbroken/latest", "broken/latest")
}

func TestAFailedWriteEndsAnUpdateThatWaitsForRows(t *testing.T) {
	s := newShell(t)
	const update = "{ " + learn + " || { echo $?; touch go2; }; }"
	wait := s.start(in("run", pipe(gated(ask(4), 1, 1), middle, update)))
	s.waitForVersion("run", 1)
	s.run("mv run/metrics.jsonl .; ln -s /dev/full run/metrics.jsonl; touch go1")
	r := wait()
	s.match(r.stdout, `\A1\n\z`)
	s.match(r.stderr, "update: saving step 1 in run run: .*no space left on device; the same command resumes from step 1")

	s.run("mv metrics.jsonl run; " + in("run", pipe(ask(4), middle, learn)))
	s.wantSteps("run", 4)
}
