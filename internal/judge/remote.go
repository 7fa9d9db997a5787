package judge

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rlpipe/rlpipe/internal/server"
)

const concurrency = 16

type remote struct {
	client   *server.Client
	name     string
	served   server.Model // found at the first request
	answered bool         // it has taken some request
}

// complete leaves empty the reply to a chat that the server finds wrong, such as one that is too long.
func (r *remote) complete(chats []chat, tokens int, more server.Body) (replies []server.Completion, err error) {
	group, ctx := errgroup.WithContext(context.Background())
	if r.served.ID == "" {
		if r.served, err = r.client.Model(ctx, r.name, r.name != ""); err != nil {
			return nil, err
		}
	}
	group.SetLimit(concurrency)
	replies, refusals := make([]server.Completion, len(chats)), make([]error, len(chats))
	for i, c := range chats {
		group.Go(func() (err error) {
			replies[i], err = r.client.Complete(ctx, server.Sampling{TopP: 1, MaxTokens: tokens, Extra: more}.Request(r.served, 0, server.Chat(c)))
			if refusal, refused := errors.AsType[server.Refusal](err); refused && refusal.Status == http.StatusBadRequest {
				refusals[i], err = err, nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	} else if r.answered = r.answered || slices.Contains(refusals, nil); !r.answered {
		return nil, refusals[0]
	}
	return replies, nil
}

func (r *remote) write(chats []chat, tokens int) (texts []string, err error) {
	replies, err := r.complete(chats, tokens, nil)
	for _, reply := range replies {
		texts = append(texts, reply.Text)
	}
	return texts, err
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
