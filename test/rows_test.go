package test

// These tests check what a row can say about its prompt: the start of the reply, variables for the chat template,
// and pictures.

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

const (
	plainChatRow = `{"prompt": [{"role": "user", "content": "hi"}]}`
	prefilledRow = `{"prompt": [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "Well"}]}`
	thinkingRow  = `{"prompt": [{"role": "user", "content": "hi"}], "chat_template_kwargs": {"think": true}}`
	pictureRow   = `{"prompt": [{"role": "user", "content": "hi"}], "images": [{"path": "cat.png"}]}`
)

func TestARowShapesItsPromptTokens(t *testing.T) {
	s := newShell(t)
	// Under this template, the variable think starts the reply with the same word as prefilledRow does.
	const (
		config         = "llama/tokenizer_config.json"
		originalEnding = `assistant\n{% endif %}`
		thinkingEnding = `assistant\n{% if think %}Well{% endif %}{% endif %}`
	)
	s.writeExactly(config, strings.Replace(s.read(config), originalEnding, thinkingEnding, 1))
	s.write("rows.jsonl", plainChatRow, prefilledRow, thinkingRow)
	type rollout struct {
		PromptTokens []int `json:"prompt_tokens"`
	}
	for _, flags := range []string{`--template-args '{"think": false}'`, "--tool calculator"} {
		output := s.run("prompts rows.jsonl | sample --max-tokens 1 --format jsonl " + flags).stdout
		rollouts := decode[rollout](s, output)
		plain := rollouts[0].PromptTokens
		prefilled := rollouts[1].PromptTokens
		thinking := rollouts[2].PromptTokens
		extendsPlain := len(prefilled) > len(plain) && slices.Equal(prefilled[:len(plain)], plain)
		if !extendsPlain || !slices.Equal(prefilled, thinking) {
			t.Errorf("%s: the prompts are\n%v\n%v\n%v", flags, plain, prefilled, thinking)
		}
	}

	s.write("picture.jsonl", pictureRow)
	s.fails("prompts picture.jsonl --quiet | sample --quiet", `the row has "images", and only text reaches the model`)
}

// replyWithTheRequest is an OpenAI-compatible server whose completion is the body of the request.
func replyWithTheRequest(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "models") {
		fmt.Fprint(w, `{"data": [{"id": "theirs"}]}`)
		return
	}
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, `{"choices": [{"message": {"content": %q}}]}`, body)
}

func TestARowShapesItsRequestToAServer(t *testing.T) {
	s := newShell(t)
	server := httptest.NewServer(http.HandlerFunc(replyWithTheRequest))
	defer server.Close()
	sample := "sample --quiet --model theirs --server " + server.URL

	s.write("rows.jsonl", prefilledRow, thinkingRow)
	rows := s.rows("prompts rows.jsonl | " + sample + ` --template-args '{"think": false, "brief": true}'`)
	s.match(rows[0].Completion, `"add_generation_prompt":false.*"continue_final_message":true`)
	s.match(rows[1].Completion, `"chat_template_kwargs":\{"brief":true,"think":true\}`)

	s.write("picture.jsonl", pictureRow)
	s.fails("prompts picture.jsonl --quiet | "+sample, `the row has "images"`)
}
