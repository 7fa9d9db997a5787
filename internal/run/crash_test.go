package run

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// crashes returns the run as a kill would leave it after each change that act makes.
func crashes(t *testing.T, d Dir, act func()) []tree {
	var states []tree
	afterChange = func() {
		state := snapshot(t, d)
		if len(states) == 0 || !maps.Equal(state, states[len(states)-1]) {
			states = append(states, state)
		}
	}
	defer func() { afterChange = func() {} }()
	act()
	return states
}

func TestACrashAtAnyPointResumesToTheUnbrokenRun(t *testing.T) {
	for _, c := range []struct{ saveEvery, freeMemory int64 }{{1, plenty}, {2, plenty}, {1, 0}} {
		const steps = 4
		saving := Saving{FullModel: true, SaveEvery: c.saveEvery}
		setForTest(t, &freeMemory, func() int64 { return c.freeMemory })
		d := newDir(t)
		// One step is left over, as pruning catches up only at a commit.
		states := crashes(t, d, func() {
			tr := begin(t, d, plan(steps), saving)
			commitUpTo(t, tr, steps-1, 0)
			tr.Close()
		})
		train(t, d, steps, saving)
		unbroken := snapshot(t, d)
		if len(states) < 25 {
			t.Fatalf("only %d crash points", len(states))
		}
		for i, state := range states {
			t.Run(fmt.Sprintf("%+v, point %d", c, i), func(t *testing.T) {
				d := state.writeTo(t, newDir(t))
				for _, v := range versions(t, d, policyDir) {
					same(t, fmt.Sprintf("weights %d\n", v), state["policy/"+number(v)+"/weights"])
				}
				if _, err := os.Stat(d.path(latestLink)); err != nil && state[latestLink] != "" {
					t.Fatalf("latest dangles: %v", err)
				}
				committed, _ := d.newest(checkpointDir)

				s, err := d.ResumePoint(t.Context())
				check(t, err)
				same(t, Status{Next: committed, Steps: s.Steps}, s)
				same(t, state, snapshot(t, d))
				tr := begin(t, d, plan(steps), saving)
				same(t, int(committed), strings.Count(snapshot(t, d)[metricsFile], "\n"))
				latest, err := d.Resolve("latest")
				check(t, err)
				same(t, committed, latest.Version)
				commitUpTo(t, tr, steps, 0)
				check(t, tr.Done())
				same(t, unbroken, snapshot(t, d))
			})
		}
	}
}

// A power cut keeps only what was synced, so everything of a step must be by the time it commits.
func TestStepIsSyncedBeforeItCommits(t *testing.T) {
	d := newDir(t)
	tr := begin(t, d, plan(1), Saving{})
	var synced []os.FileInfo
	setForTest(t, &fsync, func(f *os.File) error {
		info, err := f.Stat()
		if !exists(d.path("checkpoint/000001")) {
			synced = append(synced, info)
		}
		return errors.Join(err, f.Sync())
	})
	check(t, tr.Commit(step(0)))
	for _, name := range []string{
		".", "metrics.jsonl", "rollouts", "rollouts/000000.parquet", "policy", "policy/000001", "policy/000001/weights",
		"checkpoint/000001", "checkpoint/000001/optimizer", "checkpoint/000001/manifest.json",
	} {
		info, err := os.Stat(d.path(name))
		check(t, err)
		if !slices.ContainsFunc(synced, func(s os.FileInfo) bool { return os.SameFile(s, info) }) {
			t.Errorf("%s was not synced", name)
		}
	}
}

func TestACrashDuringRecoveryResumesToTheUnbrokenRun(t *testing.T) {
	saving := Saving{SaveEvery: 2}
	d := newDir(t)
	tr := begin(t, d, plan(6), saving)
	commitUpTo(t, tr, 5, 0)
	tr.Close()
	check(t, os.Remove(d.path("checkpoint/000004/optimizer")))
	states := crashes(t, d, func() {
		tr := begin(t, d, plan(6), saving)
		same(t, int64(2), tr.Next())
		tr.Close()
	})
	unbroken := newDir(t)
	train(t, unbroken, 6, saving)
	for _, state := range states {
		d := state.writeTo(t, newDir(t))
		train(t, d, 6, saving)
		same(t, snapshot(t, unbroken), snapshot(t, d))
	}
}

func TestFullDiskLosesNothing(t *testing.T) {
	full := func(folder.Writer) error { return syscall.ENOSPC }
	unbroken := newDir(t)
	train(t, unbroken, 3, Saving{})
	for _, spoil := range []func(*Step){
		func(s *Step) { s.Rollouts = func(io.Writer) error { return syscall.ENOSPC } },
		func(s *Step) { s.Policy = full },
		func(s *Step) { s.Checkpoint = full },
	} {
		d := newDir(t)
		tr := begin(t, d, plan(3), Saving{})
		commitUpTo(t, tr, 1, 0)
		s := step(1)
		spoil(&s)
		wantError(t, tr.Commit(s), "saving step 1", "no space left", "resumes from step 1")
		wantError(t, tr.Commit(step(tr.Next())), "no space left")
		wantError(t, tr.SaveCheckpoint(step(1).Checkpoint), "no space left")
		tr.Close()
		train(t, d, 3, Saving{})
		same(t, snapshot(t, unbroken), snapshot(t, d))
	}
}

func TestDamagedCheckpointIsPassedOver(t *testing.T) {
	whole := newDir(t)
	train(t, whole, 3, Saving{})
	for _, c := range []struct{ file, text, note string }{
		{"checkpoint/000003/optimizer", "mom", "has 3 bytes, not 10"},
		{"checkpoint/000003/optimizer", "moments 9\n", "wrong checksum"},
		{"checkpoint/000003/manifest.json", "{", "not a manifest"},
		{"checkpoint/000003/manifest.json", "", "is missing"},
		{"policy/000003/weights", "weights 9\n", "wrong checksum"},
		{"policy/000003/weights", "", "is missing"},
	} {
		files := snapshot(t, whole)
		files[c.file] = c.text
		if c.text == "" {
			delete(files, c.file)
		}
		d := files.writeTo(t, newDir(t))
		s, err := d.Status()
		check(t, err)
		same(t, files, snapshot(t, d))
		if s.Next != 2 || s.Finished() || len(s.Notes) != 1 || !strings.Contains(s.Notes[0], c.note) {
			t.Fatalf("%v: got %+v", c, s)
		}
		tr := begin(t, d, plan(3), Saving{})
		same(t, s.Notes, tr.Notes())
		commitUpTo(t, tr, 3, 0)
		check(t, tr.Done())
		s, err = d.Status()
		check(t, err)
		same(t, Status{Next: 3, Steps: 3}, s)
	}
}

func TestPoliciesOutliveTheirCheckpoints(t *testing.T) {
	for want, spoil := range map[string]func(Dir) error{
		"checkpoints are gone": func(d Dir) error { return os.RemoveAll(d.path(checkpointDir)) },
		"checkpoint 2 is damaged": func(d Dir) error {
			_ = os.Remove(d.path("checkpoint/000003/optimizer"))
			return os.Remove(d.path("checkpoint/000002/optimizer"))
		},
	} {
		d := newDir(t)
		train(t, d, 3, Saving{})
		check(t, spoil(d))
		before := snapshot(t, d)
		_, err := d.Begin(t.Context(), plan(3), Saving{})
		wantError(t, err, "cannot be resumed", want)
		check(t, os.Remove(d.path(lockFile))) // a failed update leaves it
		_, err = d.ResumePoint(t.Context())
		wantError(t, err, "cannot be resumed", want)
		same(t, before, snapshot(t, d))
		p, err := d.Wait(t.Context(), 3, func(string) {})
		check(t, err)
		same(t, d.policy(3), p)
	}
}

func TestUpdateLeavesTheStateOfStagesAhead(t *testing.T) {
	d := tree{"state/poise/000000": "ahead of update"}.writeTo(t, newDir(t))
	train(t, d, 2, Saving{})
	tree{"state/poise/000001": "committed", "state/poise/000002": "on its way"}.writeTo(t, d)
	begin(t, d, plan(3), Saving{}).Close()
	same(t, []int64{0, 1, 2}, versions(t, d, "state/poise"))
}

func TestAHalfWrittenMetricsLineIsDropped(t *testing.T) {
	d := newDir(t)
	train(t, d, 1, Saving{})
	whole := snapshot(t, d)[metricsFile]
	for _, torn := range []string{whole + `{"step":1,"rew`, whole + "\x00\x00\x00", strings.TrimSpace(whole)} {
		tree{metricsFile: torn}.writeTo(t, d)
		train(t, d, 1, Saving{})
		same(t, whole, snapshot(t, d)[metricsFile])
	}
}
