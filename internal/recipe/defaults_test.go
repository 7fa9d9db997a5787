package recipe

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDefaultsSuitTheModelAndWhatIsTrained(t *testing.T) {
	small := Model{Weights: 135e6, Context: 8192}
	large := Model{Weights: 7e9, Context: 32768}
	reasoning := Model{Weights: 7e9, Context: 131072, Reasons: true}
	shortContext := Model{Weights: 7e9, Context: 2048}
	const (
		everyWeight = " UPDATE_ARGS=--lora-rank=0"
		noThinking  = ` 'SAMPLE_ARGS=--template-args={\"enable_thinking\":false}'`
	)
	for _, c := range []struct {
		name    string
		model   Model
		command string
		want    string
	}{
		{name: "a small model", model: small, command: "tool-use"},
		{name: "every weight", model: small, command: "grpo UPDATE_ARGS='--lora-rank 0'", want: "LR=1e-05"},
		{name: "the last rank counts", model: small, command: "grpo UPDATE_ARGS='--lora-rank=0 --lora-rank=8'"},
		{name: "a recipe for every weight", model: small, command: "rank1"},
		{name: "that recipe on a large model", model: large, command: "rank1", want: "MAX_TOKENS=2048 LR=1e-06"},
		{name: "a large model", model: large, command: "tool-use", want: "MAX_TOKENS=2048 LR=1e-05 WARM=0"},
		{name: "every weight of it", model: large, command: "grpo" + everyWeight, want: "MAX_TOKENS=2048 LR=1e-06"},
		{name: "reasoning", model: reasoning, command: "grpo", want: "MAX_TOKENS=8192 LR=1e-05"},
		{name: "reasoning turned off", model: reasoning, command: "grpo" + noThinking, want: "MAX_TOKENS=2048 LR=1e-05"},
		{name: "an empty limit", model: large, command: "grpo MAX_TOKENS= LR=1", want: "MAX_TOKENS=2048"},
		{name: "a short context", model: shortContext, command: "grpo LR=1", want: "MAX_TOKENS=1024"},
		{name: "demonstrations", model: large, command: "sft MAX_TOKENS=9"},
		{name: "demonstrations for every weight", model: large, command: "sft MAX_TOKENS=9" + everyWeight, want: "LR=1e-05"},
		{name: "prefixes", model: large, command: "imax MAX_TOKENS=9"},
		{name: "a warm start follows a low rate", model: small, command: "tool-use LR=1e-6", want: "WARM_LR=5e-06"},
		{name: "and not a high one", model: small, command: "tool-use LR=1e-2"},
		{name: "a full warm start", model: small, command: "tool-use" + everyWeight, want: "LR=1e-05 WARM_LR=1e-05"},
		{name: "WARM is given", model: large, command: "tool-use WARM=6", want: "MAX_TOKENS=2048 LR=1e-05 WARM_LR=5e-05"},
		{name: "a named judge", model: large, command: "rlver-probe SIMULATOR=mine", want: "MAX_TOKENS=2048"},
		{name: "a small model's judge", model: small, command: "rubric"},
	} {
		plan := mustResolve(t, c.command)
		got := ""
		plan.log = func(line string) { _, got, _ = strings.Cut(line, "the defaults are ") }
		err := plan.adaptTo(c.model)
		if err != nil || got != c.want {
			t.Errorf("%s: got %q and %v, want %q", c.name, got, err, c.want)
		}
	}
}

// The shapes are those of the published models, whose sizes are 7.62B (with an untied head), 362M and 124M.
func TestAModelsSizeComesFromItsConfig(t *testing.T) {
	for config, want := range map[string]float64{
		`{"num_hidden_layers": 28, "hidden_size": 3584, "intermediate_size": 18944, "num_attention_heads": 28,
		  "num_key_value_heads": 4, "vocab_size": 152064}`: 7.62e9,
		`{"num_hidden_layers": 32, "hidden_size": 960, "intermediate_size": 2560, "num_attention_heads": 15,
		  "num_key_value_heads": 5, "vocab_size": 49152}`: 362e6,
		`{"text_config": {"num_hidden_layers": 32, "hidden_size": 960, "intermediate_size": 2560,
		  "num_attention_heads": 15, "num_key_value_heads": 5, "vocab_size": 49152}}`: 362e6,
		`{"n_layer": 12, "n_embd": 768, "n_head": 12, "vocab_size": 50257}`: 124e6,
	} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o666))
		model, err := FindModel(t.Context(), dir, nil)
		check(t, err)
		isNear := model.Weights > 0.9*want && model.Weights < 1.1*want
		if !isNear || model.Large() != (want > 1e9) {
			t.Errorf("got %+v, want about %g weights", model, want)
		}
	}
}
