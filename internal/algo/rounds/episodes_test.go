package rounds

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/reward/judge"
)

// acted runs a rule on one prompt. The script gives each rollout's text, which is correct if it is "12".
func acted(t *testing.T, spec string, prompt format.Object, script func(role, question string, index int32) string) *format.Batch {
	t.Helper()
	prompt = append(prompt, format.Field{Name: "messages", Value: []format.Message{{Role: "user", Content: "Q"}}})
	s := &Step{Prompts: format.FromRows([]format.Object{prompt}), Child: func(requests *format.Batch) (*format.Batch, error) {
		var rows []*format.Batch
		for i, question := range must(template.Questions(requests))(t) {
			for index := range must(format.Samples.Get(requests))(t)[i] {
				text := script(template.AsText(requests.Value("role", i)), question, index)
				row := format.Completion.Fill(format.Index.Fill(requests.Slice(i, i+1), index), text)
				row = format.Extracted.Fill(format.Tokens.Fill(row, []int32{index}), text)
				rows = append(rows, format.Reward.Fill(format.Correct.Fill(row, text == "12"), indicator(text == "12")))
			}
		}
		return format.Concat(rows...), nil
	}}
	return must(s.Run(must(Rules.New(spec))(t)))(t)
}

var inTraining = format.Object{{Name: "step", Value: 0}}

func TestVPRGoesOnWithTheBestCandidate(t *testing.T) {
	board := slices.Concat(inTraining, format.Object{{Name: "instance", Value: "######/#P.BG#/#....#/#....#/#....#/######"}})
	rows := acted(t, "vpr", board, func(_, _ string, index int32) string {
		return "<action>" + []string{"down", "up", "right", "?"}[index] + "</action>"
	})
	expect(t, "two turns", must(format.Reward.Get(rows))(t), 0, -2, 2, -2, 0, -2, 2, -2)
	if shown := must(format.Messages.Get(rows))(t)[4]; len(shown) != 1 || !strings.Contains(shown[0].Content, "# . P B G #") || rows.Value("group", 0) == rows.Value("group", 4) {
		t.Errorf("the second turn is a group that sees only its own state, not %v", shown)
	}
}

func TestDPA(t *testing.T) {
	for draft, want := range map[string][]string{
		"11": {"checker RAISE wrong", "generator 12", "generator REVISE"},
		"12": {"checker SILENT", "generator 12", "generator KEEP"},
	} {
		rows := acted(t, "dpa-grpo", inTraining, func(role, _ string, index int32) string {
			return map[string]string{"generator": draft, "checker": "RAISE wrong", "reviser": map[string]string{"11": fmt.Sprint(10 + index), "12": "13"}[draft], "decider": "KEEP"}[role]
		})
		var winners []string
		for i, rewards := 1, must(format.Reward.Get(rows))(t); i < rows.Len(); i += 2 {
			best := i + int(indicator(rewards[i+1] > rewards[i]))
			if winners = append(winners, fmt.Sprint(rows.Value("role", best), " ", rows.Value("completion", best))); rewards[i] == rewards[i+1] || rows.Value("group", i) != rows.Value("group", i+1) {
				t.Errorf("rows %d and the next are no pair with a winner", i)
			}
		}
		if !slices.Equal(winners, want) {
			t.Errorf("after the draft %s the winners are %q", draft, winners)
		}
	}
	rewards := dpaRewards(false, false, false)
	expect(t, "an unreadable revision", rewards[1][:], 0, 0.75)
}

func TestEachFieldIsInOneOfDPAsEightCases(t *testing.T) {
	for _, c := range [][6]string{
		{"12", "SILENT", "", "", "silent_right", "12"}, {"11", "silent.", "", "", "silent_wrong", "11"},
		{"12", "RAISE", "13", "KEEP", "right_kept", "12"}, {"12", "RAISE", "13", "REVISE", "right_revised", "13"},
		{"11", "RAISE", "13", "KEEP", "wrong_kept_bad_revision", "11"}, {"11", "RAISE", "12", "KEEP", "wrong_kept_good_revision", "11"},
		{"11", "RAISE", "13", "REVISE", "wrong_revised_bad_revision", "13"}, {"11", "RAISE", "12", "REVISE", "wrong_revised_good_revision", "12"},
	} {
		rows := acted(t, "dpa-grpo", nil, func(role, _ string, index int32) string {
			if index > 0 {
				t.Error("outside training, the true answer must not choose among revisions")
			}
			return c[slices.Index([]string{"generator", "checker", "reviser", "decider"}, role)]
		})
		for _, name := range dpaCases {
			if got := rows.Value(format.MetricPrefix+"case/"+name, 0); got != indicator(name == c[4]) || rows.Len() != 1 || rows.Value("completion", 0) != c[5] {
				t.Errorf("%v: %s is %v in %v", c, name, got, rows.Row(0))
			}
		}
	}
}

func TestTraceLift(t *testing.T) {
	for _, c := range []struct {
		with, without int32
		want          float64
	}{{4, 1, 0.7667}, {0, 2, -0.2667}} {
		rows := acted(t, "tracelift:group=1", inTraining, func(role, question string, index int32) string {
			guided := strings.Contains(question, "<plan>\nmy plan\n</plan>")
			if role == "planner" {
				return "my plan"
			} else if guided && index < c.with || !guided && index < c.without {
				return "12"
			}
			return "0"
		})
		wantTally(t, rows, "role completion", "[[planner my plan]:1]")
		expect(t, "reward", []float64{judge.LiftReward(must(format.NewColumn[bool]("executor_correct").Get(rows))(t)[0], must(format.NewColumn[float64]("uplift").Get(rows))(t)[0], 0.8)}, c.want)
	}
}

func TestAnEpisodeIsReplayedByTurns(t *testing.T) {
	row := format.FromRows([]format.Object{{
		{Name: "group", Value: "g"}, {Name: "tokens", Value: []int32{10, 11, 12, 13, 14, 15, 16, 17, 18}}, {Name: "turn_spans", Value: []int32{0, 2, 4, 5, 6, 7, 8, 9}}, {Name: "env_seed", Value: 7},
	}})
	request := must((&group{name: "g", request: row.Without("tokens", "turn_spans", "env_seed"), rows: row}).replay(0, 0.5))(t)
	wantTally(t, request, "prefix_tokens prefix_spans env_seed", "[[[10 11 12 13 14] [0 2 4 5] 7]:1]")
}
