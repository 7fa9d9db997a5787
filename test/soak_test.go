//go:build soak

package test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func init() { deadline *= 4 }

// This reward varies, and needs no Python to start.
const quickReward = "verify --verifier 'regex:pattern=[a-m]'"

// reached is how many steps the run's metrics have.
func (s shell) reached(run string) int {
	data, _ := os.ReadFile(s.path(run + "/metrics.jsonl"))
	return strings.Count(string(data), "\n")
}

func (s shell) pid(name string) int {
	s.Helper()
	var pid int
	s.until("the process id "+name, func() bool {
		text, _ := os.ReadFile(s.path(name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid
}

func TestSoakFiftyKillsChangeNothing(t *testing.T) {
	kills := 50
	if testing.Short() {
		kills = 8
	}
	for i, c := range []struct{ rank, lag int }{{16, 0}, {16, 1}, {0, 0}, {0, 1}} {
		t.Run(fmt.Sprintf("rank %d lag %d", c.rank, c.lag), func(t *testing.T) {
			s, random := newShell(t), rand.New(rand.NewPCG(1, uint64(i)))
			// Wide rows leave few steps in the pipe when prompts dies.
			s.run(`sed -i "s/^{/{\"padding\": \"$(printf %030000d 0)\", /" data.jsonl`)
			stages := func(steps int) []string {
				return []string{fmt.Sprint(ask(steps), " --lag ", c.lag), draw, quickReward, "advantage", fmt.Sprint("update --lr 2e-5 --lora-rank ", c.rank, " --save-every ", 1+i%3)}
			}
			for kill := range kills {
				endless, victim, name := stages(1000000), random.IntN(5), fmt.Sprint("pid", kill)
				endless[victim] = "(echo $BASHPID >" + name + "; exec " + endless[victim] + ")"
				before := s.reached("broken")
				wait := s.start(in("broken", pipe(endless...)))
				pid, moment := s.pid(name), 200*time.Millisecond
				// A third die as they start or recover, and the rest within a step or two of one that was saved.
				if random.IntN(3) > 0 {
					s.until("a step", func() bool { return s.reached("broken") > before })
					moment /= 5
				}
				time.Sleep(time.Duration(random.Int64N(int64(moment))))
				s.check(syscall.Kill(pid, syscall.SIGKILL))
				if r := wait(); r.status == 0 || strings.Contains(r.stderr, "warning") {
					t.Fatalf("kill %d: status %d:\n%s", kill, r.status, r.stderr)
				}
			}
			steps := s.reached("broken") + 2
			t.Logf("%d steps", steps)
			for _, run := range []string{"broken", "unbroken"} {
				s.run(in(run, pipe(stages(steps)...)))
				s.wantSteps(run, steps)
			}
			moving := slices.DeleteFunc(s.metric("unbroken", "grad_norm"), func(norm float64) bool { return norm == 0 })
			s.want(len(moving) > steps*3/4, "most steps move the weights", len(moving))
			s.wantSameWeights(true, "unbroken/latest", "broken/latest")
		})
	}
}

var anonymous = regexp.MustCompile(`RssAnon:\s+(\d+)`)

// use is a process's private memory in MB, and its open files.
func (s shell) use(pid int) (megabytes float64, files int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	s.check(err)
	kilobytes, err := strconv.ParseFloat(string(anonymous.FindSubmatch(status)[1]), 64)
	s.check(err)
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	s.check(err)
	return kilobytes / 1024, len(open)
}

func TestSoakNothingGrowsInAThousandSteps(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	for _, flags := range []string{"--keep-last 2", "--lora-rank 0"} {
		t.Run(flags, func(t *testing.T) {
			s := newShell(t)
			stages := []string{ask(1000000), draw, quickReward, "advantage", "update --lr 1e-5 " + flags}
			var marked []string
			for i, stage := range stages {
				marked = append(marked, fmt.Sprintf("(echo $BASHPID >pid%d; exec %s --quiet)", i, stage))
			}
			wait := s.start(in("run", pipe(marked...)))
			// Each figure is the least of many looks, which leaves out garbage and files that are being written.
			type usage struct {
				megabytes [5]float64
				files     [5]int
				entries   int
			}
			look := func(from, to int) (least usage) {
				s.until("steps", func() bool { time.Sleep(100 * time.Millisecond); return s.reached("run") >= from })
				for first := true; first || s.reached("run") < to; first = false {
					for i := range stages {
						if megabytes, files := s.use(s.pid(fmt.Sprint("pid", i))); first {
							least.megabytes[i], least.files[i] = megabytes, files
						} else {
							least.megabytes[i], least.files[i] = min(least.megabytes[i], megabytes), min(least.files[i], files)
						}
					}
					policies, _ := os.ReadDir(s.path("run/policy"))
					checkpoints, _ := os.ReadDir(s.path("run/checkpoint"))
					if entries := len(policies) + len(checkpoints); first || entries < least.entries {
						least.entries = entries
					}
					time.Sleep(50 * time.Millisecond)
				}
				return least
			}
			early, late := look(200, 300), look(900, 1000)
			s.check(syscall.Kill(s.pid("pid4"), syscall.SIGTERM))
			wait()
			t.Logf("steps 200 to 300: %.1f; 900 to 1000: %.1f", early.megabytes, late.megabytes)
			for i, stage := range stages {
				if late.megabytes[i] > 1.1*early.megabytes[i]+4 || late.files[i] > early.files[i] {
					t.Errorf("%s went from %.1f MB and %d files to %.1f and %d", stage, early.megabytes[i], early.files[i], late.megabytes[i], late.files[i])
				}
			}
			size := func(step int) int { return len(s.read(fmt.Sprintf("run/rollouts/%06d.parquet", step))) }
			if late.entries > early.entries || size(999) > size(201)*11/10 {
				t.Errorf("the run went from %d folders and %d bytes a step to %d and %d", early.entries, size(201), late.entries, size(999))
			}
		})
	}
}
