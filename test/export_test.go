package test

import (
	"strings"
	"testing"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

// rescoreRollouts returns the log-probabilities of all the run's tokens, under the weights that flags of score name.
func (s shell) rescoreRollouts(flags string) []float64 {
	s.Helper()
	out := s.run(pipe("score run/rollouts --dtype f32 "+flags, "rlpipe cat --select policy_logprobs --format jsonl"))
	var all []float64
	for _, r := range decode[map[string][]float64](s, out.stdout) {
		all = append(all, r["policy_logprobs"]...)
	}
	return all
}

func TestAnExportedModelGivesTheRunsLogProbs(t *testing.T) {
	for _, c := range []struct {
		update, export, file string
		bound                float64
	}{
		{file: "model.safetensors", bound: 1e-4},
		{export: "--adapter", file: "adapter_model.safetensors"},
		{update: "--lora-rank 0", file: "model.safetensors"},
		{export: "--dtype bf16", file: "model.safetensors", bound: 0.1},
	} {
		t.Run(c.update+c.export, func(t *testing.T) {
			s := newShell(t)
			s.run(in("run", pipe(ask(3), middle, learn+" "+c.update)))
			s.run("mkdir out; rlpipe export run -o out/ --policy 2 " + c.export)
			s.run("test -s out/tokenizer.json -a -s out/" + c.file)
			s.match(s.read("out/README.md"),
				`(?s)\A---\nlibrary_name: .*for 2 steps.*\n    llama\n.*training reward: .*\n    update --lr 0.01\n`)

			want := s.rescoreRollouts("--run run --policy 2")
			gap := mt.MaxGap(s.rescoreRollouts("--model out --policy latest"), want)
			gapOfBase := mt.MaxGap(s.rescoreRollouts("--policy base"), want)
			if gap > c.bound || gapOfBase < 0.3 {
				t.Errorf("the export is %g from the run, and the base %g", gap, gapOfBase)
			}
			s.fails("rlpipe export run -o out", "out is not empty")
			if strings.Contains(c.update, "rank 0") {
				s.fails("rlpipe export run -o new --adapter", "is a whole model")
			}
		})
	}
}
