package test

// These tests cover mistakes that are easy to make in an RL trainer, and that would change its result silently.

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

// A model may sample "su" and "n" where the tokenizer would give "sun". The update must train what was sampled.
func TestSampledIDsAreTrainedNotTheirText(t *testing.T) {
	const (
		suToken  = 259
		nToken   = 80
		sunToken = 260
	)
	s := newShell(t)
	for run, tokens := range map[string]string{
		"split": fmt.Sprintf("[%d, %d]", suToken, nToken),
		"whole": fmt.Sprintf("[%d]", sunToken),
		"text":  "null",
	} {
		s.write("rows.jsonl",
			`{"prompt": "a", "completion": "sun", "finish": "length", "advantage": 1, "tokens": `+tokens+`}`)
		s.run("update rows.jsonl --run " + run)
	}
	trained := s.metric("split", "completion_tokens")[0]
	if trained != 2 {
		t.Errorf("%v tokens were trained, want 2", trained)
	}
	s.wantSameWeights(false, "split/latest", "whole/latest")
	s.wantSameWeights(true, "text/latest", "whole/latest")
}

func TestIDsBeyondTheTokenizerAreTrained(t *testing.T) {
	const tokenizerSize = 265 // the small models have more outputs than this
	s := newShell(t)
	s.run(in("run", pipe(ask(1), "sample -n 16 --max-tokens 16", score, "advantage", learn)))
	hasUnknownID := func(r row) bool { return slices.Max(r.Tokens) >= tokenizerSize }
	if !slices.ContainsFunc(s.rollouts("run"), hasUnknownID) {
		t.Error("no such id was sampled")
	}
	s.wantOnPolicy("run")
}

func TestAnOverlongPromptIsNamedOrSkipped(t *testing.T) {
	s := newShell(t)
	prompt := func(id string, length int) string {
		return fmt.Sprintf(`{"prompt_id": %q, "prompt": %q}`, id, strings.Repeat("x", length))
	}
	s.write("rows.jsonl", prompt("five", 5), prompt("forty", 40), prompt("six", 6))
	const sample = "sample rows.jsonl --max-tokens 2 --max-prompt-tokens 16 --quiet"
	s.fails(sample, `rows.jsonl, line 2: the prompt "forty" has 40 tokens.*--overlong skip`)

	skipping := s.run(sample + " --overlong skip --format jsonl")
	s.match(skipping.stderr, `skipped the prompt "forty"`)
	s.match(skipping.stdout, `\A.*"five".*\n.*"six".*\n\z`)

	// A step whose prompts are all skipped must still count, or the loop would wait for ever.
	s.run(in("run", pipe(ask(2), "sample --max-prompt-tokens 3 --overlong skip", "verify", "advantage", learn)))
	s.wantSteps("run", 2)
}

func TestEveryEOSTokenStopsSampling(t *testing.T) {
	s := newShell(t)
	s.write("one.jsonl", `{"prompt": "sun is"}`)
	const sample = "sample one.jsonl --max-tokens 8"
	unstopped := s.rows(sample)[0]
	thirdToken := unstopped.Tokens[2]
	if unstopped.Finish != "length" || slices.Contains(unstopped.Tokens[:2], thirdToken) {
		t.Fatalf("this test needs another prompt: %+v", unstopped)
	}
	s.write("llama/generation_config.json", fmt.Sprintf(`{"eos_token_id": [2, %d]}`, thirdToken))
	stopped := s.rows(sample)[0]
	if stopped.Finish != "stop" || !slices.Equal(stopped.Tokens, unstopped.Tokens[:3]) {
		t.Errorf("got %+v, want the first three of %v", stopped, unstopped.Tokens)
	}
}

// The id 2 is both the padding and the EOS token, so a mask that is made from ids would drop it.
func TestPadIDIsAttendedAndTrained(t *testing.T) {
	s := newShell(t)
	for run, columns := range map[string]string{
		"all":      `"prompt_tokens": [4, 2, 7]`,
		"masked":   `"prompt_tokens": [4, 2, 7], "mask": [true, false]`,
		"unpadded": `"prompt_tokens": [4, 7]`,
	} {
		// Only the EOS token has an advantage.
		s.write("rows.jsonl", `{"tokens": [5, 2], "token_advantages": [0, 1], `+columns+`}`)
		s.run("update rows.jsonl --run " + run)
	}
	loss := s.metric("all", "loss")[0]
	if math.Abs(loss+0.5) > 1e-6 {
		t.Errorf("the loss is %v, want the mean of 0 and -1", loss)
	}
	s.wantSameWeights(false, "all/latest", "masked/latest")
	s.wantSameWeights(false, "all/latest", "unpadded/latest")
}

func TestRatioIsOneWithUnchangedWeights(t *testing.T) {
	for _, samplingFlags := range []string{"--temperature 0.5", "--top-k 2"} {
		t.Run(samplingFlags, func(t *testing.T) {
			s := newShell(t)
			pipeline := pipe(ask(1), draw+" "+samplingFlags, score, "advantage", "update --lr 0 --minibatches 2")
			s.run("export RLPIPE_DTYPE=f32; " + in("run", pipeline))
			gap := s.metric("run", "logprob_gap")[0]
			clipped := s.metric("run", "clip_ratio/region_mean")[0]
			if gap > 1e-4 || clipped != 0 {
				t.Errorf("logprob_gap is %v, and %v were clipped", gap, clipped)
			}
		})
	}
}

// Momentum and weight decay would move the weights even with a gradient of 0.
func TestIdleStepsCountAndLeaveTheWeights(t *testing.T) {
	s := newShell(t)
	const common = `{"steps": 4, "prompt": "a", "tokens": [5, 6], `
	s.write("rows.jsonl",
		common+`"step": 0, "advantage": 1}`, // gives the optimizer momentum
		common+`"step": 1, "advantage": 0}`,
		common+`"step": 2, "advantage": 1, "mask": [false, false]}`,
		common+`"step": 3, "advantage": 1, "keep": false}`)
	log := s.run(learn + " rows.jsonl --run run --weight-decay 0.1").stderr
	s.match(log, "step 2/4 leaves the weights as they are: .*every advantage is 0.*\nupdate: step 2/4 ")
	s.match(log, "(?s)step 3/4 leaves the weights as they are: every row is empty, masked, not kept.*step 4/4 leaves")
	s.wantSteps("run", 4)
	s.wantSameWeights(true, "run/policy/000001", "run/policy/000004")
}

func TestStoredLogprobsDoNotReachTheUpdate(t *testing.T) {
	s := newShell(t)
	for run, logprobs := range map[string]string{"absurd": "[NaN, -300]", "none": "null"} {
		s.write("rows.jsonl", `{"prompt": "a", "tokens": [5, 6], "advantage": 1, "logprobs": `+logprobs+`}`)
		s.run("update rows.jsonl --run " + run)
	}
	norm := s.metric("absurd", "grad_norm")[0]
	if norm <= 0 {
		t.Errorf("grad_norm is %v", norm)
	}
	s.wantSameWeights(true, "absurd/latest", "none/latest")
}

func TestAnAdapterWhoseKeysMatchNoWeightIsRefused(t *testing.T) {
	s := newShell(t)
	const file = "llama-adapter/adapter_model.safetensors"
	s.writeExactly(file, strings.ReplaceAll(s.read(file), ".layers.", ".blocks."))
	s.write("rows.jsonl", goodRow)
	for _, stage := range []string{"sample --max-tokens 2", "update --run run"} {
		s.fails(stage+" rows.jsonl --model llama-adapter --quiet", `the key "base_model.model.model.blocks.0.* matches no`)
	}
}
