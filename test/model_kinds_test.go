package test

import (
	"slices"
	"strings"
	"testing"
)

// In Qwen's base models, the chat template closes a turn with a token that is not the model's EOS.
func TestABaseModelStopsAtTheEndOfItsTurn(t *testing.T) {
	const endOfTurn = 2
	s := newShell(t)
	s.run(`sed -i 's/"eos_token_id": 2/"eos_token_id": 0/' llama/config.json llama/generation_config.json`)
	s.run(`sed -i '/"eos_token"/d' llama/tokenizer_config.json`)

	// At this temperature all tokens are about equally likely, so some completions draw the end of the turn.
	stopped := 0
	for _, r := range s.rows("prompts data.jsonl | sample -n 8 --max-tokens 64 --temperature 100") {
		position := slices.Index(r.Tokens, endOfTurn)
		if position < 0 {
			continue
		}
		stopped++
		if position != len(r.Tokens)-1 || r.Finish != "stop" || strings.Contains(r.Completion, "<end>") {
			t.Errorf("it went on past the end of its turn: %+v", r)
		}
	}
	if stopped == 0 {
		t.Error("no completion drew the token")
	}
}

// In DeepSeek-R1, the chat template opens the reasoning. The probabilities of the first token are then no verdict.
func TestALocalJudgeThatReasonsIsReadAfterItsReasoning(t *testing.T) {
	s := newShell(t)
	s.run(`sed -i 's/{% endif %}"/<think>{% endif %}"/' llama/tokenizer_config.json`)
	s.write("rows.jsonl", `{"completion": "4"}`)
	r := s.start("verify rows.jsonl --judge llama --verifier judge:least=0,thinking-tokens=1 --format jsonl")()
	s.match(r.stdout+r.stderr, "the judge said neither yes nor no")
}
