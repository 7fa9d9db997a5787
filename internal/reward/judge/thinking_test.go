package judge

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// A reasoningServer has a model that reasons for 500 tokens before its reply.
type reasoningServer struct {
	// kind is qwen3, which can be told not to reason; r1, which cannot; or openai, which hides its
	// reasoning and refuses some parameters.
	kind  string
	reply string
}

func (m reasoningServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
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
		refused := map[string]string{"max_tokens": "Use max_completion_tokens", "temperature": "", "logprobs": ""}
		for name, advice := range refused {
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
	fmt.Fprintf(w, `{"choices": [{"finish_reason": %q, "message": {"content": %s}, "logprobs": %s}]}`,
		finish, text, firsts)
}

func TestThinkingModelsCanJudge(t *testing.T) {
	row := rubricRow(3, 2, 1)
	for _, kind := range []string{"qwen3", "r1", "openai"} {
		saying := func(reply string) http.Handler { return reasoningServer{kind: kind, reply: reply} }
		wantReward(t, kind+" says yes", verdictFrom(t, saying("Yes"), "judge", row), 1)
		wantReward(t, kind+" says no", verdictFrom(t, saying("No"), "judge", row), 0)
		wantReward(t, kind+" gives scores", verdictFrom(t, saying(`{"1": 1}`), "rubric", row), 0.5)
	}
	for _, spec := range []string{"judge:thinking-tokens=9", "rubric:thinking-tokens=9"} {
		server := reasoningServer{kind: "r1", reply: "Yes"}
		wantReward(t, spec+" cuts the reasoning", verdictFrom(t, server, spec, row), failed)
	}
}

func TestYesOrNoCountsOnlyAsAnAnswerByItself(t *testing.T) {
	for reply, want := range map[string]string{
		"\n\n**Yes**":                      "Yes",
		"No, the sum is 5.":                "No",
		"It holds.\n\n**Answer:** yes":     "yes",
		`$\boxed{\text{No}}$`:              "No",
		"No step is wrong.":                "",
		"No step is wrong.\nYes":           "Yes",
		"Yes, at first sight.\nAnswer: No": "",
	} {
		got := findYesOrNo(reply)
		if got != want {
			t.Errorf("%q gives %q, want %q", reply, got, want)
		}
	}
}
