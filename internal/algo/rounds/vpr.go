package rounds

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A match is an episode that the rule plays.
type match struct {
	env.Episode
	env.Outcome
	request *format.Batch
	shown   []format.Message
	over    bool
}

func (m *match) hear(reply env.Reply) {
	m.shown, m.over = reply.Shown(m.shown), reply.Done
	m.Merge(reply.Outcome)
}

// vpr draws candidates at each state, has the environment's oracle score them all, and goes on with the best.
func vpr(spec string, candidates int) Rule {
	var e *env.Environment
	return Rule{Close: func() {
		if e != nil && e.Close != nil {
			e.Close()
		}
	}, Make: func(s *Step) (*format.Batch, error) {
		if e == nil {
			opened, err := env.Open(spec, s.Timeout)
			if e = &opened; err != nil {
				return nil, err
			}
		}
		matches, err := startMatches(*e, s.Prompts)
		defer func() {
			for _, m := range matches {
				if m.Close != nil {
					m.Close()
				}
			}
		}()
		var parts []*format.Batch
		for turn, ties := 0, s.stream("ties"); turn < e.Turns && err == nil; turn++ {
			var scored []*format.Batch
			scored, err = s.playTurn(slices.DeleteFunc(slices.Clone(matches), func(m *match) bool { return m.over }), turn, candidates, ties)
			parts = append(parts, scored...)
		}
		won := 0.0
		for _, m := range matches {
			if m.Correct != nil && *m.Correct {
				won++
			}
		}
		return format.SetMetric(format.Concat(parts...), "guided_wins", won/float64(len(matches))), err
	}}
}

func startMatches(e env.Environment, prompts *format.Batch) (matches []*match, err error) {
	chats, err := format.Messages.Get(prompts)
	for i, chat := range chats {
		m := &match{request: prompts.Slice(i, i+1), shown: chat}
		seed, _ := m.request.Value(format.Seed.Name(), 0).(int64)
		var first env.Reply
		m.Episode, first, err = e.Start(env.Problem{Row: m.request, Seed: seed})
		if matches = append(matches, m); err == nil && m.Score == nil {
			err = errors.New("the environment cannot score an action without taking it")
		}
		if err != nil {
			return matches, fmt.Errorf("%s: %w", prompts.Where(i), err)
		}
		m.hear(first)
	}
	return matches, err
}

func (s *Step) playTurn(live []*match, turn, candidates int, ties *random.Stream) (scored []*format.Batch, err error) {
	var requests []*format.Batch
	byGroup := map[string]*match{}
	for _, m := range live {
		parent := fmt.Sprint(m.request.Value(format.Group.Name(), 0))
		name := fmt.Sprint(parent, "/turn", turn)
		request := format.ParentGroup.Fill(format.Group.Fill(format.Messages.Fill(m.request, m.shown), name), parent)
		requests, byGroup[name], m.over = append(requests, request), m, true // unless it is answered
	}
	groups, err := s.drawUnverified(candidates, requests...)
	for _, g := range groups {
		texts, err := format.Completion.Get(g.rows)
		if err != nil {
			return nil, err
		}
		rewards, failure := byGroup[g.name].advance(texts, ties)
		rows := format.Reward.Set(g.rows.Without(format.Correct.Name()), rewards, slices.Repeat([]bool{failure != nil}, len(rewards)))
		if failure != nil {
			rows = format.Reason.Fill(rows, failure.Error())
		}
		scored = append(scored, rows)
	}
	return scored, err
}

func (m *match) advance(texts []string, ties *random.Stream) (rewards []float64, err error) {
	var best []string
	rewards, highest := make([]float64, len(texts)), math.Inf(-1)
	for i, text := range texts {
		if rewards[i], err = m.Score(env.Action{Text: text}); err != nil {
			return rewards, err
		} else if rewards[i] > highest {
			best, highest = nil, rewards[i]
		}
		if rewards[i] == highest {
			best = append(best, text)
		}
	}
	chosen := best[ties.Below(int64(len(best)))]
	reply, err := m.Step(env.Action{Text: chosen})
	if err == nil {
		m.shown = append(m.shown, format.Message{Role: "assistant", Content: chosen})
		m.hear(reply)
	}
	return rewards, err
}
