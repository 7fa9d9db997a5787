package server

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func serve(t *testing.T, notes *[]string, answers ...http.HandlerFunc) *Client {
	t.Setenv("RLPIPE_API_KEY", "s3cret")
	firstPause = time.Millisecond
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer s3cret" || !strings.HasPrefix(r.URL.Path, "/v1/") {
			t.Errorf("got %s with %v", r.URL, r.Header)
		}
		answer := answers[0]
		answers = answers[min(1, len(answers)-1):]
		answer(w, r)
	}))
	t.Cleanup(host.Close)
	c, err := New(host.URL, Options{Retries: 4, Notef: func(format string, args ...any) { *notes = append(*notes, fmt.Sprintf(format, args...)) }})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func say(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if header != nil {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestRetriesHonourRetryAfter(t *testing.T) {
	var notes []string
	c := serve(t, &notes, say(429, "", "Retry-After", "1"), say(503, "", "Retry-After", "Mon, 02 Jan 2006 15:04:05 GMT"), say(500, ""),
		say(200, `{"choi`, "Content-Length", "99"), say(200, `{"choices": [{"text": "4"}]}`))
	if got, err := c.Complete(t.Context(), Body{"prompt": "2+2"}); err != nil || got.Text != "4" {
		t.Fatal(got, err)
	}
	for i, want := range []string{"HTTP 429; trying again in 1s", "HTTP 503; trying again in 0s", "HTTP 500; trying again in 4ms", "does not answer"} {
		if !strings.Contains(notes[i], want) {
			t.Errorf("got %q, want %q", notes[i], want)
		}
	}
}

func TestFailuresNameTheirCauseAndNeverTheKey(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		`HTTP 401: "bad key [key]"; check RLPIPE_API_KEY`: say(401, `{"error": {"message": "bad key s3cret"}}`),
		`HTTP 400: "too long"`:                            say(400, `{"message": "too long"}`),
		`HTTP 500: "out of memory"`:                       say(500, "out of memory"),
		"HTTP 307":                                        say(307, "", "Location", "/elsewhere"),
		`like an OpenAI-compatible server: "<html>"`:      say(200, "<html>"),
		"gave 0 completions":                              say(200, "{}"),
		"finish_reason abort":                             say(200, `{"choices": [{"finish_reason": "abort"}]}`),
	} {
		if _, err := serve(t, new([]string), answer).Complete(t.Context(), Body{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for _, address := range []string{"localhost:8000", "http://me:s3cret@localhost", "http://localhost?key=s3cret"} {
		if _, err := New(address, Options{}); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gives %v", address, err)
		}
	}
}

func TestReasoningGoesBackBeforeTheReply(t *testing.T) {
	for reply, want := range map[string]string{
		`{"message": {"reasoning_content": "hm", "content": "4"}}`:                     "<think>\nhm\n</think>\n\n4",
		`{"message": {"reasoning": "hm", "content": null}, "finish_reason": "length"}`: "<think>\nhm",
	} {
		if got, err := serve(t, new([]string), say(200, `{"choices": [`+reply+`]}`)).Complete(t.Context(), Body{"messages": 1}); err != nil || got.Text != want {
			t.Errorf("got %q, %v", got.Text, err)
		}
	}
}

func TestOnlyKnownServersGetMoreThanOpenAIsSettings(t *testing.T) {
	s := Sampling{Temperature: 1, TopP: 1, MaxTokens: 9, Extra: Body{"seed": nil, "user": "me"}}
	for owner, want := range map[string]string{
		"openai":   "map[max_tokens:9 model:m temperature:1 top_p:1 user:me]",
		"llamacpp": "map[frequency_penalty:0 max_tokens:9 min_p:0 model:m presence_penalty:0 repeat_penalty:1 temperature:1 top_k:-1 top_p:1 user:me]",
	} {
		if got := fmt.Sprint(s.Request(Model{ID: "m", Owner: owner}, 0, nil)); got != want {
			t.Errorf("got %s", got)
		}
	}
}

// answerAsVLLM ends at a stop string if there is one, and else at the stop token. It keeps either only on request.
func answerAsVLLM(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Stop    []string
		Include bool `json:"include_stop_str_in_output"`
	}
	_ = json.NewDecoder(r.Body).Decode(&body)
	choice := map[string]any{"text": "Paris", "finish_reason": "stop", "stop_reason": 7}
	end := "<|im_end|>"
	if len(body.Stop) > 0 {
		end = body.Stop[0]
		choice["stop_reason"] = end
	}
	if body.Include {
		choice["text"] = "Paris" + end
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"choices": []any{choice}})
}

func TestVLLMsTextHasAStopStringAndNoStopToken(t *testing.T) {
	for want, stops := range map[string][]string{"Paris": nil, "Paris</answer>": {"</answer>"}} {
		body := Sampling{Stop: stops}.Request(Model{Owner: "vllm"}, 0, nil)
		got, err := serve(t, new([]string), answerAsVLLM).Complete(t.Context(), body)
		if err != nil || got.Text != want {
			t.Errorf("got %q, %v; want %q", got.Text, err, want)
		}
		if body["presence_penalty"] != 0 || body["frequency_penalty"] != 0 {
			t.Errorf("the penalties are left to the server: %v", body)
		}
	}
}
