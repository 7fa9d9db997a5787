package test

import (
	"fmt"
	"strings"
	"testing"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

func TestAnExportedModelGivesTheRunsLogProbs(t *testing.T) {
	for _, c := range []struct {
		update, export, file string
		bound                float64
	}{
		{"", "", "model.safetensors", 1e-4}, {"", "--adapter", "adapter_model.safetensors", 0},
		{"--lora-rank 0", "", "model.safetensors", 0}, {"", "--dtype bf16", "model.safetensors", 0.1},
	} {
		t.Run(c.update+c.export, func(t *testing.T) {
			s := newShell(t)
			s.run(in("run", pipe(ask(3), middle, learn+" "+c.update)))
			s.run("mkdir out; rlpipe export run -o out/ --policy 2 " + c.export + "; test -s out/tokenizer.json -a -s out/" + c.file)
			s.match(s.read("out/README.md"), `(?s)\A---\nlibrary_name: .*for 2 steps.*\n    llama\n.*training reward: .*\n    update --lr 0.01\n`)
			logProbs := func(weights string) (all []float64) {
				for _, r := range decode[map[string][]float64](s, s.run(fmt.Sprint("score run/rollouts --dtype f32 ", weights, " | rlpipe cat --select policy_logprobs --format jsonl")).stdout) {
					all = append(all, r["policy_logprobs"]...)
				}
				return all
			}
			want := logProbs("--run run --policy 2")
			if gap, moved := mt.MaxGap(logProbs("--model out --policy latest"), want), mt.MaxGap(logProbs("--policy base"), want); gap > c.bound || moved < 0.3 {
				t.Errorf("the export is %g from the run, and the base %g", gap, moved)
			}
			s.fails("rlpipe export run -o out", "out is not empty")
			if strings.Contains(c.update, "rank 0") {
				s.fails("rlpipe export run -o new --adapter", "is a whole model")
			}
		})
	}
}
