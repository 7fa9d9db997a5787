package test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Both examples of docs/extending.md are one method, so they must train the same weights.
func TestTheManualsOwnMethod(t *testing.T) {
	s := newShell(t)
	page, pageErr := os.ReadFile("../docs/extending.md")
	root, rootErr := filepath.Abs("..")
	table, tableErr := os.ReadFile("../internal/algo/advantage/table.go")
	s.check(errors.Join(pageErr, rootErr, tableErr))
	blocks := regexp.MustCompile("(?s)```(?:python|go)\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	s.write("best.py", blocks[0][1])
	s.write("best.go", blocks[1][1])
	const opening = `NewRegistry("estimator",`
	s.write("table.go", strings.Replace(string(table), opening, opening+blocks[2][1], 1))
	folder := root + "/internal/algo/advantage/"
	s.write("overlay.json", fmt.Sprintf(`{"Replace": {%q: %q, %q: %q}}`, folder+"best.go", s.path("best.go"), folder+"table.go", s.path("table.go")))
	s.run(fmt.Sprintf("go build -C %q -ldflags=-s -overlay $PWD/overlay.json -o $PWD/mine ./cmd/advantage", root))

	s.run(in("python", pipe(ask(2), draw, score+" --format jsonl", "python3 best.py", learn)))
	s.run(in("go", pipe(ask(2), draw, score, "./mine --estimator best", learn)))
	s.wantSameWeights(true, "python/latest", "go/latest")
	s.wantSameWeights(false, "go/policy/000001", "go/policy/000002")
}
