package judge

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// A thinker is a server whose model reasons for 500 tokens before its reply.
type thinker struct {
	kind, reply string // qwen3, r1 or openai
}

func (m thinker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "models") {
		owner := "vllm"
		if m.kind == "openai" {
			owner = "system"
		}
		fmt.Fprintf(w, `{"data": [{"id": "judge", "owned_by": %q}]}`, owner)
		return
	}
	var body map[string]any
	_ = json.NewDecoder(r.Body).Decode(&body)
	if m.kind == "openai" {
		for name, advice := range map[string]string{"max_tokens": "Use max_completion_tokens", "temperature": "", "logprobs": ""} {
			if body[name] != nil {
				w.WriteHeader(http.StatusBadRequest)
				fmt.Fprintf(w, `{"error": {"message": "%s is not supported with this model. %s"}}`, name, advice)
				return
			}
		}
		body["max_tokens"] = body["max_completion_tokens"]
	}

	// The reasoning opens with a verdict and has scores, neither of which counts.
	tokens := append([]string{"Hm", `. Yes. {"1": 0}`}, strings.Split(strings.Repeat(".", 500), "")...)
	tokens = append(tokens, "</think>", m.reply)
	switch {
	case m.kind == "openai":
		tokens = append(make([]string, 500), m.reply)
	case m.kind == "qwen3" && fmt.Sprint(body["chat_template_kwargs"]) == "map[enable_thinking:false]":
		tokens = []string{m.reply}
	case m.kind == "qwen3":
		tokens = []string{"<think>"}
	}
	limit := int(body["max_tokens"].(float64))
	finish := "stop"
	if limit < len(tokens) {
		tokens = tokens[:limit]
		finish = "length"
	}
	text, _ := json.Marshal(strings.Join(tokens, ""))
	firsts := "null"
	if m.kind == "r1" {
		firsts = `{"content": [{"top_logprobs": [{"token": "Hm", "logprob": -0.1}, {"token": "Yes", "logprob": -3}]}]}`
	}
	fmt.Fprintf(w, `{"choices": [{"finish_reason": %q, "message": {"content": %s}, "logprobs": %s}]}`, finish, text, firsts)
}

func (m thinker) judge(t *testing.T, spec string) verdict {
	t.Helper()
	host := httptest.NewServer(m)
	defer host.Close()
	verify, err := (&Bench{Server: host.URL, Timeout: time.Minute}).Table().New(spec)
	if err != nil {
		t.Fatal(err)
	}
	verdicts, err := verify(rowsOf(t, weighted(3, 2, 1)))
	if err != nil {
		t.Fatal(err)
	}
	return verdicts[0]
}

func TestThinkingModelsCanJudge(t *testing.T) {
	for _, kind := range []string{"qwen3", "r1", "openai"} {
		wantReward(t, kind+" says yes", thinker{kind, "Yes"}.judge(t, "judge"), 1)
		wantReward(t, kind+" says no", thinker{kind, "No"}.judge(t, "judge"), 0)
		wantReward(t, kind+" gives scores", thinker{kind, `{"1": 1}`}.judge(t, "rubric"), 0.5)
	}
	for _, spec := range []string{"judge:thinking-tokens=9", "rubric:thinking-tokens=9"} {
		wantReward(t, spec+" cuts the reasoning", thinker{"r1", "Yes"}.judge(t, spec), math.NaN())
	}
}

func TestTheVerdictAfterReasoning(t *testing.T) {
	for reply, want := range map[string]string{
		"\n\n**Yes**":                      "Yes",
		"No, the sum is 5.":                "No",
		"It holds.\n\n**Answer:** yes":     "yes",
		`$\boxed{\text{No}}$`:              "No",
		"No step is wrong.":                "",
		"No step is wrong.\nYes":           "Yes",
		"Yes, at first sight.\nAnswer: No": "",
	} {
		if got := verdictIn(reply); got != want {
			t.Errorf("%q gives %q, want %q", reply, got, want)
		}
	}
}
