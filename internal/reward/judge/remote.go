package judge

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rlpipe/rlpipe/internal/cluster/server"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

const concurrency = 16

// dispensable are the settings that a judge can do without. OpenAI's reasoning models refuse several.
var dispensable = []string{"temperature", "top_p", "top_logprobs", "logprobs", "seed", "chat_template_kwargs"}

type remote struct {
	client   *server.Client
	name     string
	served   server.Model // found at the first request
	answered bool         // it has taken some request
	refused  sync.Map     // the names of the dispensable settings that it does not take
	reasoned bool         // some reply has counted reasoning tokens
}

// complete leaves empty the reply to a chat that the server finds wrong, such as one that is too long.
func (r *remote) complete(chats []chat, tokens int, more server.Body) (replies []server.Completion, err error) {
	group, ctx := errgroup.WithContext(context.Background())
	if r.served.ID == "" {
		if r.served, err = r.client.Model(ctx, r.name, r.name != ""); err != nil {
			return nil, err
		}
	}
	if r.served.Context > 0 {
		tokens = min(tokens, r.served.Context/2) // vLLM refuses a limit that does not fit after the prompt
	}
	group.SetLimit(concurrency)
	replies = make([]server.Completion, len(chats))
	refusals := make([]error, len(chats))
	for i, c := range chats {
		group.Go(func() (err error) {
			body := server.Sampling{TopP: 1, MaxTokens: tokens, Extra: more}.Request(r.served, 0, server.Chat(c))
			if r.served.IsKnown() {
				body["chat_template_kwargs"] = json.RawMessage(noThinking)
			}
			replies[i], err = r.send(ctx, body)
			refusal, _ := errors.AsType[server.Refusal](err)
			if refusal.Status == http.StatusBadRequest {
				refusals[i] = err
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	r.answered = r.answered || slices.Contains(refusals, nil)
	if !r.answered {
		return nil, refusals[0]
	}
	for _, reply := range replies {
		r.reasoned = r.reasoned || reply.ReasoningLength > 0
	}
	return replies, nil
}

// send tries again without each dispensable setting that a refusal names.
func (r *remote) send(ctx context.Context, body server.Body) (server.Completion, error) {
	for {
		for name := range r.refused.Range {
			delete(body, name.(string))
		}
		if body["logprobs"] == nil {
			delete(body, "top_logprobs")
		}
		reply, err := r.client.Complete(ctx, body)
		refusal, _ := errors.AsType[server.Refusal](err)
		if refusal.Status != http.StatusBadRequest && refusal.Status != http.StatusForbidden {
			return reply, err
		}
		if strings.Contains(refusal.Message, "output limit was reached") { // OpenAI's way to cut a very short reply
			return server.Completion{Finish: "length"}, nil
		}
		named := slices.IndexFunc(dispensable, func(name string) bool {
			return body[name] != nil && strings.Contains(refusal.Message, name)
		})
		if named < 0 {
			return reply, err
		}
		r.refused.Store(dispensable[named], true)
	}
}

func (r *remote) write(chats []chat, tokens int) (completions []final.Completion, err error) {
	replies, err := r.complete(chats, tokens, nil)
	for _, reply := range replies {
		completions = append(completions, final.Completion{Text: reply.Text, Cut: reply.Finish == "length"})
	}
	return completions, err
}

// reasons lets the model finish: where its template opens the reasoning, only the closing tag shows it.
func (r *remote) reasons(c chat, tokens int) (thinks, sure bool, err error) {
	if r.reasoned || r.client.RefusesMaxTokens() {
		return true, true, nil
	}
	completions, err := r.write([]chat{c}, tokens)
	if err != nil {
		return false, false, err
	}
	// A model that was asked for a short reply, and fills all that room, is reasoning too.
	thinks = r.reasoned || completions[0].Cut || hasReasoning(completions[0])
	return thinks, thinks || completions[0].Text != "", nil
}

// weigh takes the reply itself, if the server gives no probabilities of either word.
func (r *remote) weigh(chats []chat) ([]odds, error) {
	replies, err := r.complete(chats, 1, server.Body{"logprobs": true, "top_logprobs": 5})
	all := make([]odds, len(replies))
	for i, reply := range replies {
		for _, token := range reply.Firsts {
			all[i].add(token.Token, math.Exp(token.LogProb))
		}
		if all[i] == (odds{}) {
			all[i].add(reply.Text, 1)
		}
	}
	return all, err
}

func (*remote) close() {}
