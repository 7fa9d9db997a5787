package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/episode"
	"github.com/rlpipe/rlpipe/internal/cluster/server"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
)

// player has one version of the sampler's model take turns. Without a desk it can only be told what to say.
func (p *sampler) player(desk *generate.Desk, version int64, learns bool) (_ *episode.Player, err error) {
	player := &episode.Player{Learns: learns, MaxTokens: p.maxTokens}
	if p.source == nil {
		player.Chat = p.remote.chat(nil)
		return player, nil
	}
	if p.dialect == nil {
		p.dialect = episode.NewDialect(p.text.Tokenizer, p.stopIDs, p.text.Render)
	}
	switch player.Dialect, player.Context = p.dialect, p.source.Config.Context; {
	case desk == nil:
	case p.remote != nil:
		var served server.Model
		served, err = p.remote.serve(version)
		player.Context = min(player.Context, cmp.Or(served.Context, player.Context))
		player.Open = func(_ context.Context, prompt []int32, seed uint64, _ int) episode.Stream {
			return remoteStream{p.remote, served, prompt, seed}
		}
	default:
		p.generator.Model, err = p.source.Load(version)
		player.Open = func(ctx context.Context, prompt []int32, seed uint64, limit int) episode.Stream {
			return localStream{desk.Open(ctx, &p.generator, prompt, seed, limit)}
		}
	}
	return player, err
}

// withArgs returns a player of the sampler's model that renders with a row's own variables for the chat template.
func (p *sampler) withArgs(player episode.Player, args format.Object) *episode.Player {
	if p.source == nil {
		player.Chat = p.remote.chat(args)
	} else {
		player.Dialect = player.Dialect.With(p.text.WithArgs(args).Render)
	}
	return &player
}

type localStream struct{ *generate.Thread }

func (s localStream) Continue(ctx context.Context, tokens []int32, most int, stops []string) (episode.Sampled, error) {
	s.Give(tokens[len(s.Tokens):])
	if err := s.Thread.Continue(ctx, most, stops); err != nil {
		return episode.Sampled{}, err
	}
	return sampledAfter(len(tokens), s.Rollout), nil
}

func sampledAfter(given int, r generate.Rollout) episode.Sampled {
	return episode.Sampled{Tokens: r.Tokens[given:], LogProbs: r.LogProbs[given:], Entropy: r.Entropy[given:], Cut: r.Finish == generate.Length}
}

// A remoteStream sends all its tokens at each turn. The server's prefix cache keeps their keys.
type remoteStream struct {
	*remote
	served server.Model
	prompt []int32
	seed   uint64
}

func (s remoteStream) Continue(ctx context.Context, tokens []int32, most int, stops []string) (episode.Sampled, error) {
	r, err := s.tokens(ctx, s.served, generate.Mix(s.seed, uint64(len(tokens))), slices.Concat(s.prompt, tokens), most, stops)
	return sampledAfter(0, r), err
}

func (remoteStream) Close(context.Context) {}

type chatFunc = func(ctx context.Context, messages []format.Message, tools string, seed uint64, most int, stops []string) (server.Completion, error)

// chat has the server take turns, with a row's own variables for the chat template.
func (r *remote) chat(args format.Object) chatFunc {
	return func(ctx context.Context, messages []format.Message, tools string, seed uint64, most int, stops []string) (server.Completion, error) {
		body := r.chatBody(messages, tools, args)
		body["max_tokens"] = most
		return r.complete(ctx, r.base, seed, body, stops)
	}
}
