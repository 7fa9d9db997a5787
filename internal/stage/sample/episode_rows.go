package sample

// This file turns episodes into rows: one for each trajectory of a trained role.

import (
	"errors"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/episode"
	"github.com/rlpipe/rlpipe/internal/base/redact"
	"github.com/rlpipe/rlpipe/internal/cluster/server"
	"github.com/rlpipe/rlpipe/internal/cluster/shard"
)

// envVerifier grades a row by the reward that its environment gave.
const envVerifier = "env"

// An episodeRow is one trajectory of an episode.
type episodeRow struct {
	*episode.Trajectory
	result     *episode.Result
	rollout    *rollout // the trajectory, converted so that outputRows can write it
	actor      *actor
	lastOfRole bool // this is the role's last trajectory in the episode
}

func (s *sampler) episodeRows(
	input *format.Batch, episodes []*rollout, assignment shard.Assignment,
) (*format.Batch, error) {
	var all []episodeRow
	for _, r := range episodes {
		all = append(all, s.trajectoriesOf(r)...)
	}
	if len(all) != len(episodes) {
		if s.plan.Shard != "" {
			return nil, errors.New("--shard needs one row for each episode, and this environment makes more")
		}
		assignment = s.unshardedAssignment(len(all), input)
	}
	rows, err := s.policy.outputRows(input, mapSlice(all, func(e episodeRow) *rollout { return e.rollout }), assignment)
	if err != nil {
		return nil, err
	}
	rows, err = withVerifiersAndOpenings(rows, all)
	if err != nil {
		return nil, err
	}
	rows = s.withTurns(rows, all)
	rows = withOutcomes(rows, all)
	if s.plan.Episodes.Follow != "" {
		rows = format.Demonstration.Fill(rows, true)
	}
	return rows, nil
}

func (s *sampler) trajectoriesOf(r *rollout) []episodeRow {
	result := r.result
	if r.isOverlong() {
		result = &episode.Result{Finish: finishOverlong, Trajectories: []*episode.Trajectory{{Prompt: r.tokens}}}
	}
	var rows []episodeRow
	for i, t := range result.Trajectories {
		a, hasOwn := s.actors[t.Role]
		if !hasOwn {
			a = s.policy
		}
		sameRole := func(other *episode.Trajectory) bool { return other.Role == t.Role }
		rows = append(rows, episodeRow{
			Trajectory: t,
			result:     result,
			rollout:    s.asRollout(r, a, t, result.FinishOf(t)),
			actor:      a,
			lastOfRole: !slices.ContainsFunc(result.Trajectories[i+1:], sameRole),
		})
	}
	return rows
}

// asRollout returns a copy of an episode's rollout, with the prompt and the completion taken from trajectory t.
func (s *sampler) asRollout(episodeRollout *rollout, a *actor, t *episode.Trajectory, finish string) *rollout {
	r := *episodeRollout
	r.prompt = &prompt{input: r.input, shown: r.shown, row: r.row, context: r.context, tokens: t.Prompt}
	r.Completion = Completion{Tokens: t.Tokens, Routes: t.Routes, Finish: finish}
	r.reply = server.Completion{Length: t.Length}

	// A trajectory holds zeros where no log-probability or entropy was computed. Those lists stay nil, to be written as
	// nulls.
	m := a.model.traits()
	wasSampled := s.plan.Episodes.Follow == ""
	if wasSampled && m.hasLogProbs {
		r.LogProbs = t.LogProbs
	}
	if wasSampled && m.hasEntropy {
		r.Entropy = t.Entropy
	}
	// Each role gets its own group, so that advantage compares only trajectories of the same role.
	if t.Role != defaultRole {
		r.group += "/" + t.Role
	}
	return &r
}

// withVerifiersAndOpenings sets verifier to "env" in each row that names no verifier and got a reward from the
// environment. It also replaces each row's messages by the messages that its trajectory began with.
func withVerifiersAndOpenings(rows *format.Batch, all []episodeRow) (*format.Batch, error) {
	scan := format.NewScanner(rows)
	verifiers := format.Verifier.Lookup(scan)
	messages := format.Messages.Lookup(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	for i, e := range all {
		_, hasReward := e.result.RewardOf(e.Role)
		if hasReward && !verifiers.Has(i) {
			verifiers.Put(i, envVerifier)
		}
		if e.Opening != nil {
			messages.Put(i, e.Opening)
		}
	}
	rows = format.Verifier.Store(rows, verifiers)
	return format.Messages.Store(rows, messages), nil
}

// withTurns sets the columns that hold the conversation, and that mark which tokens the role itself wrote.
func (s *sampler) withTurns(rows *format.Batch, all []episodeRow) *format.Batch {
	rows = set(rows, format.Group, all, func(e episodeRow) string { return e.rollout.group })
	rows = set(rows, format.Completion, all, episodeRow.Completion)
	rows = set(rows, format.Temperature, all, func(e episodeRow) float32 { return float32(e.actor.Temperature) })
	rows = set(rows, format.Turns, all, func(e episodeRow) []format.Message { return e.Turns })
	rows = setIfAny(rows, format.Tools, all, func(e episodeRow) (string, bool) { return nonEmpty(e.Tools) })
	rows = setIfAny(rows, format.Role, all, func(e episodeRow) (string, bool) { return nonEmpty(e.Role) })
	if !s.policy.model.traits().hasTokenizer {
		return rows.Without(format.ToolCalls.Name()) // the calls are in the turns
	}
	rows = set(rows, format.StartsInReasoning, all, func(e episodeRow) bool { return e.StartsInReasoning })
	rows = setIfAny(rows, format.StartsInChannel, all, func(e episodeRow) (string, bool) {
		return nonEmpty(e.StartsInChannel)
	})
	rows = set(rows, format.Mask, all, func(e episodeRow) []bool { return e.Mask })
	if len(s.plan.environment.Helpers) > 0 {
		rows = set(rows, format.Advised, all, func(e episodeRow) []bool { return e.ByHelper })
	}
	return set(rows, format.TurnSpans, all, func(e episodeRow) []int32 { return e.Spans })
}

// withOutcomes sets the columns that say how the episodes went. The environment's own columns come last.
func withOutcomes(rows *format.Batch, all []episodeRow) *format.Batch {
	rows = set(rows, format.TurnRewards, all, func(e episodeRow) []float32 { return e.Rewards })
	rows = set(rows, format.EndsEpisode, all, func(e episodeRow) bool { return e.lastOfRole })
	rows = set(rows, format.EnvSeed, all, func(e episodeRow) int64 { return e.rollout.envSeed })
	rows = setIfAny(rows, format.EnvReward, all, func(e episodeRow) (float64, bool) { return e.result.RewardOf(e.Role) })
	rows = setIfAny(rows, format.EnvCorrect, all, func(e episodeRow) (bool, bool) {
		if e.result.Correct == nil {
			return false, false
		}
		return *e.result.Correct, true
	})
	// A user's program wrote these texts, so they may hold its secrets and paths.
	rows = setIfAny(rows, format.EnvReason, all, func(e episodeRow) (string, bool) {
		return redact.Known(e.result.Reason), e.result.Reason != ""
	})
	rows = setNullable(rows, format.EnvError, all, func(e episodeRow) (string, bool) {
		return redact.Failure(e.result.Failure), e.result.Failure != ""
	})
	return format.SetFields(rows, mapSlice(all, func(e episodeRow) format.Object { return e.result.Columns }))
}
