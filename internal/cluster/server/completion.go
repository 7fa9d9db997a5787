package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Completion is the answer to one request.
type Completion struct {
	Text            string // the model's output, with any reasoning in <think> tags
	Finish          string // the server's finish_reason
	ToolCalls       string // a JSON list, or empty
	Length          int    // the number of tokens, or 0 if the server does not say
	ReasoningLength int    // the part of Length that the server counts as reasoning, which it may not show

	// These are set only if the request asks for them and the server gives them.
	Tokens               []int32
	LogProbs             []float32
	FirstTokenCandidates []Candidate // the likeliest first tokens of a chat's reply
}

// A Candidate is a token that the model might have written.
type Candidate struct {
	Token   string
	LogProb float64
}

// A completionReply is the answer of both /completions and /chat/completions.
type completionReply struct {
	Choices []choice
	Usage   struct {
		Tokens  int `json:"completion_tokens"`
		Details struct {
			ReasoningTokens int `json:"reasoning_tokens"`
		} `json:"completion_tokens_details"`
	}
}

type choice struct {
	Text    string
	Message struct {
		Content          string
		Reasoning        string
		ReasoningContent string            `json:"reasoning_content"`
		ToolCalls        []json.RawMessage `json:"tool_calls"`
	}
	FinishReason string  `json:"finish_reason"`
	TokenIDs     []int32 `json:"token_ids"`
	StopReason   any     `json:"stop_reason"` // only vLLM sends this: a stop string, a token's id, or null
	LogProbs     struct {
		OfTokens []float32 `json:"token_logprobs"`
		Content  []struct {
			Top []Candidate `json:"top_logprobs"`
		}
	}
}

// Complete asks for a chat's next turn if the body has messages, and otherwise continues its prompt.
func (c *Client) Complete(ctx context.Context, body Body) (Completion, error) {
	path := "completions"
	if body["messages"] != nil {
		path = "chat/completions"
	}
	var reply completionReply
	if err := c.postWithTokenLimit(ctx, path, body, &reply); err != nil {
		return Completion{}, err
	}
	if len(reply.Choices) != 1 {
		return Completion{}, fmt.Errorf("%s gave %d completions for one request", c, len(reply.Choices))
	}
	only := reply.Choices[0]
	if only.FinishReason == "abort" || only.FinishReason == "error" {
		return Completion{}, fmt.Errorf("%s broke a completion off, with the finish_reason %s", c, only.FinishReason)
	}

	completion := Completion{
		Text:            only.fullText(body),
		Finish:          cmp.Or(only.FinishReason, "stop"),
		Length:          reply.Usage.Tokens,
		ReasoningLength: reply.Usage.Details.ReasoningTokens,
		Tokens:          only.TokenIDs,
		LogProbs:        only.LogProbs.OfTokens,
	}
	if len(only.LogProbs.Content) > 0 {
		completion.FirstTokenCandidates = only.LogProbs.Content[0].Top
	}
	if len(only.Message.ToolCalls) > 0 {
		calls, _ := json.Marshal(only.Message.ToolCalls) // they were just read as JSON
		completion.ToolCalls = string(calls)
	}
	return completion, nil
}

// fullText restores what the model wrote, which is what verifiers expect. A server may have returned the
// reasoning in a separate field, and left out the stop string.
func (c choice) fullText(request Body) string {
	text := c.Text + c.Message.Content
	stop := c.omittedStop(request)
	reasoning := strings.TrimSpace(cmp.Or(c.Message.ReasoningContent, c.Message.Reasoning))
	if reasoning == "" {
		return text + stop
	}
	cutInReasoning := text == "" && (c.FinishReason == "length" || stop != "")
	if cutInReasoning {
		return "<think>\n" + reasoning + stop
	}
	return "<think>\n" + reasoning + "\n</think>\n\n" + text + stop
}

// omittedStop returns the stop string that ended the completion, if the server names it and left it out.
func (c choice) omittedStop(request Body) string {
	stops, _ := request["stop"].([]string)
	stop, _ := c.StopReason.(string)
	if !slices.Contains(stops, stop) || request["include_stop_str_in_output"] == true {
		return ""
	}
	return stop
}

// postWithTokenLimit posts a request, with its token limit under the key that the server accepts. OpenAI's reasoning
// models accept only max_completion_tokens, but other servers may silently ignore that key. So it is used only after
// the server has refused max_tokens.
func (c *Client) postWithTokenLimit(ctx context.Context, path string, body Body, reply any) error {
	if body["max_tokens"] == nil {
		return c.post(ctx, path, body, reply)
	}
	if !c.refusesMaxTokens.Load() {
		err := c.post(ctx, path, body, reply)
		if !asksForMaxCompletionTokens(AsRefusal(err)) {
			return err
		}
		c.refusesMaxTokens.Store(true)
	}
	renamed := Body{"max_completion_tokens": body["max_tokens"]}
	maps.Copy(renamed, body)
	delete(renamed, "max_tokens")
	return c.post(ctx, path, renamed, reply)
}

// asksForMaxCompletionTokens reports whether the server refused max_tokens as unsupported. The key's name in the
// message is not enough, because vLLM also names max_completion_tokens when a limit is too large.
func asksForMaxCompletionTokens(refusal Refusal) bool {
	return strings.Contains(refusal.Message, "max_completion_tokens") &&
		strings.Contains(strings.ToLower(refusal.Message), "supported")
}

// RefusesMaxTokens reports whether the server has refused max_tokens, as OpenAI's reasoning models do.
func (c *Client) RefusesMaxTokens() bool { return c.refusesMaxTokens.Load() }
