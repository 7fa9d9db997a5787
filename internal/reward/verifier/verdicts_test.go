package verifier

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

// A testRow holds the columns of one row.
type testRow = map[string]any

// fataler is what *testing.T and *rapid.T have in common.
type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

// verdictOn checks a row with the verifier that it names, or else with math.
func verdictOn(t fataler, r testRow) Verdict {
	t.Helper()
	line, encodeErr := json.Marshal(r)
	rows, readErr := format.NewReader(bytes.NewReader(line), "row").Next()
	name, _ := r["verifier"].(string)
	verifier, tableErr := Table.New(cmp.Or(name, "math"))
	if err := cmp.Or(encodeErr, readErr, tableErr); err != nil {
		t.Fatalf("%.300s: %v", line, err)
	}
	verdicts, err := verifier.Verify(rows)
	if err != nil {
		t.Fatalf("%.300s: %v", line, err)
	}
	return verdicts[0]
}

func isPaid(v Verdict) bool { return v.Reward != nil && *v.Reward > 0 }

// In each row, expected is true for an answer that is paid, false for one that is not, and null
// for an unscorable row. The rows are model-labelled.
func TestLabelledCompletions(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.jsonl")
	if len(files) == 0 {
		t.Fatal("no files of cases")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			var r testRow
			if err := json.Unmarshal([]byte(line), &r); err != nil {
				t.Fatalf("%s: %v", file, err)
			}
			verdict := verdictOn(t, r)
			var got any
			if verdict.Reward != nil {
				got = isPaid(verdict)
			}
			if got != r["expected"] {
				t.Errorf("%s: %s\tgot %v, from %q: %s", file, line, got, verdict.Extracted, verdict.Reason)
			}
		}
	}
}

func TestOnlyTheLastTurnOfAnEpisodeAnswers(t *testing.T) {
	turn := func(role, content string) testRow { return testRow{"role": role, "content": content} }
	says := func(content string) testRow { return turn("assistant", content) }
	call := says(`\boxed{42}`)
	call["tool_calls"] = []testRow{{"function": testRow{"name": "calculator"}}}
	cases := []struct {
		name  string
		turns []testRow
		paid  bool
	}{
		{"after a result", []testRow{call, turn("tool", "42"), says("a</think>It is 42.")}, true},
		{"a call", []testRow{call, turn("tool", "42")}, false},
		{"an earlier turn", []testRow{says(`a</think>\boxed{42}`), turn("user", "Sure?"), says("b</think>No.")}, false},
		{"unended reasoning", []testRow{says("a</think>41"), turn("user", "Sure?"), says(`\boxed{42}`)}, false},
		{"advice inside a turn", []testRow{says("a</think>Help"), turn("environment", "41"), says("So 42.")}, true},
		{"the adviser's answer", []testRow{says("a</think>Help"), turn("environment", "42"), says("Thanks.")}, false},
	}
	for _, c := range cases {
		row := testRow{"answer": "42", "completion": `\boxed{42}`, "turns": c.turns, "starts_in_reasoning": true}
		verdict := verdictOn(t, row)
		if isPaid(verdict) != c.paid {
			t.Errorf("%s: %+v", c.name, verdict)
		}
	}
}

// A completion without a closing tag is paid exactly if the prompt has not opened the reasoning.
func TestWhatOpensTheReasoning(t *testing.T) {
	user := testRow{"role": "user", "content": "Reason in <think> tags.\n<think>"}
	cases := []struct {
		name  string
		row   testRow
		opens bool
	}{
		{"sample says so", testRow{"starts_in_reasoning": true, "messages": []testRow{user}}, true},
		{"sample says not", testRow{"starts_in_reasoning": false, "prompt": "Q <think>"}, false},
		{"a raw prompt", testRow{"prompt": "User: Q\nAssistant: <think>"}, true},
		{"a few words in", testRow{"prompt": "<|im_start|>assistant\n<think>\nOkay, so"}, true},
		{"thinking turned off", testRow{"prompt": "<|im_start|>assistant\n<think>\n\n</think>\n\n"}, false},
		{"an instruction", testRow{"prompt": "Reason inside <think> tags, and then answer."}, false},
		{"the user's turn", testRow{"messages": []testRow{user}}, false},
		{"a turn to continue", testRow{"messages": []testRow{user, {"role": "assistant", "content": "<think>"}}}, true},
	}
	for _, c := range cases {
		c.row["answer"] = "42"
		c.row["completion"] = `\boxed{42}`
		verdict := verdictOn(t, c.row)
		if isPaid(verdict) == c.opens {
			t.Errorf("%s: %+v", c.name, verdict)
		}
	}
}

func TestWhichRowsAreLeftToAJudge(t *testing.T) {
	const strategy = "the second player has a way to win"
	for _, c := range []struct {
		gold, completion, finish string
		unparsed                 bool
	}{
		{strategy, `\boxed{\text{the player who moves second can force a win}}`, "stop", true},
		{strategy, "Whoever moves second can force a win.", "stop", true},
		{"3", `\boxed{\text{as many as a triangle has sides}}`, "stop", true},
		{"3", `\boxed{4}`, "stop", false},
		{"3", `\boxed{3}`, "stop", false},
		{"3", "Let me solve this problem step by step.", "stop", false},
		{strategy, "<think>Whoever moves second can force a win.", "stop", false},
		{strategy, "Whoever moves second can force", "length", false},
		{strategy, `\boxed{\text{the first one wins}} or \boxed{\text{the second one wins}}`, "stop", false},
		{"proof", `\boxed{\text{it holds by induction}}`, "stop", false},
	} {
		verdict := verdictOn(t, testRow{"answer": c.gold, "completion": c.completion, "finish": c.finish})
		if verdict.Unparsed != c.unparsed {
			t.Errorf("%q against %q: %+v", c.completion, c.gold, verdict)
		}
	}
}

// A policy that has collapsed repeats a few tokens up to its limit.
func TestLongRepetitionsEarnNothing(t *testing.T) {
	const completionBytes = 1 << 14
	pieces := []string{
		`\boxed{`, `\boxed{1} or `, "answer: ", "The answer is ", "#", "<answer>", "</think>", "<|endoftext|>",
		"1, ", "1 or ", "maybe ", "wait, ", "**1** ", "{", "[1,", "```", "A) ", "not ", "(", "$1$ ",
		`"answer": `, "答案是", "\n", "that's wrong ", "1 + ",
	}
	golds := map[string]string{"math": "7", "choice": "G", "exact": "seven", "json:compare=true": "7", "sequence": "7, 8"}
	for _, piece := range pieces {
		completion := strings.Repeat(piece, completionBytes/len(piece))
		for verifier, gold := range golds {
			verdict := verdictOn(t, testRow{"verifier": verifier, "answer": gold, "completion": completion})
			if isPaid(verdict) {
				t.Errorf("%s pays for %q: %+v", verifier, piece, verdict)
			}
		}
	}
}
