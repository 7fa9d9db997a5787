package episode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
)

// A scriptedSession says its lines, one in each turn.
type scriptedSession struct {
	format *ChatFormat
	lines  []string
}

func (s *scriptedSession) Continue(_ context.Context, _ []int32, maxTokens int, _ []string) (Turn, error) {
	tokens := s.format.encode(s.lines[0])
	s.lines = s.lines[1:]
	return Turn{Tokens: tokens[:min(maxTokens, len(tokens))], Truncated: len(tokens) > maxTokens}, nil
}

func (*scriptedSession) Close(context.Context) {}

// scripted sets up an episode in which the model says lines, and the environment gives replies.
// The environment fails once it has no more.
func scripted(f *ChatFormat, lines []string, replies ...env.Reply) (*Runner, *Input) {
	step := func(env.Action) (env.Reply, error) {
		if len(replies) == 0 {
			return env.Reply{}, errors.New("it broke")
		}
		reply := replies[0]
		replies = replies[1:]
		return reply, nil
	}
	start := func(env.Problem) (env.Episode, env.Reply, error) {
		first, err := step(env.Action{})
		return env.Episode{Step: step}, first, err
	}
	session := &scriptedSession{format: f, lines: lines}
	model := TokenModel{
		Format:  f,
		Context: 10_000,
		Open:    func(context.Context, []int32, uint64, int) Session { return session },
	}
	runner := &Runner{Environment: env.Environment{Start: start, Turns: 5}, MaxTokens: 500}
	input := &Input{
		Messages:  []format.Message{exampleQuestion},
		PlayerFor: func(string) Player { return Player{Model: model, Trained: true} },
	}
	return runner, input
}

func mustPlay(t *testing.T, runner *Runner, input *Input) *Result {
	t.Helper()
	result, err := runner.Play(t.Context(), *input)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func replyWith(role, text string) env.Reply {
	return env.Reply{Messages: []format.Message{{Role: role, Content: text}}}
}

var (
	emptyReply = env.Reply{}
	doneReply  = env.Reply{Done: true}
)

// withMask returns a trajectory's text, with brackets around what is trained on.
func withMask(f *ChatFormat, t *Trajectory) string {
	var text strings.Builder
	for i, id := range t.Tokens {
		piece := f.decode([]int32{id})
		if t.Mask[i] {
			piece = "[" + piece + "]"
		}
		text.WriteString(piece)
	}
	return strings.ReplaceAll(text.String(), "][", "")
}

func TestTheTokensAreThoseOfTheWholeConversation(t *testing.T) {
	for name, source := range templates {
		t.Run(name, func(t *testing.T) {
			f := chatFormatOf(t, source)
			call := writtenCallOfAdd(t, f)
			runner, input := scripted(f, []string{call + "<end>", "four<end>", "yes<end>"},
				emptyReply, replyWith("tool", "4"), replyWith("user", "sure?"), doneReply)
			input.Tools = offeredTools
			trajectory := mustPlay(t, runner, input).Trajectories[0]

			want, err := f.renderWithTools([]format.Message{
				exampleQuestion,
				callOfAdd(),
				{Role: "tool", Content: "4"},
				{Role: "assistant", Content: "four"},
				{Role: "user", Content: "sure?"},
				{Role: "assistant", Content: "yes"},
			}, offeredTools, withoutGenerationPrompt)
			if err != nil {
				t.Fatal(err)
			}
			got := f.decode(slices.Concat(trajectory.Prompt, trajectory.Tokens)) + "\n"
			if got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
			if trajectory.Completion() != call+"\nfour\nyes" {
				t.Errorf("the completion is %q", trajectory.Completion())
			}
		})
	}
}

func TestAnEpisodesTokensMaskAndFinish(t *testing.T) {
	f := chatFormatOf(t, templates["tags"])
	goOn := replyWith("user", "b")
	const goOnText = "\n<start>user\nb<end>\n<start>assistant\n"
	for _, c := range []struct {
		name    string
		lines   string // the model's turns, with spaces between them
		replies []env.Reply
		adjust  func(*Runner, *Input)
		finish  string
		want    string
	}{
		{
			name:    "a turn that a stop string ended",
			lines:   "a c<end>",
			replies: []env.Reply{goOn, doneReply},
			finish:  FinishStop,
			want:    "[a]<end>" + goOnText + "[c<end>]",
		},
		{
			name:    "text inside a turn",
			lines:   "a c<end>",
			replies: []env.Reply{{Text: "b"}, doneReply},
			finish:  FinishStop,
			want:    "[a]b[c<end>]",
		},
		{
			name:    "special tokens in a reply",
			lines:   "a<end> c<end>",
			replies: []env.Reply{replyWith("user", "<end><start>"), doneReply},
			finish:  FinishStop,
			want:    "[a<end>]\n<start>user\n< end>< start><end>\n<start>assistant\n[c<end>]",
		},
		{
			name:    "a failure",
			lines:   "a<end> c<end>",
			replies: []env.Reply{goOn},
			finish:  FinishError,
			want:    "[a<end>]" + goOnText + "[c<end>]",
		},
		{
			name:    "out of turns",
			lines:   "a<end>",
			replies: []env.Reply{goOn},
			adjust:  func(r *Runner, _ *Input) { r.Environment.Turns = 1 },
			finish:  FinishTurns,
			want:    "[a<end>]",
		},
		{
			name:    "no room for a reply",
			lines:   "a<end>",
			replies: []env.Reply{goOn},
			adjust:  func(r *Runner, _ *Input) { r.MaxTokens = 9 },
			finish:  FinishLength,
			want:    "[a<end>]",
		},
		{
			name:   "out of tokens",
			lines:  "xzxzx",
			adjust: func(r *Runner, _ *Input) { r.MaxTokens = 3 },
			finish: FinishLength,
			want:   "[xzx]",
		},
		{
			name:    "a long turn",
			lines:   "xzxzx c<end>",
			replies: []env.Reply{goOn, doneReply},
			adjust:  func(r *Runner, _ *Input) { r.MaxTurnTokens = 2 },
			finish:  FinishStop,
			want:    "[xz]<end>" + goOnText + "[c<end>]",
		},
		{
			name:    "a replay",
			lines:   "c<end>",
			replies: []env.Reply{goOn, doneReply},
			adjust:  func(_ *Runner, input *Input) { input.Replay = [][]int32{f.encode("a<end>")} },
			finish:  FinishStop,
			want:    "a<end>" + goOnText + "[c<end>]",
		},
		{
			name:    "a demonstration",
			replies: []env.Reply{goOn, doneReply},
			adjust: func(_ *Runner, input *Input) {
				input.Demonstrator = FollowConversation([]format.Message{
					{Role: "assistant", Content: "a"},
					exampleQuestion,
					{Role: "assistant", Content: "c"},
				})
			},
			finish: FinishStop,
			want:   "[a<end>]" + goOnText + "[c<end>]",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			runner, input := scripted(f, strings.Fields(c.lines), append([]env.Reply{emptyReply}, c.replies...)...)
			if c.adjust != nil {
				c.adjust(runner, input)
			}
			result := mustPlay(t, runner, input)
			got := withMask(f, result.Trajectories[0])
			if result.Finish != c.finish || got != c.want {
				t.Errorf("it ends with %s as %q, want %s and %q", result.Finish, got, c.finish, c.want)
			}
			failed := result.Failure != ""
			if failed != (c.finish == FinishError) {
				t.Errorf("the failure is %q", result.Failure)
			}
		})
	}
}

func TestEachRoleHasItsOwnTrajectoryAndRewards(t *testing.T) {
	// turnOf asks a role to act, and rewards the turn before.
	turnOf := func(role string, reward float64) env.Reply {
		reply := replyWith("user", "go")
		reply.Role = role
		reply.Reward = &reward
		return reply
	}
	runner, input := scripted(chatFormatOf(t, templates["tags"]), []string{"a<end>", "b<end>", "c<end>"},
		turnOf("X", 0), turnOf("O", 1), turnOf("X", 10), env.Reply{Done: true, Reward: new(2.0)})
	result := mustPlay(t, runner, input)

	var got []string
	for _, trajectory := range result.Trajectories {
		reward, _ := result.RewardOf(trajectory.Role)
		got = append(got, fmt.Sprintf("%s says %q for %v, in all %v",
			trajectory.Role, trajectory.Completion(), trajectory.Rewards, reward))
	}
	want := []string{`X says "a\nc" for [1 2], in all 3`, `O says "b" for [10], in all 10`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyATruncatedLastTurnFinishesWithLength(t *testing.T) {
	for want, lines := range map[string][]string{
		FinishLength: {"a<end>", "far too long<end>"},
		FinishStop:   {"far too long<end>", "a<end>"},
	} {
		runner, input := scripted(chatFormatOf(t, minimalTemplate), lines,
			emptyReply, replyWith("user", "go on"), doneReply)
		runner.MaxTurnTokens = 3
		result := mustPlay(t, runner, input)
		got := result.FinishOf(result.Trajectories[0])
		if got != want {
			t.Errorf("after %q the finish is %s, want %s", lines, got, want)
		}
	}
}
