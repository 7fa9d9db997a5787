package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// A Model is one that the server offers.
type Model struct {
	ID      string `json:"id"`
	Owner   string `json:"owned_by"`
	Root    string `json:"root"`
	Parent  string `json:"parent"` // of an adapter
	Context int    `json:"max_model_len"`
}

// ownSettings turn off what each kind of server would otherwise do by its own defaults.
var ownSettings = map[string]Body{
	// include_stop_str_in_output would also keep the stop token, so Complete puts a stop string back itself.
	"vllm":     {"repetition_penalty": 1, "skip_special_tokens": false},
	"sglang":   {"repetition_penalty": 1},
	"llamacpp": {"repeat_penalty": 1},
}

// IsKnown reports whether the server is of a kind that takes more than OpenAI's settings.
func (m Model) IsKnown() bool { return ownSettings[m.Owner] != nil }

// Model picks the one with a name. If that is only preferred, the server's only model will do.
func (c *Client) Model(ctx context.Context, name string, required bool) (Model, error) {
	var reply struct{ Data []Model }
	err := c.call(ctx, "models", nil, &reply)
	if refusal, refused := errors.AsType[Refusal](err); refused && refusal.Status == http.StatusNotFound && required {
		return Model{ID: name}, nil // a gateway may list nothing
	} else if err != nil {
		return Model{}, err
	}
	var bases []Model
	var names []string
	for _, m := range reply.Data {
		if m.ID == name || m.Root == name && name != "" && m.Parent == "" {
			return m, nil
		} else if names = append(names, m.ID); m.Parent == "" {
			bases = append(bases, m)
		}
	}
	if len(bases) == 1 && !required {
		return bases[0], nil
	}
	return Model{}, fmt.Errorf("%s serves %q; name one with --model", c, names[:min(len(names), 20)])
}

// A Body is the JSON object of a request.
type Body map[string]any

// Sampling is what all requests of a stage share.
type Sampling struct {
	Temperature, TopP float64
	TopK, MaxTokens   int
	Stop              []string
	Extra             Body // goes in last, where null removes a key
}

// Request starts a body. Servers that are known to take more settings are told them all, since their
// own defaults differ: llama.cpp has a top_k and a min_p, and vLLM reads generation_config.json.
func (s Sampling) Request(m Model, seed uint64, more Body) Body {
	body := Body{"model": m.ID, "max_tokens": s.MaxTokens, "temperature": s.Temperature, "top_p": s.TopP, "seed": seed >> 33}
	if len(s.Stop) > 0 {
		body["stop"] = s.Stop
	}
	if m.IsKnown() {
		maps.Copy(body, ownSettings[m.Owner])
		maps.Copy(body, Body{"min_p": 0, "presence_penalty": 0, "frequency_penalty": 0})
	}
	if m.Owner == "sglang" {
		body["no_stop_trim"] = len(s.Stop) > 0
	}
	if m.IsKnown() || s.TopK > 0 {
		body["top_k"] = cmp.Or(s.TopK, -1)
	}
	maps.Copy(body, more)
	maps.Copy(body, s.Extra)
	maps.DeleteFunc(body, func(_ string, value any) bool { return value == nil })
	return body
}

// A Completion is the answer to one request. Tokens and LogProbs are there only if they were asked for and given.
type Completion struct {
	Text, Finish    string
	ToolCalls       string // as JSON
	Length          int
	ReasoningLength int // the part of Length that the server counts as reasoning, which it may not show
	Tokens          []int32
	LogProbs        []float32
	Firsts          []Candidate // for the first token of a chat's reply
}

// A Candidate is a token that the model might have written.
type Candidate struct {
	Token   string
	LogProb float64
}

// Chat starts the body of a request for a conversation's next turn.
func Chat(messages []format.Message) Body {
	var turns []json.RawMessage
	for _, turn := range messages {
		turns = append(turns, format.AppendJSON(nil, turn.Object()))
	}
	return Body{"messages": turns}
}

// Complete asks for a chat's next turn if the body has messages, and else continues its prompt.
func (c *Client) Complete(ctx context.Context, body Body) (Completion, error) {
	var reply struct {
		Choices []struct {
			Text    string
			Message struct {
				Content, Reasoning string
				ReasoningContent   string            `json:"reasoning_content"`
				ToolCalls          []json.RawMessage `json:"tool_calls"`
			}
			Finish    string  `json:"finish_reason"`
			Tokens    []int32 `json:"token_ids"`
			StoppedAt any     `json:"stop_reason"` // vLLM's: a stop string, a token's id, or null
			LogProbs  struct {
				OfTokens []float32 `json:"token_logprobs"`
				Content  []struct {
					Top []Candidate `json:"top_logprobs"`
				}
			}
		}
		Usage struct {
			Length  int `json:"completion_tokens"`
			Details struct {
				Reasoning int `json:"reasoning_tokens"`
			} `json:"completion_tokens_details"`
		}
	}
	path := "completions"
	if body["messages"] != nil {
		path = "chat/completions"
	}
	if err := c.callWithLimit(ctx, path, body, &reply); err != nil {
		return Completion{}, err
	} else if len(reply.Choices) != 1 {
		return Completion{}, fmt.Errorf("%s gave %d completions for one request", c, len(reply.Choices))
	}
	choice := reply.Choices[0]
	if slices.Contains([]string{"abort", "error"}, choice.Finish) {
		return Completion{}, fmt.Errorf("%s broke a completion off, with the finish_reason %s", c, choice.Finish)
	}
	done := Completion{Text: choice.Text + choice.Message.Content, Finish: cmp.Or(choice.Finish, "stop"), Length: reply.Usage.Length, Tokens: choice.Tokens, LogProbs: choice.LogProbs.OfTokens}
	if len(choice.LogProbs.Content) > 0 {
		done.Firsts = choice.LogProbs.Content[0].Top
	}
	done.ReasoningLength = reply.Usage.Details.Reasoning
	stop := omittedStop(body, choice.StoppedAt)
	// Verifiers expect reasoning where the model wrote it.
	thought := strings.TrimSpace(cmp.Or(choice.Message.ReasoningContent, choice.Message.Reasoning))
	if thought != "" {
		if done.Text != "" || done.Finish != "length" && stop == "" {
			thought += "\n</think>\n\n"
		}
		done.Text = "<think>\n" + thought + done.Text
	}
	done.Text += stop
	if len(choice.Message.ToolCalls) > 0 {
		calls, _ := json.Marshal(choice.Message.ToolCalls) // they were just read
		done.ToolCalls = string(calls)
	}
	return done, nil
}

// omittedStop returns the stop string that ended a completion, if the server left it out of the text.
func omittedStop(body Body, stoppedAt any) string {
	stops, _ := body["stop"].([]string)
	stop, _ := stoppedAt.(string)
	if !slices.Contains(stops, stop) || body["include_stop_str_in_output"] == true {
		return ""
	}
	return stop
}

// callWithLimit gives max_tokens the name that the server wants. OpenAI's reasoning models take
// only max_completion_tokens, which other servers may ignore.
func (c *Client) callWithLimit(ctx context.Context, path string, body Body, reply any) error {
	if !c.refusesMaxTokens.Load() || body["max_tokens"] == nil {
		err := c.call(ctx, path, body, reply)
		refusal, _ := errors.AsType[Refusal](err)
		// vLLM names both in its complaint about a limit that is too large.
		unsupported := strings.Contains(strings.ToLower(refusal.Message), "supported")
		if !unsupported || !strings.Contains(refusal.Message, "max_completion_tokens") || body["max_tokens"] == nil {
			return err
		}
		c.refusesMaxTokens.Store(true)
	}
	renamed := Body{"max_completion_tokens": body["max_tokens"]}
	maps.Copy(renamed, body)
	delete(renamed, "max_tokens")
	return c.call(ctx, path, renamed, reply)
}

// RefusesMaxTokens reports whether the server has done so, which marks one of OpenAI's reasoning models.
func (c *Client) RefusesMaxTokens() bool { return c.refusesMaxTokens.Load() }

// CheckAdapters fails unless the server can load adapters as it runs. It sends a request that such a server finds incomplete.
func (c *Client) CheckAdapters(ctx context.Context, m Model) error {
	err := c.call(ctx, "load_lora_adapter", Body{}, nil)
	refusal, refused := errors.AsType[Refusal](err)
	switch {
	case refused && (refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusUnprocessableEntity):
		return nil
	case err == nil || refused && slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, refusal.Status):
		return fmt.Errorf("%s (%s) cannot load adapters as it runs, so it cannot sample from a run; start vLLM with --enable-lora and "+
			"VLLM_ALLOW_RUNTIME_LORA_UPDATING=True, or give --run '' to sample from its model as it is", c, cmp.Or(m.Owner, "of an unknown kind"))
	}
	return err
}

// LoadAdapter has the server read an adapter's folder, and serve it under a name.
func (c *Client) LoadAdapter(ctx context.Context, name, folder string) error {
	err := c.call(ctx, "load_lora_adapter", Body{"lora_name": name, "lora_path": folder}, nil)
	if err != nil && strings.Contains(err.Error(), "already been loaded") { // by another shard, or a try whose answer was lost
		return nil
	}
	return err
}

// UnloadAdapter frees an adapter.
func (c *Client) UnloadAdapter(ctx context.Context, name string) error {
	return c.call(ctx, "unload_lora_adapter", Body{"lora_name": name}, nil)
}
