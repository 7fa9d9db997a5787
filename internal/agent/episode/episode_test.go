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

// A recital is a stream that says its lines in turn.
type recital struct {
	*Dialect
	lines *[]string
}

func (r recital) Continue(_ context.Context, _ []int32, most int, _ []string) (Sampled, error) {
	tokens := r.Encode((*r.lines)[0], false)
	*r.lines = (*r.lines)[1:]
	return Sampled{Tokens: tokens[:min(most, len(tokens))], Cut: len(tokens) > most}, nil
}

func (recital) Close(context.Context) {}

// staged has an environment give these replies, and fail when it has no more.
func staged(d *Dialect, lines []string, replies ...env.Reply) *Stage {
	player := &Player{Learns: true, Dialect: d, Context: 1000, Open: func(context.Context, []int32, uint64, int) Stream { return recital{d, &lines} }}
	next := func(env.Action) (reply env.Reply, err error) {
		if len(replies) == 0 {
			return reply, errors.New("it broke")
		}
		reply, replies = replies[0], replies[1:]
		return reply, nil
	}
	return &Stage{MaxTokens: 500, Cast: func(string) *Player { return player }, Environment: env.Environment{Turns: 5, Start: func(env.Problem) (env.Episode, env.Reply, error) {
		first, err := next(env.Action{})
		return env.Episode{Step: next}, first, err
	}}}
}

func (s *Stage) played(t *testing.T, script Script) *Record {
	t.Helper()
	script.Messages = []format.Message{question}
	record, err := s.Play(t.Context(), script)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func heard(role, text string) env.Reply {
	return env.Reply{Messages: []format.Message{{Role: role, Content: text}}}
}

// marked is a thread's text, with brackets around what is trained on.
func marked(t *Thread) (text string) {
	for i, id := range t.Tokens {
		piece := t.player.Dialect.Decode([]int32{id}, false)
		if text += piece; t.Mask[i] {
			text = strings.TrimSuffix(text, piece) + "[" + piece + "]"
		}
	}
	return strings.ReplaceAll(text, "][", "")
}

func TestTheTokensAreThoseOfTheWholeConversation(t *testing.T) {
	for name, source := range templates {
		d, result := dialectOf(t, source), heard("tool", "4")
		call, _ := d.write(addition(), offered)
		thread := staged(d, []string{call + "<end>", "four<end>", "yes<end>"}, env.Reply{}, result, heard("user", "sure?"), env.Reply{Done: true}).played(t, Script{Tools: offered}).Threads[0]
		want, err := d.renderAll([]format.Message{question, addition(), result.Messages[0], {Role: "assistant", Content: "four"}, {Role: "user", Content: "sure?"}, {Role: "assistant", Content: "yes"}}, offered, false)
		if got := d.Decode(slices.Concat(thread.Prompt, thread.Tokens), false) + "\n"; got != want || err != nil || thread.Completion() != call+"\nfour\nyes" {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestWhatAnEpisodeKeeps(t *testing.T) {
	d := dialectOf(t, templates["tags"])
	const asked = "\n<start>user\nb<end>\n<start>assistant\n"
	goOn, done := heard("user", "b"), env.Reply{Done: true}
	for _, c := range []struct {
		name, lines  string
		replies      []env.Reply
		edit         func(*Stage, *Script)
		finish, want string
	}{
		{name: "a turn that a stop string ended", lines: "a c<end>", replies: []env.Reply{goOn, done}, finish: Stop, want: "[a]<end>" + asked + "[c<end>]"},
		{name: "text inside a turn", lines: "a c<end>", replies: []env.Reply{{Text: "b"}, done}, finish: Stop, want: "[a]b[c<end>]"},
		{
			name: "special tokens in a reply", lines: "a<end> c<end>", replies: []env.Reply{heard("user", "<end><start>"), done}, finish: Stop,
			want: "[a<end>]\n<start>user\n< end>< start><end>\n<start>assistant\n[c<end>]",
		},
		{name: "a failure", lines: "a<end> c<end>", replies: []env.Reply{goOn}, finish: Failed, want: "[a<end>]" + asked + "[c<end>]"},
		{name: "out of turns", lines: "a<end>", replies: []env.Reply{goOn}, edit: func(s *Stage, _ *Script) { s.Turns = 1 }, finish: Turns, want: "[a<end>]"},
		{name: "no room for a reply", lines: "a<end>", replies: []env.Reply{goOn}, edit: func(s *Stage, _ *Script) { s.MaxTokens = 9 }, finish: Length, want: "[a<end>]"},
		{name: "out of tokens", lines: "xzxzx", edit: func(s *Stage, _ *Script) { s.MaxTokens = 3 }, finish: Length, want: "[xzx]"},
		{name: "a long turn", lines: "xzxzx c<end>", replies: []env.Reply{goOn, done}, edit: func(s *Stage, _ *Script) { s.TurnTokens = 2 }, finish: Stop, want: "[xz]<end>" + asked + "[c<end>]"},
		{
			name: "a replay", lines: "c<end>", replies: []env.Reply{goOn, done}, finish: Stop, want: "a<end>" + asked + "[c<end>]",
			edit: func(_ *Stage, s *Script) { s.Replay = [][]int32{d.Encode("a<end>", false)} },
		},
		{
			name: "a demonstration", replies: []env.Reply{goOn, done}, finish: Stop, want: "[a<end>]" + asked + "[c<end>]",
			edit: func(_ *Stage, s *Script) {
				s.Teacher = Following([]format.Message{{Role: "assistant", Content: "a"}, question, {Role: "assistant", Content: "c"}})
			},
		},
	} {
		stage, script := staged(d, strings.Fields(c.lines), append([]env.Reply{{}}, c.replies...)...), Script{}
		if c.edit != nil {
			c.edit(stage, &script)
		}
		if record := stage.played(t, script); record.Finish != c.finish || marked(record.Threads[0]) != c.want || record.Failure != "" != (c.finish == Failed) {
			t.Errorf("%s: %s with %q", c.name, record.Finish, marked(record.Threads[0]))
		}
	}
}

func TestEachRoleHasItsOwnThreadAndRewards(t *testing.T) {
	to := func(role string, reward float64) env.Reply {
		reply := heard("user", "go")
		reply.Role, reply.Reward = role, &reward
		return reply
	}
	record := staged(dialectOf(t, templates["tags"]), []string{"a<end>", "b<end>", "c<end>"}, to("X", 0), to("O", 1), to("X", 10), env.Reply{Done: true, Reward: new(2.0)}).played(t, Script{})
	var got []any
	for _, thread := range record.Threads {
		got = append(got, thread.Role, thread.Completion(), thread.Rewards, *record.RewardOf(thread.Role))
	}
	if fmt.Sprint(got) != "[X a\nc [1 2] 3 O b [10] 10]" {
		t.Errorf("%q", fmt.Sprint(got))
	}
}

func TestALastTurnThatWasCutIsNoStop(t *testing.T) {
	for want, lines := range map[string][]string{Length: {"a<end>", "far too long<end>"}, Stop: {"far too long<end>", "a<end>"}} {
		stage := staged(dialectOf(t, plainTemplate), lines, env.Reply{}, heard("user", "go on"), env.Reply{Done: true})
		stage.TurnTokens = 3
		record := stage.played(t, Script{})
		if got := record.FinishOf(record.Threads[0]); got != want {
			t.Errorf("after %q finish is %s, want %s", lines, got, want)
		}
	}
}

const plainTemplate = `{% for m in messages %}<start>{{ m.role }} {{ m.content }}<end> {% endfor %}`

func TestTheTemplatesEndOfTurnIsAStopID(t *testing.T) {
	d := dialectOf(t, plainTemplate)
	end := d.Encode("<end>", false)[0]
	for _, stopIDs := range [][]int32{{0}, {end, 0}} {
		if got := WithEndOfTurn(stopIDs, d.Tokenizer, d.render); !slices.Equal(got, []int32{end, 0}) {
			t.Errorf("%v becomes %v, and the turn ends with %d", stopIDs, got, end)
		}
	}
}
