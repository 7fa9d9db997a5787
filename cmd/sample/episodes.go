package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/agent/episode"
	"github.com/rlpipe/rlpipe/internal/agent/tool"
	"github.com/rlpipe/rlpipe/internal/engine/generate"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/sys/child"
)

// namedFailures are warned of one by one.
const namedFailures = 3

// openEnvironment makes one of --env and --tool.
func (o *options) openEnvironment(s *cli.Stage) error {
	if o.env == "" && o.tools == nil {
		for _, name := range []string{"max-turns", "max-turn-tokens", "max-episodes", "env-timeout"} {
			if s.Given(name) {
				s.Warnf("--%s has no effect without --env or --tool", name)
			}
		}
		if o.follow != "" {
			return cli.Usagef("--follow needs --env or --tool; prompts --demonstrations serves a single turn")
		}
		return nil
	} else if o.stopWhen != nil || o.context != "" && o.trainUnder == "prompt" {
		return cli.Usagef("an episode takes no --stop-when, and a --context only with --train-under context")
	}
	if o.env != "" {
		opened, err := env.Open(o.env, o.envTimeout)
		if o.environment = &opened; err != nil {
			return cli.Usagef("%w", err)
		}
	}
	var tools []tool.Tool
	for _, spec := range o.tools {
		opened, err := tool.Open(spec, o.envTimeout)
		if err != nil {
			return cli.Usagef("%w", err)
		} else if slices.ContainsFunc(tools, func(t tool.Tool) bool { return t.Name == opened.Name }) {
			return cli.Usagef("two tools have the name %s", opened.Name)
		}
		tools = append(tools, opened)
	}
	if tools != nil {
		o.environment = new(env.WithTools(o.environment, tools))
	}
	o.environment.Turns = cmp.Or(o.maxTurns, o.environment.Turns)
	if s.Fix("code", child.Fingerprint(o.environment.Sources)); o.environment.Close != nil {
		s.OnExit(o.environment.Close)
	}
	return nil
}

// A casting gives the player of a role, for a row with these variables for the chat template.
type casting func(role string, args format.Object) *episode.Player

// cast loads the model of every role.
func (p *sampler) cast(rows *format.Batch, first *request, desk *generate.Desk) (casting, error) {
	asked, unasked, err := format.Policy.Optional(rows.Slice(first.row, first.row+1))
	if err != nil {
		return nil, err
	}
	players := map[string]*episode.Player{}
	actors := map[*episode.Player]*sampler{}
	for _, name := range slices.Concat([]string{""}, p.environment.Helpers, slices.Sorted(maps.Keys(p.roles))) {
		helper := slices.Contains(p.environment.Helpers, name)
		actor, err := p.actor(name, helper, rows)
		if err != nil {
			return nil, err
		}
		learns, version, at := !helper && !isFixed(p.roles[name]), int64(0), desk
		if actor.source != nil {
			version = actor.source.VersionFor(asked[0], unasked[0])
		}
		if learns && p.follow != "" {
			at = nil
		}
		if players[name], err = actor.player(at, version, learns); err != nil {
			return nil, err
		}
		actors[players[name]] = actor
	}
	return func(role string, args format.Object) *episode.Player {
		p.played.Store(role, true)
		player := cmp.Or(players[role], players[""])
		if len(args) > 0 && player.Learns {
			return actors[player].withArgs(*player, args)
		}
		return player
	}, nil
}

// warnOfEpisodes comes at the end.
func (p *sampler) warnOfEpisodes() {
	if p.failed > namedFailures {
		p.stage.Warnf("%d episodes cannot be scored; env_error says why", p.failed)
	}
	for _, name := range slices.Sorted(maps.Keys(p.roles)) {
		if _, played := p.played.Load(name); p.answered && !played && !slices.Contains(p.environment.Helpers, name) {
			p.stage.Warnf("the environment never called on the role %s; is --role misspelt?", name)
		}
	}
}

func (p *sampler) script(r *request) (s episode.Script, err error) {
	row := r.asked.Slice(r.row, r.row+1)
	messages, _, messagesErr := format.Messages.Optional(row)
	tools, _, toolsErr := format.Tools.Optional(row)
	spans, _, spansErr := format.PrefixSpans.Optional(row)
	seeds, noSeed, seedsErr := format.EnvSeed.Optional(row)
	switch err := cmp.Or(messagesErr, toolsErr, spansErr, seedsErr); {
	case err != nil:
		return s, err
	case r.rules != nil || r.trainPrompt != nil || p.source != nil && p.source.Soft.Count > 0:
		return s, errors.New("an episode takes no stop_when, soft prefix or other context to train under")
	case p.source == nil && p.follow != "":
		return s, errors.New("--follow needs the model's tokenizer; leave out --server")
	case len(r.prefix) > 0 && len(spans[0]) == 0:
		return s, errors.New("in an episode, prefix_tokens needs prefix_spans, which are the first turn_spans of its rollout")
	}
	if r.envSeed = seeds[0]; noSeed[0] {
		r.envSeed = r.seed
	}
	s = episode.Script{Problem: env.Problem{Row: row, Seed: r.envSeed}, Prompt: r.prompt, Tools: tools[0], Luck: r.randomness()}
	if len(messages[0]) > 0 {
		s.Messages = messages[0]
	}
	for span := range slices.Chunk(spans[0], 2) {
		if len(span) < 2 || span[0] < 0 || span[0] >= span[1] || int(span[1]) > len(r.prefix) {
			return s, errors.New("prefix_spans must have the start and the end of each turn in prefix_tokens")
		}
		s.Replay = append(s.Replay, r.prefix[span[0]:span[1]])
	}
	switch p.follow {
	case "":
	case "oracle", "random":
		s.Teacher = episode.Choosing(p.follow == "oracle", s.Luck)
	default:
		turns, err := format.NewColumn[[]format.Message](p.follow).Get(row)
		if err != nil {
			return s, err
		}
		s.Teacher = episode.Following(turns[0])
	}
	return s, nil
}

// playAll runs each episode in a goroutine of its own, so that one which waits for its environment holds up no other.
func (p *sampler) playAll(rows *format.Batch, requests []*request, finished func(int)) error {
	desk := generate.NewDesk(min(p.maxEpisodes, len(requests)))
	cast, err := p.cast(rows, requests[0], desk)
	if err != nil {
		return err
	}
	finished(0)
	stage := episode.Stage{Environment: *p.environment, MaxTokens: p.maxTokens, TurnTokens: p.turnTokens}
	ctx, cancel := context.WithCancelCause(p.stage.Context())
	defer cancel(nil)
	done := make(chan struct{})
	go func() {
		defer close(done)
		var playing errgroup.Group
		var counting sync.Mutex
		playing.SetLimit(p.maxEpisodes)
		ended := 0
		for _, r := range requests {
			playing.Go(func() error {
				script, scriptErr := p.script(r)
				args, argsErr := format.TemplateArgs(rows, r.row)
				err := cmp.Or(scriptErr, argsErr)
				if err == nil && ctx.Err() == nil {
					stage := stage
					stage.Cast = func(role string) *episode.Player { return cast(role, args) }
					r.record, err = stage.Play(ctx, script)
				}
				if err != nil {
					cancel(fmt.Errorf("%s: %s", rows.Where(r.row), strings.TrimPrefix(err.Error(), rows.Where(r.row)+": ")))
				}
				counting.Lock()
				defer counting.Unlock()
				ended++
				finished(ended)
				return nil
			})
		}
		_ = playing.Wait() // errors go through cancel
	}()
	if err := cmp.Or(desk.Serve(ctx, done), context.Cause(ctx)); err != nil {
		return err
	}
	return p.countFailures(rows, requests)
}

// countFailures ends the stage if the environment has never answered, as then it does not work at all.
func (p *sampler) countFailures(rows *format.Batch, requests []*request) error {
	if p.answered = p.answered || slices.ContainsFunc(requests, func(r *request) bool { return r.record.Begun }); !p.answered {
		return fmt.Errorf("%s: %s", rows.Where(requests[0].row), requests[0].record.Failure)
	}
	for _, r := range requests {
		if r.record.Failure != "" {
			if p.failed++; p.failed <= namedFailures {
				p.stage.Warnf("%s: an episode cannot be scored: %s", rows.Where(r.row), r.record.Failure)
			}
		}
	}
	return nil
}
