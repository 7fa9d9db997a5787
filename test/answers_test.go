package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestReasoningThatTheChatTemplateOpensIsNoAnswer(t *testing.T) {
	s := newShell(t)
	const config = "llama/tokenizer_config.json"
	const usualEnd = `assistant\n{% endif %}`
	const opensReasoning = `assistant\n{% if think %}<think>\n{% endif %}{% endif %}`
	s.writeExactly(config, strings.Replace(s.read(config), usualEnd, opensReasoning, 1))
	// The random model cannot write a box, so one takes the place of its text.
	s.write("box.py",
		`import json, sys`,
		`for line in sys.stdin:`,
		`    print(json.dumps(json.loads(line) | {"completion": "\\boxed{0}"}))`)
	for _, c := range []struct {
		think bool
		want  string
	}{
		{true, `"starts_in_reasoning":true.*"reward":0.0.*the reasoning never ends`},
		{false, `"starts_in_reasoning":false.*"reward":1.0`},
	} {
		sample := fmt.Sprintf(`sample --max-tokens 2 --template-args '{"think": %v}' --format jsonl`, c.think)
		result := s.run(pipe("prompts data.jsonl --limit 1", sample, "python3 box.py", "verify --format jsonl"))
		s.match(result.stdout, c.want)
	}
}

// A mockJudge says yes, with a probability of 0.8, to a response that has "moves second", and otherwise no.
// It records the requests that it gets.
type mockJudge struct {
	sync.Mutex
	asked []string
}

func (j *mockJudge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "models") {
		fmt.Fprint(w, `{"data": [{"id": "judge"}]}`)
		return
	}
	body, _ := io.ReadAll(r.Body)
	j.Lock()
	defer j.Unlock()
	j.asked = append(j.asked, string(body))
	likely := "No"
	unlikely := "Yes"
	if strings.Contains(string(body), "moves second") {
		likely, unlikely = unlikely, likely
	}
	top := fmt.Sprintf(`[{"token": %q, "logprob": -0.223}, {"token": %q, "logprob": -1.609}]`, likely, unlikely)
	fmt.Fprintf(w, `{"choices": [{"finish_reason": "stop", "message": {"content": %q}, `+
		`"logprobs": {"content": [{"logprob": 0, "top_logprobs": %s}]}}]}`, likely, top)
}

func TestAJudgeDecidesOnlyWhatTheParserCannotRead(t *testing.T) {
	s := newShell(t)
	judge := &mockJudge{}
	host := httptest.NewServer(judge)
	defer host.Close()
	const strategy = "the player who does not begin has a way to win"
	var lines []string
	for _, c := range []struct{ gold, completion string }{
		{"4", `\boxed{4}`},
		{"4", `\boxed{5}`},
		{"proof", `\boxed{\text{whoever moves second}}`},
		{strategy, `<think>whoever moves second`},
		{strategy, `\boxed{\text{whoever moves second can force a win}}`},
		{strategy, `<think>whoever moves second?</think>\boxed{\text{whoever moves first can force a win}}`},
	} {
		const row = `{"prompt": "Who?", "tokens": [5, 6], "answer": %q, "completion": %q}`
		lines = append(lines, fmt.Sprintf(row, c.gold, c.completion))
	}
	s.write("rows.jsonl", lines...)

	verify := "verify rows.jsonl --verifier 'math else judge' --server " + host.URL
	result := s.run(verify + " --format jsonl")
	var rewards []any
	for _, r := range decode[map[string]any](s, result.stdout) {
		rewards = append(rewards, r["reward"])
	}
	if want := []any{1.0, 0.0, nil, 0.0, 1.0, 0.0}; !slices.Equal(rewards, want) || len(judge.asked) != 2 {
		t.Errorf("the rewards are %v after %d questions, want %v after 2", rewards, len(judge.asked), want)
	}
	s.match(result.stderr, "judge decided 2 of 6 rows")
	s.match(s.run(verify+" | rlpipe eval --format csv").stdout, `decided_by_judge,0.333`)

	s.run(pipe(verify, "advantage", "update --run run"))
	if share := s.metric("run", "decided_by_judge"); len(share) != 1 || share[0] < 0.333 || share[0] > 0.334 {
		t.Errorf("decided_by_judge is %v, want a third", share)
	}
}
