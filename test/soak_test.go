//go:build soak

package test

import (
	"fmt"
	"math"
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
			s := newShell(t)
			random := rand.New(rand.NewPCG(1, uint64(i)))
			// Wide rows leave few steps in the pipe when prompts dies.
			s.run(`sed -i "s/^{/{\"padding\": \"$(printf %030000d 0)\", /" data.jsonl`)
			stages := func(steps int) []string {
				update := fmt.Sprint("update --lr 2e-5 --lora-rank ", c.rank, " --save-every ", 1+i%3)
				return []string{fmt.Sprint(ask(steps), " --lag ", c.lag), draw, quickReward, "advantage", update}
			}
			for kill := range kills {
				endless := stages(1000000)
				victim := random.IntN(len(endless))
				name := fmt.Sprint("pid", kill)
				endless[victim] = "(echo $BASHPID >" + name + "; exec " + endless[victim] + ")"
				before := s.reached("broken")
				wait := s.start(in("broken", pipe(endless...)))
				pid := s.pid(name)
				moment := 200 * time.Millisecond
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

// A usage is what a process holds.
type usage struct {
	megabytes float64 // of private memory
	files     int     // without the copies
	copies    int     // files in memory, of which update holds one policy's for most of each step
}

func (s shell) usageOf(pid int) usage {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	s.check(err)
	kilobytes, err := strconv.ParseFloat(string(anonymous.FindSubmatch(status)[1]), 64)
	s.check(err)
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	s.check(err)
	held := usage{megabytes: kilobytes / 1024}
	for _, descriptor := range open {
		target, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%s", pid, descriptor.Name()))
		switch {
		case err != nil: // it has been closed meanwhile
		case strings.HasPrefix(target, "/memfd:"):
			held.copies++
		default:
			held.files++
		}
	}
	return held
}

// leastUsage watches the stages over some steps, and returns the least that each held, and the fewest folders of
// weights that the run had. Taking the least leaves out garbage, and files that are being written.
func (s shell) leastUsage(stages, fromStep, toStep int) (least []usage, folders int) {
	s.until("steps", func() bool {
		time.Sleep(100 * time.Millisecond)
		return s.reached("run") >= fromStep
	})
	least = slices.Repeat([]usage{{megabytes: math.Inf(1), files: math.MaxInt, copies: math.MaxInt}}, stages)
	folders = math.MaxInt
	for {
		for i := range least {
			now := s.usageOf(s.pid(fmt.Sprint("pid", i)))
			least[i] = usage{
				megabytes: min(least[i].megabytes, now.megabytes),
				files:     min(least[i].files, now.files),
				copies:    min(least[i].copies, now.copies),
			}
		}
		policies, _ := os.ReadDir(s.path("run/policy"))
		checkpoints, _ := os.ReadDir(s.path("run/checkpoint"))
		folders = min(folders, len(policies)+len(checkpoints))
		if s.reached("run") >= toStep {
			return least, folders
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func TestSoakNothingGrowsInAThousandSteps(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	for _, flags := range []string{"--keep-last 2", "--lora-rank 0"} {
		t.Run(flags, func(t *testing.T) {
			s := newShell(t)
			stages := []string{ask(1000000), draw, quickReward, "advantage", "update --lr 1e-5 " + flags}
			var withPIDs []string
			for i, stage := range stages {
				withPIDs = append(withPIDs, fmt.Sprintf("(echo $BASHPID >pid%d; exec %s --quiet)", i, stage))
			}
			wait := s.start(in("run", pipe(withPIDs...)))
			early, earlyFolders := s.leastUsage(len(stages), 200, 300)
			late, lateFolders := s.leastUsage(len(stages), 900, 1000)
			s.check(syscall.Kill(s.pid("pid4"), syscall.SIGTERM))
			wait()

			t.Logf("steps 200 to 300: %+v; 900 to 1000: %+v", early, late)
			policyFiles, err := os.ReadDir(s.path("run/latest"))
			s.check(err)
			for i, stage := range stages {
				if late[i].copies > len(policyFiles) {
					t.Errorf("%s has %d files in memory, and a policy has %d", stage, late[i].copies, len(policyFiles))
				}
				if late[i].megabytes > 1.1*early[i].megabytes+4 || late[i].files > early[i].files {
					t.Errorf("%s went from %+v to %+v", stage, early[i], late[i])
				}
			}
			size := func(step int) int { return len(s.read(fmt.Sprintf("run/rollouts/%06d.parquet", step))) }
			if lateFolders > earlyFolders || size(999) > size(201)*11/10 {
				t.Errorf("the run went from %d folders and %d bytes a step to %d and %d",
					earlyFolders, size(201), lateFolders, size(999))
			}
		})
	}
}
