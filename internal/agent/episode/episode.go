// Package episode has models play in an environment, and keeps the record in tokens that only ever grow.
package episode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A Stage is what episodes share.
type Stage struct {
	env.Environment
	Cast       func(role string) *Player
	MaxTokens  int // for all threads of a role that learns, with the environment's tokens
	TurnTokens int // 0 is no limit
}

// A Script is one episode's own.
type Script struct {
	env.Problem
	Messages []format.Message
	Prompt   []int32 // if there are no messages
	Tools    string
	Luck     uint64 // fixes the players' random numbers
	// Replay has the first turns of the role that learns. They are taken again, and masked.
	Replay [][]int32
	// Teacher, if there is one, takes the other turns in the model's place.
	Teacher Teacher
}

// A Teacher gives a role's turn of some number, or false if it has no more.
type Teacher func(e env.Episode, turn int) (format.Message, bool, error)

// How an episode ended.
const (
	Stop   = "stop"
	Length = "length"
	Turns  = "turns"
	Failed = "error"
)

// A Record is an episode that has ended.
type Record struct {
	env.Outcome
	Threads []*Thread // of the roles that learn; at least one
	Finish  string
	Failure string // why it is unscorable
	Begun   bool   // the environment answered at least once

	sums map[string]float64 // of each role's turns' rewards
}

// RewardOf is nil if the environment gives none.
func (r *Record) RewardOf(role string) *float64 {
	for _, key := range []string{role, ""} {
		if reward, found := r.Rewards[key]; found {
			return &reward
		}
	}
	if len(r.sums) == 0 {
		return nil
	}
	return new(r.sums[role])
}

// FinishOf is how one of the threads ended. If a limit cut its last turn, its answer is unfinished,
// although the environment may have taken it and ended the episode.
func (r *Record) FinishOf(t *Thread) string {
	if t.cut && r.Finish != Failed {
		return Length
	}
	return r.Finish
}

// stageError is a failure that is not the episode's, such as a model's.
type stageError struct{ error }

type play struct {
	*Stage
	Script
	Record
	episode env.Episode
	threads map[string]*Thread
	last    *Thread // that took the last turn which was not a helper's
	opened  int
	taken   int // turns, without the helpers'
	learned int // turns by the roles that learn
}

// Play runs one episode. It returns an error only for what should end the stage.
func (s *Stage) Play(ctx context.Context, script Script) (*Record, error) {
	p := &play{Stage: s, Script: script, threads: map[string]*Thread{}, Record: Record{sums: map[string]float64{}}}
	err := p.run(ctx)
	for _, t := range p.threads {
		t.close(ctx)
	}
	if p.episode.Close != nil {
		p.episode.Close()
	}
	_, badRow := errors.AsType[env.BadRow](err)
	_, ofStage := errors.AsType[stageError](err)
	switch {
	case badRow || ofStage:
		return nil, err
	case errors.Is(err, errFull):
		p.Finish = Length
	case err != nil:
		p.Finish, p.Failure = Failed, err.Error()
	}
	// A thread that was opened too late for a turn teaches nothing.
	if spoke := slices.DeleteFunc(slices.Clone(p.Threads), func(t *Thread) bool { return len(t.Rewards) == 0 }); len(spoke) > 0 {
		p.Threads = spoke
	} else {
		p.Threads = []*Thread{{Opening: script.Messages, Prompt: script.Prompt, Tools: script.Tools}}
	}
	return &p.Record, nil
}

func (t *Thread) close(ctx context.Context) {
	if t.stream != nil {
		t.stream.Close(ctx)
	}
}

func (p *play) run(ctx context.Context) (err error) {
	var reply env.Reply
	for p.episode, reply, err = p.Start(p.Problem); err == nil; {
		p.Merge(reply.Outcome)
		if p.Begun = true; reply.Reward != nil && p.last != nil {
			p.last.Rewards[len(p.last.Rewards)-1] += float32(*reply.Reward)
			p.sums[p.last.Role] += *reply.Reward
		}
		helper := slices.Contains(p.Helpers, reply.Role)
		if reply.Done || !helper && p.taken >= p.Turns {
			if p.Finish = map[bool]string{true: Stop, false: Turns}[reply.Done]; p.last != nil {
				p.last.Turns = append(p.last.Turns, reply.Messages...)
			}
			return nil
		}
		var action env.Action
		if action, err = p.turn(ctx, reply, helper); err == nil {
			reply, err = p.episode.Step(action)
		}
	}
	return err
}

// room is how many tokens a role has left.
func (p *play) room(role string, player *Player) int {
	if !player.Learns {
		return player.MaxTokens
	}
	room := p.MaxTokens
	for _, t := range p.Threads {
		if t.Role == role {
			room -= t.Length
		}
	}
	return room
}

func (p *play) threadFor(ctx context.Context, reply env.Reply) (*Thread, error) {
	t := p.threads[reply.Role]
	if t != nil && !reply.Fresh {
		return t, t.hear(reply)
	} else if t != nil {
		t.close(ctx)
		t.Turns = append(t.Turns, reply.Messages...)
	}
	player := p.Cast(reply.Role)
	t = &Thread{Role: reply.Role, player: player, seed: p.Luck, limit: p.room(reply.Role, player)}
	if p.threads[reply.Role] = t; t.limit < 1 {
		return nil, errFull
	}
	if p.opened++; p.opened > 1 {
		t.seed = uint64(random.New("thread", int64(p.Luck), int64(p.opened)).Below(1<<63 - 1))
	}
	if player.Learns {
		p.Threads = append(p.Threads, t)
	}
	return t, t.open(p.Script, reply)
}

func (p *play) turn(ctx context.Context, reply env.Reply, helper bool) (a env.Action, err error) {
	t, err := p.threadFor(ctx, reply)
	if err == nil && t.Length >= t.limit {
		err = errFull
	}
	if err != nil {
		return a, err
	}
	room := t.limit - t.Length
	given, trained, err := p.given(t, reply)
	switch {
	case err != nil:
		return a, err
	case len(given) > room:
		return a, errFull
	case given != nil:
		t.cut = false
		a = t.take(Sampled{Tokens: given}, trained)
	default:
		most := min(room, cmp.Or(reply.Tokens, room))
		if t.player.Learns {
			most = min(most, cmp.Or(p.TurnTokens, most))
		}
		if a, t.cut, err = t.speak(ctx, most, reply.Stop); err != nil {
			return a, stageError{err}
		} else if t.cut && most == room && !helper {
			return a, errFull
		}
	}
	if !helper {
		p.last, p.taken = t, p.taken+1
	}
	return a, nil
}

// given is the tokens of a turn that is not to be sampled.
func (p *play) given(t *Thread, reply env.Reply) (tokens []int32, trained bool, err error) {
	if !t.player.Learns {
		return nil, false, nil
	}
	turn := p.learned
	if p.learned++; turn < len(p.Replay) {
		return p.Replay[turn], false, nil
	} else if p.Teacher == nil {
		return nil, false, nil
	}
	message, found, err := p.Teacher(p.episode, turn)
	if err != nil {
		return nil, false, stageError{err}
	} else if !found {
		return nil, false, fmt.Errorf("the demonstration ends after %d turns, and the episode does not", turn)
	}
	tokens, err = t.recite(message, reply.Stop)
	return tokens, true, err
}
