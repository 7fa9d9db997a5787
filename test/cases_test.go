package test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

// Ids of the small models' tokenizer, which has fewer tokens than the models have outputs.
const (
	su, n, sun    = 259, 80, 260
	tokenizerSize = 265
)

func TestSampledIDsAreTrainedNotTheirText(t *testing.T) {
	s := newShell(t)
	for run, tokens := range map[string]string{"split": fmt.Sprintf("[%d, %d]", su, n), "whole": fmt.Sprintf("[%d]", sun), "text": "null"} {
		s.write("rows.jsonl", `{"prompt": "a", "completion": "sun", "finish": "length", "advantage": 1, "tokens": `+tokens+`}`)
		s.run("update rows.jsonl --run " + run)
	}
	if got := s.metric("split", "completion_tokens"); got[0] != 2 {
		t.Errorf("%v tokens were trained", got)
	}
	s.wantSameWeights(false, "split/latest", "whole/latest")
	s.wantSameWeights(true, "text/latest", "whole/latest")
}

func TestIDsBeyondTheTokenizer(t *testing.T) {
	s := newShell(t)
	s.run(in("run", pipe(ask(1), "sample -n 16 --max-tokens 16", score, "advantage", learn)))
	if !slices.ContainsFunc(s.rollouts("run"), func(r row) bool { return slices.Max(r.Tokens) >= tokenizerSize }) {
		t.Error("no such id was sampled")
	}
	s.wantOnPolicy("run")
}

func TestOverlongPromptIsNamed(t *testing.T) {
	s := newShell(t)
	prompt := func(id string, length int) string {
		return fmt.Sprintf(`{"prompt_id": %q, "prompt": %q}`, id, strings.Repeat("x", length))
	}
	s.write("rows.jsonl", prompt("five", 5), prompt("forty", 40), prompt("six", 6))
	const sample = "sample rows.jsonl --max-tokens 2 --max-prompt-tokens 16 --quiet"
	s.fails(sample, `rows.jsonl, line 2: the prompt "forty" has 40 tokens.*--overlong skip`)
	r := s.run(sample + " --overlong skip --format jsonl")
	s.match(r.stderr, `skipped the prompt "forty"`)
	s.match(r.stdout, `\A.*"five".*\n.*"six".*\n\z`)

	// A step whose prompts are all skipped must still count, or the loop would wait for ever.
	s.run(in("run", pipe(ask(2), "sample --max-prompt-tokens 3 --overlong skip", "verify", "advantage", learn)))
	s.wantSteps("run", 2)
}

func TestEveryStopID(t *testing.T) {
	s := newShell(t)
	s.write("one.jsonl", `{"prompt": "sun is"}`)
	const sample = "sample one.jsonl --max-tokens 8"
	free := s.rows(sample)[0]
	if free.Finish != "length" || slices.Index(free.Tokens, free.Tokens[2]) != 2 {
		t.Fatalf("this test needs another prompt: %+v", free)
	}
	s.write("llama/generation_config.json", fmt.Sprintf(`{"eos_token_id": [2, %d]}`, free.Tokens[2]))
	if r := s.rows(sample)[0]; r.Finish != "stop" || !slices.Equal(r.Tokens, free.Tokens[:3]) {
		t.Errorf("got %+v, want the first three of %v", r, free.Tokens)
	}
}

// Pad and EOS are both 2.
func TestPadIDIsAttendedAndTrained(t *testing.T) {
	s := newShell(t)
	for run, columns := range map[string]string{
		"all":      `"prompt_tokens": [4, 2, 7]`,
		"masked":   `"prompt_tokens": [4, 2, 7], "mask": [true, false]`,
		"unpadded": `"prompt_tokens": [4, 7]`,
	} {
		// Only the stop token has an advantage.
		s.write("rows.jsonl", `{"tokens": [5, 2], "token_advantages": [0, 1], `+columns+`}`)
		s.run("update rows.jsonl --run " + run)
	}
	if loss := s.metric("all", "loss")[0]; math.Abs(loss+0.5) > 1e-6 {
		t.Errorf("the loss is %v, want the mean of 0 and -1", loss)
	}
	s.wantSameWeights(false, "all/latest", "masked/latest")
	s.wantSameWeights(false, "all/latest", "unpadded/latest")
}

func TestRatioIsOneWithUnchangedWeights(t *testing.T) {
	for _, flags := range []string{"--temperature 0.5", "--top-k 2"} {
		t.Run(flags, func(t *testing.T) {
			s := newShell(t)
			s.run("export RLPIPE_DTYPE=f32; " + in("run", pipe(ask(1), draw+" "+flags, score, "advantage", "update --lr 0 --minibatches 2")))
			if gap, clipped := s.metric("run", "logprob_gap"), s.metric("run", "clip_ratio/region_mean"); gap[0] > 1e-4 || clipped[0] != 0 {
				t.Errorf("logprob_gap is %v, and %v were clipped", gap, clipped)
			}
		})
	}
}

func TestIdleStepsCountAndLeaveTheWeights(t *testing.T) {
	s := newShell(t)
	const start = `{"steps": 4, "prompt": "a", "tokens": [5, 6], `
	s.write("rows.jsonl",
		start+`"step": 0, "advantage": 1}`, // gives the optimizer momentum
		start+`"step": 1, "advantage": 0}`,
		start+`"step": 2, "advantage": 1, "mask": [false, false]}`,
		start+`"step": 3, "advantage": 1, "keep": false}`)
	log := s.run(learn + " rows.jsonl --run run --weight-decay 0.1").stderr
	s.match(log, "step 2/4 leaves the weights as they are: .*every advantage is 0.*\nupdate: step 2/4 ")
	s.match(log, "(?s)step 3/4 leaves the weights as they are: every row is empty, masked, not kept.*step 4/4 leaves")
	s.wantSteps("run", 4)
	s.wantSameWeights(true, "run/policy/000001", "run/policy/000004")
}

func TestStoredLogprobsDoNotReachTheUpdate(t *testing.T) {
	s := newShell(t)
	for run, logprobs := range map[string]string{"wild": "[NaN, -300]", "none": "null"} {
		s.write("rows.jsonl", `{"prompt": "a", "tokens": [5, 6], "advantage": 1, "logprobs": `+logprobs+`}`)
		s.run("update rows.jsonl --run " + run)
	}
	if norm := s.metric("wild", "grad_norm"); norm[0] <= 0 {
		t.Errorf("grad_norm is %v", norm)
	}
	s.wantSameWeights(true, "wild/latest", "none/latest")
}

func TestAdapterWithForeignKeys(t *testing.T) {
	s := newShell(t)
	const file = "llama-adapter/adapter_model.safetensors"
	s.writeExactly(file, strings.ReplaceAll(s.read(file), ".layers.", ".blocks."))
	s.write("rows.jsonl", goodRow)
	for _, stage := range []string{"sample --max-tokens 2", "update --run run"} {
		s.fails(stage+" rows.jsonl --model llama-adapter --quiet", `the key "base_model.model.model.blocks.0.* matches no`)
	}
}
