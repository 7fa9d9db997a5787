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

type row = map[string]any

type fatalist interface {
	Helper()
	Fatalf(string, ...any)
}

// verdictOn checks a row with the verifier that it names, or else with math.
func verdictOn(t fatalist, r row) Verdict {
	t.Helper()
	line, encodeErr := json.Marshal(r)
	rows, readErr := format.NewReader(bytes.NewReader(line), "row").Next()
	name, _ := r["verifier"].(string)
	verify, tableErr := Table.New(cmp.Or(name, "math"))
	if err := cmp.Or(encodeErr, readErr, tableErr); err != nil {
		t.Fatalf("%.300s: %v", line, err)
	}
	verdicts, err := verify(rows)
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
			var r row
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
	turn := func(role, content string) row { return row{"role": role, "content": content} }
	call := row{"role": "assistant", "content": `\boxed{42}`, "tool_calls": []row{{"function": row{"name": "calculator"}}}}
	for name, c := range map[string]struct {
		turns []row
		paid  bool
	}{
		"after a result":       {[]row{call, turn("tool", "42"), turn("assistant", "a</think>It is 42.")}, true},
		"a call":               {[]row{call, turn("tool", "42")}, false},
		"an earlier turn":      {[]row{turn("assistant", `a</think>\boxed{42}`), turn("user", "Sure?"), turn("assistant", "b</think>No.")}, false},
		"unended reasoning":    {[]row{turn("assistant", "a</think>41"), turn("user", "Sure?"), turn("assistant", `\boxed{42}`)}, false},
		"advice inside a turn": {[]row{turn("assistant", "a</think>Help"), turn("environment", "41"), turn("assistant", "So 42.")}, true},
		"the adviser's answer": {[]row{turn("assistant", "a</think>Help"), turn("environment", "42"), turn("assistant", "Thanks.")}, false},
	} {
		verdict := verdictOn(t, row{"answer": "42", "completion": `\boxed{42}`, "turns": c.turns, "starts_in_reasoning": true})
		if isPaid(verdict) != c.paid {
			t.Errorf("%s: %+v", name, verdict)
		}
	}
}

func TestWhatOpensTheReasoning(t *testing.T) {
	user := row{"role": "user", "content": "Reason in <think> tags.\n<think>"}
	for name, c := range map[string]struct {
		columns row
		opens   bool
	}{
		"sample says so":      {row{"starts_in_reasoning": true, "messages": []row{user}}, true},
		"sample says not":     {row{"starts_in_reasoning": false, "prompt": "Q <think>"}, false},
		"a raw prompt":        {row{"prompt": "User: Q\nAssistant: <think>"}, true},
		"a few words in":      {row{"prompt": "<|im_start|>assistant\n<think>\nOkay, so"}, true},
		"thinking turned off": {row{"prompt": "<|im_start|>assistant\n<think>\n\n</think>\n\n"}, false},
		"an instruction":      {row{"prompt": "Reason inside <think> tags, and then answer."}, false},
		"the user's turn":     {row{"messages": []row{user}}, false},
		"a turn to continue":  {row{"messages": []row{user, {"role": "assistant", "content": "<think>"}}}, true},
	} {
		c.columns["answer"], c.columns["completion"] = "42", `\boxed{42}`
		if verdict := verdictOn(t, c.columns); isPaid(verdict) == c.opens {
			t.Errorf("%s: %+v", name, verdict)
		}
	}
}

func TestWhichRowsAreLeftToAJudge(t *testing.T) {
	const strategy = "the second player has a way to win"
	for _, c := range []struct {
		gold, completion, finish string
		unread                   bool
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
		verdict := verdictOn(t, row{"answer": c.gold, "completion": c.completion, "finish": c.finish})
		if verdict.Unread != c.unread {
			t.Errorf("%q against %q: %+v", c.completion, c.gold, verdict)
		}
	}
}

// A policy that has collapsed repeats a few tokens up to its limit.
func TestLongRepetitionsEarnNothing(t *testing.T) {
	pieces := []string{
		`\boxed{`, `\boxed{1} or `, "answer: ", "The answer is ", "#", "<answer>", "</think>", "<|endoftext|>", "1, ", "1 or ", "maybe ",
		"wait, ", "**1** ", "{", "[1,", "```", "A) ", "not ", "(", "$1$ ", `"answer": `, "答案是", "\n", "that's wrong ", "1 + ",
	}
	for _, piece := range pieces {
		completion := strings.Repeat(piece, 1<<14/len(piece))
		for verifier, gold := range map[string]string{"math": "7", "choice": "G", "exact": "seven", "json:compare=true": "7", "sequence": "7, 8"} {
			if verdict := verdictOn(t, row{"verifier": verifier, "answer": gold, "completion": completion}); isPaid(verdict) {
				t.Errorf("%s pays for %q: %+v", verifier, piece, verdict)
			}
		}
	}
}
