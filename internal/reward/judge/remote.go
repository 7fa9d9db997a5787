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

const (
	maxConcurrentRequests = 16
	maxRequestRetries     = 8
	// topLogprobs is how many candidates for the first token a server is asked for.
	topLogprobs = 5
)

// optionalParameters are the request parameters that a judge can do without. OpenAI's reasoning models refuse
// several of them.
var optionalParameters = []string{"temperature", "top_p", "top_logprobs", "logprobs", "seed", "chat_template_kwargs"}

// A remoteBackend asks a model on an OpenAI-compatible server.
type remoteBackend struct {
	client *server.Client
	name   string       // empty for whichever model the server has
	served server.Model // looked up before the first request

	hasAccepted  bool     // the server has accepted some request
	sawReasoning bool     // the server has reported reasoning tokens in some reply
	refused      sync.Map // the optionalParameters that the server does not accept
}

func (b *remoteBackend) generate(chats []chat, maxTokens int) ([]final.Completion, error) {
	replies, err := b.completeAll(chats, maxTokens, nil)
	if err != nil {
		return nil, err
	}
	completions := make([]final.Completion, len(replies))
	for i, reply := range replies {
		completions[i] = final.Completion{Text: reply.Text, Cut: reply.Finish == "length"}
	}
	return completions, nil
}

func (b *remoteBackend) firstWord(chats []chat) ([]yesNo, error) {
	replies, err := b.completeAll(chats, 1, server.Body{"logprobs": true, "top_logprobs": topLogprobs})
	if err != nil {
		return nil, err
	}
	answers := make([]yesNo, len(replies))
	for i, reply := range replies {
		for _, candidate := range reply.FirstTokenCandidates {
			answers[i].add(candidate.Token, math.Exp(candidate.LogProb))
		}
		// If the server gave no probability for either word, the reply itself counts as certain.
		if answers[i] == (yesNo{}) {
			answers[i].add(reply.Text, 1)
		}
	}
	return answers, nil
}

// detectReasoning lets the model finish its reply. If the server's chat template writes the opening tag, the closing
// tag is the only sign of reasoning.
func (b *remoteBackend) detectReasoning(prompt chat, maxTokens int) (reasoningMode, error) {
	if b.sawReasoning || b.client.RefusesMaxTokens() {
		return alwaysReasons, nil
	}
	completions, err := b.generate([]chat{prompt}, maxTokens)
	if err != nil {
		return reasoningUnknown, err
	}
	// A model that was asked for a short reply, and yet reaches maxTokens, is reasoning too.
	if b.sawReasoning || completions[0].Cut || hasReasoning(completions[0]) {
		return alwaysReasons, nil
	}
	if completions[0].Text == "" {
		return reasoningUnknown, nil
	}
	return repliesDirectly, nil
}

func (*remoteBackend) close() {}

// completeAll sends the chats in parallel. A chat that the server rejects as a bad request, for example because it
// is too long, gets an empty reply. A rejection is an error only if the server has never accepted a request.
func (b *remoteBackend) completeAll(chats []chat, maxTokens int, extra server.Body) ([]server.Completion, error) {
	requests, ctx := errgroup.WithContext(context.Background())
	requests.SetLimit(maxConcurrentRequests)
	if b.served.ID == "" {
		nameRequired := b.name != ""
		served, err := b.client.Model(ctx, b.name, nameRequired)
		if err != nil {
			return nil, err
		}
		b.served = served
	}
	if b.served.Context > 0 {
		maxTokens = min(maxTokens, b.served.Context/2) // vLLM refuses a limit that does not fit after the prompt
	}

	sampling := server.Sampling{TopP: 1, MaxTokens: maxTokens, Extra: extra}
	replies := make([]server.Completion, len(chats))
	rejections := make([]error, len(chats))
	for i, prompt := range chats {
		requests.Go(func() (err error) {
			body := sampling.Request(b.served, 0, server.Chat(prompt))
			if b.served.IsKnown() {
				body["chat_template_kwargs"] = json.RawMessage(noThinking)
			}
			replies[i], err = b.send(ctx, body)
			refusal, _ := errors.AsType[server.Refusal](err)
			if refusal.Status == http.StatusBadRequest {
				rejections[i] = err
				return nil
			}
			return err
		})
	}
	if err := requests.Wait(); err != nil {
		return nil, err
	}
	b.hasAccepted = b.hasAccepted || slices.Contains(rejections, nil)
	if !b.hasAccepted {
		return nil, rejections[0]
	}
	for _, reply := range replies {
		b.sawReasoning = b.sawReasoning || reply.ReasoningLength > 0
	}
	return replies, nil
}

// send makes one request. If the server's refusal names an optional parameter, it tries again without that parameter.
func (b *remoteBackend) send(ctx context.Context, body server.Body) (server.Completion, error) {
	for {
		for name := range b.refused.Range {
			delete(body, name.(string))
		}
		if body["logprobs"] == nil {
			delete(body, "top_logprobs")
		}
		reply, err := b.client.Complete(ctx, body)
		refusal, _ := errors.AsType[server.Refusal](err)
		if refusal.Status != http.StatusBadRequest && refusal.Status != http.StatusForbidden {
			return reply, err
		}
		// OpenAI answers with this error when it cuts off a very short reply.
		if strings.Contains(refusal.Message, "output limit was reached") {
			return server.Completion{Finish: "length"}, nil
		}
		named := slices.IndexFunc(optionalParameters, func(name string) bool {
			return body[name] != nil && strings.Contains(refusal.Message, name)
		})
		if named < 0 {
			return reply, err
		}
		b.refused.Store(optionalParameters[named], true)
	}
}
