package report

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestFolderOfRunsStandsForEachOfThem(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"sweep/a", "sweep/b", "single", "single/inner"} {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			t.Fatal(err)
		}
		info := []byte(`{"format": "rlpipe-run", "format_version": 1}`)
		if err := os.WriteFile(filepath.Join(dir, "run.json"), info, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	got := expandFolders([]string{"sweep", "single", "sweep/a.log", "rows.jsonl"})
	want := []string{"sweep/a", "sweep/b", "single", "rows.jsonl"}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCommonParentLeavesEveryRunAName(t *testing.T) {
	for paths, want := range map[string]string{
		"/runs/a":               "/runs",
		"/runs/x/a /runs/xy/a":  "/runs",
		"/runs/a/inner /runs/a": "/runs",
		"/one/a /two/a":         "/",
	} {
		got := commonParent(strings.Fields(paths))
		if got != want {
			t.Errorf("%s gives %s, want %s", paths, got, want)
		}
	}
}
