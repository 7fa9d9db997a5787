package test

// These tests give the small model the chat format of another family, and follow it through the commands.

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

// useChatFormat gives the Llama one of package episode's templates. The special tokens take the ids of the bytes that
// UTF-8 never uses, so the model can sample them. It returns those ids. The first token is EOS, and no file names
// another stop token of the format.
func (s shell) useChatFormat(template string, special ...string) map[string]int {
	s.Helper()
	source, err := os.ReadFile("../internal/agent/episode/testdata/" + template + ".jinja")
	s.check(err)
	s.writeExactly("llama/chat_template.jinja", string(source))

	var tokenizer struct {
		Model struct{ Vocab map[string]int }
	}
	s.check(json.Unmarshal([]byte(s.read("llama/tokenizer.json")), &tokenizer))
	ids := map[string]int{}
	added := map[int]any{}
	for i, token := range special {
		ids[token] = tokenizer.Model.Vocab[string(rune(0xF5+i))]
		added[ids[token]] = map[string]any{"content": token, "special": true}
	}
	config, err := json.Marshal(map[string]any{"eos_token": special[0], "added_tokens_decoder": added})
	s.check(err)
	s.writeExactly("llama/tokenizer_config.json", string(config))
	return ids
}

func TestHarmonyIsSampledToItsStopTokensAndTaughtInItsChannel(t *testing.T) {
	s := newShell(t)
	ids := s.useChatFormat("harmony", "<|return|>", "<|call|>", "<|end|>", "<|start|>", "<|channel|>", "<|message|>")

	endsInCall := false
	passesEnd := false
	for _, r := range s.rows("prompts data.jsonl | sample -n 8 --max-tokens 100 --temperature 100") {
		inner := r.Tokens[:len(r.Tokens)-1]
		if slices.Contains(inner, ids["<|call|>"]) || slices.Contains(inner, ids["<|return|>"]) {
			t.Errorf("it goes on after a stop token: %q", r.Completion)
		}
		endsInCall = endsInCall || r.Tokens[len(inner)] == ids["<|call|>"] && r.Finish == "stop"
		passesEnd = passesEnd || slices.Contains(inner, ids["<|end|>"])
	}
	if !endsInCall || !passesEnd {
		t.Errorf("a row stops at <|call|>: %v; a row goes on after <|end|>: %v", endsInCall, passesEnd)
	}

	const chat = `{"messages": [{"role": "user", "content": "hi"}], "completion": `
	s.write("answers.jsonl", chat+`"4"}`, chat+`"<|channel|>final<|message|>4"}`)
	rows := s.rows("score answers.jsonl")
	plain := rows[0].Tokens
	if !slices.Equal(plain, rows[1].Tokens) || plain[0] != ids["<|channel|>"] || plain[len(plain)-1] != ids["<|return|>"] {
		t.Errorf("a plain answer has the tokens %v, and one in the final channel %v", plain, rows[1].Tokens)
	}
	s.run("score answers.jsonl | score --model llama --format jsonl")
}

// Gemma 4's template opens the channel for reasoning after a tool's result.
func TestAChannelThatThePromptOpensEndsOnlyAtItsOwnToken(t *testing.T) {
	s := newShell(t)
	s.useChatFormat("results-in-turn", "<eos>", "<|turn>", "<turn|>", "<|tool_call>", "<tool_call|>",
		"<|tool_response>", "<tool_response|>", `<|"|>`, "<|channel>", "<channel|>")
	s.writeExactly("llama/config.json", strings.Replace(s.read("llama/config.json"), ": 256", ": 1024", 1))
	const (
		sample = `sample --template-args '{"enable_thinking": true}' --format jsonl `
		call   = `{"role": "assistant", "content": "", "tool_calls": ` +
			`[{"function": {"name": "calculator", "arguments": {"expression": "2+2"}}}]}`
	)
	s.write("episode.jsonl", `{"question": "2+2?", "answer": "4", "solution": [`+call+
		`, {"role": "assistant", "content": "The answer is 4."}]}`)
	s.write("chat.jsonl", `{"answer": "4", "messages": [{"role": "user", "content": "2+2?"}, `+call+
		`, {"role": "tool", "name": "calculator", "content": "4"}]}`)
	episode := decode[map[string]any](s, s.run("prompts episode.jsonl | "+sample+
		"--tool calculator --follow solution").stdout)[0]
	chat := decode[map[string]any](s, s.run("prompts chat.jsonl | "+sample+"-n 1 --max-tokens 1").stdout)[0]

	lastTurn := episode["turns"].([]any)[2].(map[string]any)
	if lastTurn["content"] != "<channel|>The answer is 4." {
		t.Errorf("the demonstration's answer is written as %q", lastTurn["content"])
	}
	for text, want := range map[string]float64{
		"The answer is 4.":                0,
		"Easy.</think>The answer is 4.":   0,
		"Easy.<channel|>The answer is 4.": 1,
	} {
		lastTurn["content"] = text
		chat["completion"] = text
		chat["finish"] = "stop"
		for _, c := range []struct {
			row      map[string]any
			verifier string
		}{{episode, "math"}, {chat, "math"}, {chat, "format"}} {
			line, err := json.Marshal(c.row)
			s.check(err)
			s.write("row.jsonl", string(line))
			output := s.run("verify row.jsonl --format jsonl --verifier " + c.verifier).stdout
			if got := decode[struct{ Reward float64 }](s, output)[0].Reward; got != want {
				t.Errorf("%s gives %v to %s", c.verifier, got, line)
			}
		}
	}
}

func TestTheFormatVerifierTakesChannelsForThinkTags(t *testing.T) {
	s := newShell(t)
	const analysis = "<|channel|>analysis<|message|>2+2"
	for completion, want := range map[string]float64{
		analysis + "<|end|><|start|>assistant<|channel|>final<|message|>4": 1,
		`<|channel>thought\n2+2<channel|>4`:                                1,
		analysis + "</think>4":                                             0,
		`<|channel>thought\n2+2</think>4`:                                  0,
		`<|channel>thought\n2<channel|>3<|channel>thought\n2<channel|>4`:   0,
		"<|channel|>final<|message|>4":                                     0,
	} {
		s.write("row.jsonl", `{"completion": "`+completion+`"}`)
		output := s.run("verify row.jsonl --verifier format --format jsonl").stdout
		if got := decode[struct{ Reward float64 }](s, output)[0].Reward; got != want {
			t.Errorf("%s gets %v", completion, got)
		}
	}
}
