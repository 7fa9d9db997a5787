package sample

// This file plays an episode for each rollout, under --env or --tool.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/agent/episode"
)

// maxNamedFailures is how many failed episodes get an individual warning. Later failures are only counted.
const maxNamedFailures = 3

// defaultRole is the model's role in an environment that has no named roles.
const defaultRole = ""

// An episodeLog collects the facts about all episodes so far that the stage's warnings need.
type episodeLog struct {
	anyStarted  bool // the environment has answered in some episode
	failures    int
	rolesCalled sync.Map // its keys are the roles that the environment has asked to act
}

func (s *sampler) sampleEpisodes(rows *format.Batch) (*format.Batch, error) {
	rollouts, assignment, err := s.shardRollouts(s.policy, rows)
	if err != nil || len(rollouts) == 0 {
		return nil, err
	}
	err = s.forEachVersion(rows, rollouts, func(sameVersion []*rollout, progress func(done int)) error {
		if err := s.playAll(rows, sameVersion, progress); err != nil {
			return err
		}
		return s.noteFailures(sameVersion)
	})
	if err != nil {
		return nil, err
	}
	return s.episodeRows(rows, rollouts, assignment)
}

// playAll runs each episode in its own goroutine, so that an episode that waits for its environment does not delay the
// others. The calling goroutine runs the engine, which batches the episodes' turns.
func (s *sampler) playAll(rows *format.Batch, rollouts []*rollout, progress func(done int)) error {
	config := s.plan.Episodes
	engine := newEngine(min(config.MaxAtOnce, len(rollouts)))
	players, err := s.loadPlayers(engine, rows, rollouts[0].row)
	if err != nil {
		return err
	}
	progress(0)

	ctx, cancel := context.WithCancelCause(s.stage.Context())
	defer cancel(nil)
	allEnded := make(chan struct{})
	go func() {
		defer close(allEnded)
		var group errgroup.Group
		group.SetLimit(config.MaxAtOnce)
		countOne := counter(progress)
		for _, r := range rollouts {
			group.Go(func() error {
				if err := s.play(ctx, r, players); err != nil {
					// Some errors name the row already.
					message := strings.TrimPrefix(err.Error(), r.where()+": ")
					cancel(fmt.Errorf("%s: %s", r.where(), message))
				}
				countOne()
				return nil
			})
		}
		_ = group.Wait() // errors go to cancel, which also stops the engine
	}()
	if err := engine.Serve(ctx, allEnded); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// A player is the model of one role, loaded for one version.
type player struct {
	model     episodeModel
	trained   bool
	maxTokens int
}

// loadPlayers loads the model of every role that may act, at the version that the given row asks for.
func (s *sampler) loadPlayers(engine *Engine, rows *format.Batch, row int) (map[string]player, error) {
	scan := format.NewScanner(rows)
	policies := format.Policy.Lookup(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	helpers := s.plan.environment.Helpers
	players := map[string]player{}
	for _, name := range slices.Concat([]string{defaultRole}, helpers, s.plan.roleNames()) {
		isHelper := slices.Contains(helpers, name)
		a, err := s.actorFor(name, isHelper, rows)
		if err != nil {
			return nil, err
		}
		trained := !isHelper && !s.plan.roles[name].isFrozen()
		samples := !trained || s.plan.Episodes.Follow == "" // --follow supplies the turns of trained roles
		m, err := a.model.forEpisodes(engine, a.model.version(policies, row), samples)
		if err != nil {
			return nil, err
		}
		players[name] = player{model: m, trained: trained, maxTokens: a.MaxTokens}
	}
	return players, nil
}

// play runs the episode of r, and stores the result in r.
func (s *sampler) play(ctx context.Context, r *rollout, players map[string]player) error {
	input, err := s.episodeInput(r)
	if err != nil {
		return err
	}
	templateArgs, err := format.TemplateArgs(r.input, r.row)
	if err != nil {
		return err
	}
	input.PlayerFor = func(role string) episode.Player {
		s.episodes.rolesCalled.Store(role, true)
		p, hasOwn := players[role]
		if !hasOwn {
			p = players[defaultRole]
		}
		// The row's chat_template_kwargs were written for the trained model's template, so other models do not get
		// them.
		if p.trained {
			return episode.Player{Model: p.model(templateArgs), Trained: true}
		}
		return episode.Player{Model: p.model(nil), MaxTokens: p.maxTokens}
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	runner := episode.Runner{
		Environment:   s.plan.environment,
		MaxTokens:     s.plan.MaxTokens,
		MaxTurnTokens: s.plan.Episodes.MaxTurnTokens,
	}
	r.envSeed = input.Problem.Seed
	r.result, err = runner.Play(ctx, input)
	return err
}

// episodeInput reads all that a rollout's row says about its episode.
func (s *sampler) episodeInput(r *rollout) (episode.Input, error) {
	row := r.shownRow()
	scan := format.NewScanner(row)
	messages := format.Messages.Lookup(scan).Values[0]
	tools := format.Tools.Lookup(scan).Values[0]
	spans := format.PrefixSpans.Lookup(scan).Values[0]
	envSeed := format.EnvSeed.Lookup(scan).Or(0, r.seed)
	if err := scan.Err(); err != nil {
		return episode.Input{}, err
	}
	m := s.policy.model.traits()
	if len(r.stopRules) > 0 || r.trainTokens != nil || m.softPrefixes > 0 {
		return episode.Input{}, errors.New("an episode takes no stop_when, soft prefix or other context to train under")
	}
	if s.plan.Episodes.Follow != "" && !m.hasTokenizer {
		return episode.Input{}, errors.New("--follow needs the model's tokenizer; leave out --server")
	}

	input := episode.Input{
		Problem: env.Problem{Row: row, Seed: envSeed},
		Prompt:  r.tokens,
		Tools:   tools,
		Seed:    r.samplingSeed(),
	}
	if len(messages) > 0 {
		input.Messages = messages
	}
	var err error
	input.Replay, err = turnsIn(r.prefix, spans)
	if err != nil {
		return episode.Input{}, err
	}
	input.Demonstrator, err = demonstratorFor(s.plan.Episodes.Follow, row, input.Seed)
	return input, err
}

// turnsIn cuts the turns that are to be replayed out of prefix_tokens. Spans has the start and the end of each.
func turnsIn(prefix, spans []int32) ([][]int32, error) {
	if len(prefix) > 0 && len(spans) == 0 {
		return nil, errors.New("in an episode, prefix_tokens needs prefix_spans, " +
			"which are the first turn_spans of its rollout")
	}
	var turns [][]int32
	for span := range slices.Chunk(spans, 2) {
		if len(span) < 2 || span[0] < 0 || span[0] >= span[1] || int(span[1]) > len(prefix) {
			return nil, errors.New("prefix_spans must have the start and the end of each turn in prefix_tokens")
		}
		turns = append(turns, prefix[span[0]:span[1]])
	}
	return turns, nil
}

// demonstratorFor returns the source of the turns that --follow selects for one row. Without --follow it returns nil,
// and the model samples its own turns.
func demonstratorFor(follow string, row *format.Batch, seed uint64) (episode.Demonstrator, error) {
	switch follow {
	case "":
		return nil, nil
	case "oracle":
		return episode.FollowOracle(seed), nil
	case "random":
		return episode.FollowRandom(seed), nil
	}
	conversations, err := format.NewColumn[[]format.Message](follow).Get(row)
	if err != nil {
		return nil, err
	}
	return episode.FollowConversation(conversations[0]), nil
}

// noteFailures warns of episodes that cannot be scored. If the environment has not answered in any episode so far, it
// is taken to be broken, and noteFailures returns an error.
func (s *sampler) noteFailures(rollouts []*rollout) error {
	log := &s.episodes
	if slices.ContainsFunc(rollouts, func(r *rollout) bool { return r.result.Started }) {
		log.anyStarted = true
	}
	if !log.anyStarted {
		return fmt.Errorf("%s: %s", rollouts[0].where(), rollouts[0].result.Failure)
	}
	for _, r := range rollouts {
		if r.result.Failure == "" {
			continue
		}
		log.failures++
		if log.failures <= maxNamedFailures {
			s.stage.Warnf("%s: an episode cannot be scored: %s", r.where(), r.result.Failure)
		}
	}
	return nil
}

// warnOfEpisodes runs at the end of the stage. It warns of the total of failed episodes, and of roles that never acted.
func (s *sampler) warnOfEpisodes() {
	log := &s.episodes
	if !log.anyStarted {
		return
	}
	if log.failures > maxNamedFailures {
		s.stage.Warnf("%d episodes cannot be scored; env_error says why", log.failures)
	}
	for _, name := range s.plan.roleNames() {
		_, called := log.rolesCalled.Load(name)
		if !called && !slices.Contains(s.plan.environment.Helpers, name) {
			s.stage.Warnf("the environment never called on the role %s; is --role misspelt?", name)
		}
	}
}
