package run

import (
	"flag"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
)

var rewriteFixture = flag.Bool("rewrite-fixture", false, "write testdata/vN for the current format version")

// The fixture pins the format: its files stand for weights and Parquet, which this package never opens.
func TestRunsOfFormatVersion1AreWrittenAndResumed(t *testing.T) {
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

func TestAnUnreadableRunJSONIsRefusedAndLeftAlone(t *testing.T) {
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

func TestAnInterruptionOrALastStepGetsACheckpoint(t *testing.T) {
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
	theirs["policy/000001.kept/model.gguf"] = "g"
	theirs["policy/000001.kept/weights"] = "" // ours, and so removed
	got := snapshot(t, d)
	for name, text := range theirs {
		same(t, text, got[name])
	}
	same(t, []int64{2, 4, 5}, versions(t, d, policyDir))
}

func TestCopiedRunResumes(t *testing.T) {
	d := newDir(t)
	unbroken := newDir(t)
	train(t, d, 2, Saving{})
	check(t, os.Remove(d.path(latestLink)))
	check(t, os.CopyFS(d.path(latestLink), os.DirFS(d.policy(2).Folder)))
	train(t, d, 2, Saving{})
	train(t, unbroken, 2, Saving{})
	same(t, snapshot(t, unbroken), snapshot(t, d))
}

func TestALargeFileIsWrittenWholePastTheCache(t *testing.T) {
	d := newDir(t)
	text := strings.Repeat("0123456789", 2_500_000)
	s := step(0)
	s.Checkpoint = put("optimizer", text)
	check(t, begin(t, d, plan(1), Saving{}).Commit(s))
	check(t, d.verifyCheckpoint(1))
	written, err := os.ReadFile(d.path("checkpoint/000001/optimizer"))
	check(t, err)
	same(t, true, string(written) == text)
}
