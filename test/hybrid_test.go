//go:build families

package test

import (
	"os"
	"testing"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

// newHybridShell returns a shell that has a small Qwen3.5, with its vision tower, in the folder hybrid.
func newHybridShell(t *testing.T) shell {
	s := newShell(t)
	s.check(os.CopyFS(s.path("hybrid"), os.DirFS(mt.ReadFamily(t, "qwen3_5").WriteModel(t))))
	return s
}

func TestFamiliesAHybridTrainsOnPolicyAndResumesExactly(t *testing.T) {
	s := newHybridShell(t)
	loop := func(run string, steps int) string {
		stages := pipe(ask(steps)+" --quiet", draw+" --quiet", score, "advantage", learn+" --lora-rank 0")
		return "export RLPIPE_MODEL=hybrid; " + in(run, stages)
	}
	s.run(loop("whole", 2))
	s.wantOnPolicy("whole")
	s.run(loop("resumed", 1))
	s.run(loop("resumed", 2))
	s.run("cmp whole/latest/model.safetensors resumed/latest/model.safetensors")
}

func TestFamiliesAHybridKeepsItsStateBetweenTurns(t *testing.T) {
	s := newHybridShell(t)
	environment := s.environment(`{"observation": "go on", "done": turn == 2}`)
	const sample = "sample --model hybrid --dtype f32 -n 3 --max-tokens 120 --max-turn-tokens 5 -o episodes.jsonl"
	s.run(pipe("prompts data.jsonl --limit 2", sample+environment))
	if gap := s.trainOnce("episodes.jsonl", "--model hybrid").Gap; gap == 0 || gap > 1e-4 {
		t.Errorf("the sampler's and the trainer's log-probabilities differ by %g", gap)
	}
}
