package test

// These tests follow the manual's instructions for adding a method: one new file, and one line in a table.

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var sourceBlock = regexp.MustCompile("(?s)```(?:python|go)\n(.*?)```")

// blocksUnder returns the Python and Go code that follows a heading of a page.
func (s shell) blocksUnder(page, heading string) []string {
	s.Helper()
	text, err := os.ReadFile("../" + page)
	s.check(err)
	_, rest, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	var blocks []string
	for _, match := range sourceBlock.FindAllStringSubmatch(rest, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// An addition is a new source file, and its line in a table of the same package.
type addition struct {
	source, line string
	tableFile    string // from the root of the checkout
	tableStart   string // the line goes after this
}

// buildWith builds a command as ./mine, with additions. It uses an overlay, so the checkout stays as it is.
func (s shell) buildWith(command string, additions ...addition) {
	s.Helper()
	root, err := filepath.Abs("..")
	s.check(err)
	replacements := map[string]string{}
	replace := func(path, text string) {
		name := fmt.Sprint("overlay", len(replacements), ".go")
		s.write(name, text)
		replacements[path] = s.path(name)
	}
	for _, a := range additions {
		tablePath := filepath.Join(root, a.tableFile)
		table, err := os.ReadFile(tablePath)
		s.check(err)
		replace(tablePath, strings.Replace(string(table), a.tableStart, a.tableStart+"\n"+a.line, 1))
		replace(filepath.Join(filepath.Dir(tablePath), "added.go"), a.source)
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replacements})
	s.check(err)
	s.write("overlay.json", string(overlay))
	s.run(fmt.Sprintf("go build -C %q -ldflags=-s -overlay $PWD/overlay.json -o $PWD/mine ./cmd/%s", root, command))
}

func TestTheManualsEstimatorTrainsAlikeInPythonAndGo(t *testing.T) {
	s := newShell(t)
	s.write("best.py", s.blocksUnder("docs/extending.md", "A stage in Python")[0])
	blocks := s.blocksUnder("docs/extending.md", "An estimator in Go")
	s.buildWith("advantage", addition{
		source:     blocks[0],
		line:       blocks[1],
		tableFile:  "internal/algo/advantage/table.go",
		tableStart: `NewRegistry("estimator",`,
	})
	s.run(in("python", pipe(ask(2), draw, score+" --format jsonl", "python3 best.py", learn)))
	s.run(in("go", pipe(ask(2), draw, score, "./mine --estimator best", learn)))
	s.wantSameWeights(true, "python/latest", "go/latest")
	s.wantSameWeights(false, "go/policy/000001", "go/policy/000002")
}

func TestTheManualsVerifierPaysTheLastWord(t *testing.T) {
	s := newShell(t)
	blocks := s.blocksUnder("docs/extending.md", "A verifier in Go")
	s.buildWith("verify", addition{
		source:     blocks[0],
		line:       blocks[1],
		tableFile:  "internal/reward/verifier/verifier.go",
		tableStart: `NewRegistry("verifier",`,
	})
	s.write("rows.jsonl",
		`{"answer": "blue", "completion": "The sky is blue"}`,
		`{"answer": "blue", "completion": "<think>blue</think> It is green"}`,
		`{"answer": "blue", "completion": "The sky is blue", "finish": "length"}`,
	)
	out := s.run("./mine rows.jsonl --verifier last-word | rlpipe cat --select reward --format csv").stdout
	s.match(out, `\Areward,extra\n1\.0,\n0\.0,\n0\.0,\n\z`)
}

// Without its layers that lack RoPE the family is Qwen2, and at a scale of 1 the loss is the plain policy gradient.
func TestTheManualsModelFamilyAndLossTrain(t *testing.T) {
	s := newShell(t)
	family := s.blocksUnder("docs/extending.md", "A model family")
	s.buildWith("update", addition{
		source:     family[0],
		line:       family[1],
		tableFile:  "internal/engine/model/family.go",
		tableStart: "[]family{",
	}, addition{
		source:     s.blocksUnder("CONTRIBUTING.md", "A worked change: a new loss")[0],
		line:       "gentleMethod,",
		tableFile:  "internal/algo/loss/loss.go",
		tableStart: `NewRegistry("loss",`,
	})
	s.run(pipe(ask(1), draw+" --model qwen2", score, "advantage -o rows.arrow"))
	s.run(`sed -i 's/"use_sliding_window": true/"use_sliding_window": false/' qwen2/config.json
sed -i 's/sliding_attention/full_attention/' qwen2/config.json
for every in 0 1; do
  cp -r qwen2 acme$every
  sed -i "s/\"qwen2\"/\"acme\", \"nope_every\": $every/; s/Qwen2For/AcmeFor/" acme$every/config.json
done`)
	s.run("update rows.arrow --model qwen2 --run built-in")
	s.run("./mine rows.arrow --model acme0 --loss gentle:scale=1 --run same")
	s.run("./mine rows.arrow --model acme0 --loss gentle:scale=0.5 --run gentle")
	s.run("./mine rows.arrow --model acme1 --loss gentle:scale=1 --run nope")
	s.wantSameWeights(true, "built-in/latest", "same/latest")
	s.wantSameWeights(false, "same/latest", "gentle/latest")
	s.wantSameWeights(false, "same/latest", "nope/latest")
}
