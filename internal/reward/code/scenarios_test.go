package code

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/rlpipe/rlpipe/internal/sys/sandbox"
)

// TestScenarios runs the archives in testdata. Their files are read in order:
//
//	-- row --                    starts a new row, with the columns in this JSON object, if any
//	-- column NAME --            sets a column of the row to this text
//	-- 2/3 WHAT --               is a program that must pass 2 of 3 tests
//	-- unscorable: REASON --     is a program whose row must be unscorable, for this reason
//
// An archive whose comment has a line "needs MODULE" is skipped if the interpreter lacks that module.
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || paths == nil {
		t.Fatalf("no archives: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			skipWithoutModules(t, string(archive.Comment))
			runScenarios(t, archive.Files)
		})
	}
}

func skipWithoutModules(t *testing.T, comment string) {
	python, err := sandbox.FindPython()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(comment) {
		module, needed := strings.CutPrefix(strings.TrimSpace(line), "needs ")
		if needed && exec.Command(python.Executable, "-c", "import "+module).Run() != nil {
			t.Skipf("%s lacks %s; RLPIPE_PYTHON names the interpreter", python.Executable, module)
		}
	}
}

func runScenarios(t *testing.T, files []txtar.File) {
	var columns map[string]any
	for _, file := range files {
		if file.Name == "row" {
			columns = map[string]any{}
			if len(file.Data) > 0 && json.Unmarshal(file.Data, &columns) != nil {
				t.Fatalf("no JSON object: %s", file.Data)
			}
			continue
		}
		column, isColumn := strings.CutPrefix(file.Name, "column ")
		if isColumn {
			columns[column] = string(file.Data)
			continue
		}
		row, err := json.Marshal(columns)
		if err != nil {
			t.Fatal(err)
		}
		result, err := check(t, string(row), fenced(string(file.Data)))
		reason, unscorable := strings.CutPrefix(file.Name, "unscorable: ")
		if unscorable && (err == nil || !strings.Contains(err.Error(), reason)) {
			t.Errorf("%s: got %+v, %v", file.Name, result, err)
		}
		score := fmt.Sprintf("%d/%d ", result.Passed, result.Total)
		if !unscorable && (err != nil || !strings.HasPrefix(file.Name, score)) {
			t.Errorf("%s: got %+v, %v", file.Name, result, err)
		}
	}
}

// Each row of programs.jsonl has tests, a completion, and whether that should pass them all.
func TestReportedProgramsGetTheirLabelledVerdict(t *testing.T) {
	t.Parallel()
	rows, err := os.ReadFile("testdata/programs.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for row := range strings.Lines(string(rows)) {
		var reported struct {
			Kind, Completion string
			Expected         bool
		}
		if err := json.Unmarshal([]byte(row), &reported); err != nil {
			t.Fatal(err)
		}
		checker := newChecker(t)
		checker.Output = 16 << 20 // the default, within which each file of the disk-limit row stays
		result, err := checkWith(t, checker, row, reported.Completion)
		if err != nil || (result.Passed == result.Total) != reported.Expected {
			t.Errorf("%s, %q: got %+v, %v", reported.Kind, reported.Completion, result, err)
		}
	}
}
