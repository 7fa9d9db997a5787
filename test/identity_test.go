package test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
)

// runFiles returns the content of every file of the run, and the target of every link.
func (s shell) runFiles() map[string]string {
	s.Helper()
	all := map[string]string{}
	s.check(filepath.WalkDir(s.path("run"), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
		case entry.Type()&fs.ModeSymlink != 0:
			all[path], err = os.Readlink(path)
		default:
			var data []byte
			data, err = os.ReadFile(path)
			all[path] = string(data)
		}
		return err
	}))
	return all
}

// refused runs a script that must fail, with pattern among whatever its stages print.
func (s shell) refused(script, pattern string) {
	s.Helper()
	r := s.start(script)()
	if r.status == 0 {
		s.Errorf("%s\nwas not refused:\n%s", script, r.stderr)
	}
	s.match(r.stderr, pattern)
}

// These stages need no Python, so that each of the many tries is quick.
const (
	byLength = "verify --verifier overlong"
	byAnswer = "verify --verifier exact"
	// Rewards that are all equal would leave the weights as they are.
	imitate = "update --loss sft --lr 1e-2"
)

func TestAFinishedRunRefusesChanges(t *testing.T) {
	s := newShell(t)
	s.run("head -n 4 data.jsonl >other.jsonl")
	const other = "prompts other.jsonl --batch 2 --steps 1"
	s.run(in("run", pipe(ask(1), draw, byLength, "advantage", learn)))
	before := s.runFiles()
	for script, want := range map[string]string{
		pipe(other, draw, byLength, "advantage", learn):                   "trained with prompts data",
		pipe(ask(1), draw, byAnswer, "advantage", learn):                  "trained with verify --verifier",
		pipe(ask(1), draw, byLength, "advantage", "update"):               `trained with --lr 0.01 \(now 1e-05\)`,
		pipe(ask(1), draw, byLength, "advantage", learn+" --model qwen2"): "its base model is .*llama, not .*qwen2",
		pipe(ask(1), draw, byLength, learn):                               "its rows came through advantage",
		// The reward is inside a child pipeline.
		pipe(ask(1), "rlpipe spread 2 '"+pipe(draw, byAnswer)+"'", "advantage", learn): "trained with verify --verifier",
		// Without --steps the rows would make a further step.
		pipe("prompts other.jsonl", draw, byLength, "advantage", learn): "these rows have no step",
	} {
		s.refused(in("run", "set +o pipefail; "+script), "update: cannot resume run run: .*"+want)
	}
	// Only prompts and update need to be told the run.
	s.refused(pipe(ask(1)+" --run run", draw, byAnswer, "advantage", learn+" --run run"),
		"trained with verify --verifier")
	s.run(in("run", pipe(ask(1), draw, byLength, "advantage", learn)))
	allowed := s.run(in("run", pipe(ask(1), draw, byAnswer, "advantage", learn+" --allow-changes")))
	s.match(allowed.stderr, "finished and stays as it is, although .*verify --verifier")
	if !maps.Equal(before, s.runFiles()) {
		t.Error("the run was changed")
	}
}

func TestATextStageHidesNoChange(t *testing.T) {
	for _, text := range []string{"jsonl", "csv"} {
		t.Run(text, func(t *testing.T) {
			s := newShell(t)
			s.run("head -n 4 data.jsonl >other.jsonl")
			loop := func(prompts, verify string) string {
				return in("run", pipe(prompts, draw+" --format "+text, "cat", verify, "advantage --format "+text, "cat", learn))
			}
			s.run(loop(ask(1), byLength))
			s.refused(loop("prompts other.jsonl --batch 2 --steps 2", byAnswer),
				"trained with prompts data .*, verify --verifier")
			s.refused(loop("prompts other.jsonl --batch 2 --steps 1", byLength), "trained with prompts data")
			s.refused(loop(ask(1), byAnswer), "trained with verify --verifier")
			s.run(loop(ask(1), byLength))
			s.wantSteps("run", 1)
		})
	}
}
