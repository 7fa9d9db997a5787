package run

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

const childRun = "RLPIPE_TEST_CHILD_RUN"

// childTrainer commits step 0, writes policy 2, and hangs in its checkpoint until it is killed.
func childTrainer(d Dir) {
	tr, err := d.Begin(context.Background(), plan(3), Saving{})
	if err == nil {
		err = tr.Commit(step(0))
	}
	if err == nil {
		s := step(1)
		s.Wait = true
		s.Checkpoint = func(add folder.Writer) error {
			_ = put("optimizer", "half")(add)
			fmt.Println("saving")
			_, _ = io.Copy(io.Discard, os.Stdin)
			return errors.New("not killed")
		}
		err = tr.Commit(s)
	}
	fmt.Println(err)
	os.Exit(1)
}

func quiet(string) {}

// loadWhenReady waits for a version as sample does, and checks that it gets that version's weights.
func loadWhenReady(ctx context.Context, d Dir, version int64) error {
	p, err := d.Wait(ctx, version, quiet)
	if err != nil || version == 0 {
		return err
	}
	got, err := os.ReadFile(filepath.Join(p.Folder, "weights"))
	if err != nil {
		return err
	}
	if string(got) != fmt.Sprintf("weights %d\n", version) {
		return fmt.Errorf("version %d has %q", version, got)
	}
	return nil
}

func TestAnUpdateKilledWhileItSavesIsNoticedAndResumed(t *testing.T) {
	d := newDir(t)
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), childRun+"="+string(d))
	_, err := child.StdinPipe()
	check(t, err)
	out, err := child.StdoutPipe()
	check(t, err)
	check(t, child.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	same(t, "saving\n", line)
	pid := fmt.Sprintf("process %d", child.Process.Pid)

	before := snapshot(t, d)
	_, err = d.Begin(t.Context(), plan(3), Saving{})
	wantError(t, err, "another update is training it", pid)
	s, err := d.ResumePoint(t.Context())
	check(t, err)
	same(t, Status{Next: 1, Steps: 3, Training: true}, s)
	same(t, before, snapshot(t, d))
	_, err = d.Wait(t.Context(), 2, quiet)
	check(t, err)

	_, err = d.Wait(t.Context(), 3, func(string) { _ = child.Process.Kill() })
	wantError(t, err, "update died", pid, "policy 3")
	_ = child.Wait()
	if _, err := d.Wait(t.Context(), 2, quiet); !errors.Is(err, ErrTrainerDied) {
		t.Fatalf("a dead trainer's uncommitted policy: got %v", err)
	}

	s, err = d.ResumePoint(t.Context())
	check(t, err)
	same(t, Status{Next: 1, Steps: 3}, s)
	train(t, d, 3, Saving{})
	unbroken := newDir(t)
	train(t, unbroken, 3, Saving{})
	same(t, snapshot(t, unbroken), snapshot(t, d))
}

// The sampler and the trainer take turns as in a pipeline, on a run that does not exist yet.
func TestASamplerGetsEachVersionThatItWaitsFor(t *testing.T) {
	for _, lag := range []int64{0, 1, 3} {
		const steps = 12
		d := newDir(t)
		s, err := d.ResumePoint(t.Context())
		check(t, err)
		same(t, Status{}, s)
		same(t, false, exists(string(d)))

		sampled := make(chan error, steps)
		go func() {
			for n := range int64(steps) {
				sampled <- loadWhenReady(t.Context(), d, max(0, n-lag))
			}
		}()
		var tr *Trainer
		for n := range int64(steps) {
			check(t, <-sampled)
			if tr == nil {
				tr = begin(t, d, plan(steps), Saving{FullModel: true, KeepLast: 1, SaveEvery: 5})
			}
			commitUpTo(t, tr, n+1, lag)
		}
		check(t, tr.Done())
		s, err = d.ResumePoint(t.Context())
		check(t, err)
		same(t, true, s.Finished())
	}
}

func TestOneOfManyUpdatesWins(t *testing.T) {
	d := newDir(t)
	var wg sync.WaitGroup
	winners := make(chan *Trainer, 4)
	for range cap(winners) {
		wg.Go(func() {
			if _, err := d.ResumePoint(t.Context()); err != nil {
				t.Error(err)
			}
		})
		wg.Go(func() {
			if tr, err := d.Begin(t.Context(), plan(1), Saving{}); err == nil {
				winners <- tr
			} else if !errors.Is(err, ErrBusy) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	same(t, 1, len(winners))
	tr := <-winners
	check(t, tr.Commit(step(0)))
	check(t, tr.Done())
	wantError(t, tr.Commit(step(1)), "is closed")
}

func TestWaitExplainsItselfAndCancels(t *testing.T) {
	d := newDir(t)
	waitFor := func(want string) {
		ctx, cancel := context.WithCancelCause(t.Context())
		_, err := d.Wait(ctx, 1, func(message string) { cancel(errors.New(message)) })
		wantError(t, err, "waiting for policy 1", want)
	}
	waitFor("no update is running")
	tr := begin(t, d, plan(1), Saving{})
	waitFor("is working on it")
	check(t, tr.Done())
	waitFor("no update is running")
}

func TestResolveFindsAPolicyByName(t *testing.T) {
	d := newDir(t)
	p, err := d.Resolve("latest")
	check(t, err)
	same(t, Policy{}, p)

	train(t, d, 4, Saving{FullModel: true})
	for name, want := range map[string]string{
		"best":   "no best policy",
		"5":      "its latest is 4",
		"1":      "was pruned",
		"-1":     "unknown policy",
		"newest": "base, latest, best",
	} {
		_, err := d.Resolve(name)
		wantError(t, err, want)
	}
	tree{bestLink: "-> policy/000003"}.writeTo(t, d)
	third := Policy{Version: 3, Folder: d.path("policy/000003")}
	fourth := Policy{Version: 4, Folder: d.path("policy/000004")}
	for name, want := range map[string]Policy{"base": {}, "0": {}, "latest": fourth, "000003": third, "best": third} {
		p, err := d.Resolve(name)
		check(t, err)
		same(t, want, p)
	}
	if _, err := d.Wait(t.Context(), 2, quiet); !errors.Is(err, ErrPruned) {
		t.Fatalf("got %v", err)
	}
}
