package run

import (
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

var rewriteFixture = flag.Bool("rewrite-fixture", false, "write testdata/vN for the current format version")

func TestMain(m *testing.M) {
	if dir := os.Getenv(childRun); dir != "" {
		childTrainer(Dir(dir))
	}
	deathGrace, lockPatience, firstNotice = 100*time.Millisecond, 50*time.Millisecond, 20*time.Millisecond
	fsync = func(*os.File) error { return nil } // most of the tests' time, otherwise
	os.Exit(m.Run())
}

func plan(steps int64) Info {
	return Info{
		Model: "org/tiny", Revision: "abc123", Steps: steps, Date: "2026-01-02",
		Chosen: map[string]string{"dtype": "bf16"},
		Fixed:  map[string]string{"--lr": "0.0002", "--loss": "clip"},
		Stages: map[string]map[string]any{"sample": {"n": 8.0}},
	}
}

func put(name, text string) func(folder.Writer) error {
	return func(add folder.Writer) error {
		defer afterChange()
		return add.Bytes(name, []byte(text))
	}
}

func step(n int64) Step {
	return Step{
		Number:     n,
		Policy:     put("weights", fmt.Sprintf("weights %d\n", n+1)),
		Checkpoint: put("optimizer", fmt.Sprintf("moments %d\n", n+1)),
		Rollouts: func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "rows %d\n", n)
			return err
		},
		Metrics: []Metric{{"reward", float64(n) / 4}, {"logprob_gap", nil}},
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("got error %v, want one line with %q", err, part)
		}
	}
}

func same(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func newDir(t *testing.T) Dir { return Dir(filepath.Join(t.TempDir(), "runs", "first")) }

func begin(t *testing.T, d Dir, info Info, saving Saving) *Trainer {
	t.Helper()
	tr, err := d.Begin(t.Context(), info, saving)
	check(t, err)
	t.Cleanup(tr.Close)
	return tr
}

func commitUpTo(t *testing.T, tr *Trainer, next, lag int64) {
	t.Helper()
	for tr.Next() < next {
		s := step(tr.Next())
		s.Lag = min(lag, s.Number)
		check(t, tr.Commit(s))
	}
}

// train takes a run, new or not, to its end.
func train(t *testing.T, d Dir, steps int64, saving Saving) {
	t.Helper()
	tr := begin(t, d, plan(steps), saving)
	commitUpTo(t, tr, steps, 0)
	check(t, tr.Done())
}

// A tree maps each path under a folder to its content, "-> target" or "/".
type tree map[string]string

func snapshot(t *testing.T, d Dir) tree {
	t.Helper()
	files := tree{}
	check(t, filepath.WalkDir(string(d), func(path string, e fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(string(d), path)
		switch {
		case e.IsDir():
			files[name] = "/"
		case e.Type()&fs.ModeSymlink != 0:
			target, err := os.Readlink(path)
			files[name] = "-> " + target
			return err
		default:
			data, err := os.ReadFile(path)
			files[name] = string(data)
			return err
		}
		return nil
	}))
	return files
}

func (files tree) writeTo(t *testing.T, d Dir) Dir {
	t.Helper()
	for name, text := range files {
		check(t, os.MkdirAll(filepath.Dir(d.path(name)), 0o777))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			check(t, os.Symlink(target, d.path(name)))
		} else if text == "/" {
			check(t, os.MkdirAll(d.path(name), 0o777))
		} else {
			check(t, os.WriteFile(d.path(name), []byte(text), 0o666))
		}
	}
	return d
}

func versions(t *testing.T, d Dir, folder string) []int64 {
	t.Helper()
	all, err := numbered(d.path(folder), "")
	check(t, err)
	return all
}

// The fixture pins the format: its files stand for weights and Parquet, which this package never opens.
func TestFormatVersion1(t *testing.T) {
	d := newDir(t)
	train(t, d, 3, Saving{})
	if *rewriteFixture {
		snapshot(t, d).writeTo(t, Dir(fmt.Sprintf("testdata/v%d", formatVersion)))
	}
	fixture := snapshot(t, "testdata/v1")
	written := snapshot(t, d)
	// This field came later, and readers of version 1 pass over it.
	written[infoFile] = strings.Replace(written[infoFile], ",\n  \"prunes_from\": 1", "", 1)
	same(t, fixture, written)

	old := fixture.writeTo(t, newDir(t))
	info, err := old.Info()
	check(t, err)
	want := plan(3)
	want.Horizon = 3
	same(t, want, info)
	tr := begin(t, old, plan(4), Saving{})
	checkpoint, policy := tr.Checkpoint()
	same(t, []string{old.path("checkpoint/000003"), old.path("policy/000003")}, []string{checkpoint, policy})
	commitUpTo(t, tr, 15, 0)
	// The policies that it came with are not pruned by default.
	same(t, append(upTo(1, 3), upTo(5, 15)...), versions(t, old, policyDir))
}

func TestUnreadableRunJSON(t *testing.T) {
	for text, want := range map[string]string{
		`{"format":"rlpipe-run","format_version":2,"model":{"name":"m"}}`: "format version 2",
		`{"format":"rlpipe-run","format_version":1,"mod`:                  "run.json is damaged",
		`{"format":"rlpipe-run","format_version":1}`:                      "model is missing",
		``:               "run.json is damaged",
		`{"model":"m"}`:  "not a run",
		`["other tool"]`: "not a run",
	} {
		files := tree{".": "/", "run.json": text, "policy": "/", "policy/000001": "precious"}
		d := files.writeTo(t, newDir(t))
		_, err := d.Info()
		wantError(t, err, want)
		_, err = d.ResumePoint(t.Context())
		wantError(t, err, want)
		_, err = d.Begin(t.Context(), plan(1), Saving{})
		wantError(t, err, want)
		same(t, files, snapshot(t, d))
		same(t, want == "format version 2" || want == "model is missing", d.IsRun())
	}
}

func TestResumeChecksSettings(t *testing.T) {
	d := newDir(t)
	train(t, d, 2, Saving{})
	before, _ := os.ReadFile(d.path(infoFile))
	for want, change := range map[string]func(*Info){
		"base model is org/tiny, not org/big":     func(i *Info) { i.Model = "org/big" },
		"revision abc123 of org/tiny, not def456": func(i *Info) { i.Revision = "def456" },
		"starting adapter is none, not /a":        func(i *Info) { i.Adapter = "/a" },
		"--loss clip (now sft), --lr 0.0002 (now 0.1)": func(i *Info) {
			i.Fixed = map[string]string{"--lr": "0.1", "--loss": "sft"}
		},
	} {
		info := plan(9)
		change(&info)
		_, err := d.Begin(t.Context(), info, Saving{})
		wantError(t, err, want)
	}
	after, _ := os.ReadFile(d.path(infoFile))
	same(t, string(before), string(after))

	more := plan(9)
	more.Date, more.Chosen = "2027-01-01", map[string]string{"dtype": "f32", "threads": "2"}
	more.Stages = map[string]map[string]any{"sample": {"n": 4.0}}
	want := plan(9)
	want.Horizon, want.Chosen["threads"], want.Stages = 2, "2", more.Stages
	same(t, want, begin(t, d, more, Saving{}).Info())
}

func TestSettingsAreFreeUntilTheFirstCheckpoint(t *testing.T) {
	d := newDir(t)
	begin(t, d, plan(30), Saving{}).Close()
	second := plan(10)
	second.Model = "org/big"
	_, err := d.Begin(t.Context(), second, Saving{})
	wantError(t, err, "base model")

	second = plan(10)
	second.Fixed["--lr"], second.Horizon = "0.1", 10
	same(t, second, begin(t, d, second, Saving{}).Info())
}

func TestMetricsKeepOrderAndNulls(t *testing.T) {
	d := newDir(t)
	tr := begin(t, d, plan(2), Saving{})
	s := step(0)
	s.Metrics = []Metric{{"z", 1.5}, {"a/b", nil}, {"nan", math.NaN()}, {"inf", float32(math.Inf(1))}, {"n", 3}}
	check(t, tr.Commit(s))
	same(t, `{"step":0,"z":1.5,"a/b":null,"nan":null,"inf":null,"n":3}`+"\n", snapshot(t, d)[metricsFile])

	s = step(1)
	s.Metrics = []Metric{{"step", 1}}
	wantError(t, tr.Commit(s), `"step" is given twice`)
	wantError(t, tr.Commit(step(2)), "at step 1 and cannot take step 2")
}

func TestPruning(t *testing.T) {
	for name, c := range map[string]struct {
		saving                Saving
		lag                   int64
		policies, checkpoints []int64
	}{
		"adapters":    {Saving{}, 0, []int64{1, 2, 3, 4, 5, 6, 7, 8, 9}, []int64{8, 9}},
		"full":        {Saving{FullModel: true}, 0, []int64{8, 9}, []int64{8, 9}},
		"full, lag 2": {Saving{FullModel: true}, 2, []int64{6, 7, 8, 9}, []int64{8, 9}},
		"last 1":      {Saving{KeepLast: 1}, 0, []int64{8, 9}, []int64{8, 9}},
		"last 4":      {Saving{KeepLast: 4, FullModel: true}, 0, []int64{6, 7, 8, 9}, []int64{8, 9}},
		"every 3":     {Saving{KeepEvery: 3}, 0, []int64{3, 6, 8, 9}, []int64{8, 9}},
		"sparse":      {Saving{SaveEvery: 4, FullModel: true}, 1, []int64{3, 4, 7, 8, 9}, []int64{4, 8}},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDir(t)
			commitUpTo(t, begin(t, d, plan(20), c.saving), 9, c.lag)
			same(t, c.policies, versions(t, d, policyDir))
			same(t, c.checkpoints, versions(t, d, checkpointDir))
		})
	}
}

func TestCheckpointsOffTheBeat(t *testing.T) {
	d := newDir(t)
	tr := begin(t, d, plan(5), Saving{SaveEvery: 100})
	commitUpTo(t, tr, 2, 0)
	same(t, []int64(nil), versions(t, d, checkpointDir))
	check(t, tr.SaveCheckpoint(step(1).Checkpoint))
	check(t, tr.SaveCheckpoint(nil))
	last := step(2)
	last.Last = true
	check(t, tr.Commit(last))
	same(t, []int64{2, 3}, versions(t, d, checkpointDir))
	commitUpTo(t, tr, 5, 0)
	same(t, []int64{3, 5}, versions(t, d, checkpointDir))
}

func TestOtherPeoplesFilesStay(t *testing.T) {
	photos := tree{".": "/", "cat.jpg": "meow", "policy": "/", "policy/000001": "insurance"}
	d := photos.writeTo(t, newDir(t))
	_, err := d.Begin(t.Context(), plan(1), Saving{})
	wantError(t, err, "is not a run and is not empty", "cat.jpg")
	_, err = d.ResumePoint(t.Context())
	wantError(t, err, "is not a run and is not empty")
	same(t, photos, snapshot(t, d))
	_, err = Dir(d.path("cat.jpg")).ResumePoint(t.Context())
	wantError(t, err, "not a directory")

	d = newDir(t)
	saving := Saving{FullModel: true}
	train(t, d, 2, saving)
	theirs := tree{
		"notes.txt": "a", "policy/99/x": "b", "policy/000009.bak/x": "c", "rollouts/000009.csv": "d",
		"state/README": "e", "state/poise/plot.png": "f", "best": "-> policy/000002",
	}
	theirs.writeTo(t, d)
	tree{"policy/000001/model.gguf": "g"}.writeTo(t, d)
	_, err = d.ResumePoint(t.Context())
	check(t, err)
	train(t, d, 5, saving)
	theirs["policy/000001.kept/model.gguf"], theirs["policy/000001.kept/weights"] = "g", ""
	got := snapshot(t, d)
	for name, text := range theirs {
		same(t, text, got[name])
	}
	same(t, []int64{2, 4, 5}, versions(t, d, policyDir))
}

func TestCopiedRunResumes(t *testing.T) {
	d, unbroken := newDir(t), newDir(t)
	train(t, d, 2, Saving{})
	check(t, os.Remove(d.path(latestLink)))
	check(t, os.CopyFS(d.path(latestLink), os.DirFS(d.policy(2).Folder)))
	train(t, d, 2, Saving{})
	train(t, unbroken, 2, Saving{})
	same(t, snapshot(t, unbroken), snapshot(t, d))
}

func TestALargeFileIsWrittenWholePastTheCache(t *testing.T) {
	d, text := newDir(t), strings.Repeat("0123456789", 2_500_000)
	s := step(0)
	s.Checkpoint = put("optimizer", text)
	check(t, begin(t, d, plan(1), Saving{}).Commit(s))
	check(t, d.verify(1))
	written, err := os.ReadFile(d.path("checkpoint/000001/optimizer"))
	check(t, err)
	same(t, true, string(written) == text)
}
