package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The first three code blocks of docs/extending.md are one method: as a Python stage, as a Go estimator, and that
// estimator's line in the table. Both forms must train the same weights.
func TestTheManualsEstimatorTrainsAlikeInPythonAndGo(t *testing.T) {
	s := newShell(t)
	page, err := os.ReadFile("../docs/extending.md")
	s.check(err)
	blocks := regexp.MustCompile("(?s)```(?:python|go)\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	s.write("best.py", blocks[0][1])
	s.buildAdvantageWith("mine", blocks[1][1], blocks[2][1])

	s.run(in("python", pipe(ask(2), draw, score+" --format jsonl", "python3 best.py", learn)))
	s.run(in("go", pipe(ask(2), draw, score, "./mine --estimator best", learn)))
	s.wantSameWeights(true, "python/latest", "go/latest")
	s.wantSameWeights(false, "go/policy/000001", "go/policy/000002")
}

// buildAdvantageWith builds the command advantage with one more source file and one more line in its table.
// It uses an overlay, so the checkout stays as it is.
func (s shell) buildAdvantageWith(binary, source, tableLine string) {
	s.Helper()
	root, err := filepath.Abs("..")
	s.check(err)
	folder := filepath.Join(root, "internal/algo/advantage")
	table, err := os.ReadFile(filepath.Join(folder, "table.go"))
	s.check(err)

	const tableStart = `NewRegistry("estimator",`
	s.write("table.go", strings.Replace(string(table), tableStart, tableStart+tableLine, 1))
	s.write("added.go", source)
	replacements := map[string]string{
		filepath.Join(folder, "table.go"): s.path("table.go"),
		filepath.Join(folder, "added.go"): s.path("added.go"),
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replacements})
	s.check(err)
	s.write("overlay.json", string(overlay))
	s.run(fmt.Sprintf("go build -C %q -ldflags=-s -overlay $PWD/overlay.json -o $PWD/%s ./cmd/advantage", root, binary))
}
