package rounds

import (
	"fmt"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/format"
)

func TestDPARewardsTheBetterActionOfEachChoice(t *testing.T) {
	for _, c := range []struct {
		draft       string
		revisions   []string
		wantWinners []string
	}{
		{"11", []string{"10", "11", "12", "13", "14"}, []string{"checker RAISE wrong", "generator 12", "generator REVISE"}},
		{"12", []string{"13", "13", "13", "13", "13"}, []string{"checker SILENT", "generator 12", "generator KEEP"}},
	} {
		replies := map[string][]string{
			"generator": {c.draft},
			"checker":   {"RAISE wrong"},
			"reviser":   c.revisions,
			"decider":   {"KEEP"},
		}
		rows := runScripted(t, "dpa-grpo", inTraining, func(role, _ string, index int32) string {
			return replies[role][index]
		})
		rewards := must(format.Reward.Get(rows))(t)
		var winners []string
		for i := 1; i < rows.Len(); i += 2 { // Row 0 is the final answer, and pairs follow.
			if rewards[i] == rewards[i+1] || rows.Value("group", i) != rows.Value("group", i+1) {
				t.Errorf("rows %d and %d are not a pair with a winner", i, i+1)
			}
			winner := i + floats.MaxIdx(rewards[i:i+2])
			winners = append(winners, fmt.Sprint(rows.Value("role", winner), " ", rows.Value("completion", winner)))
		}
		if !slices.Equal(winners, c.wantWinners) {
			t.Errorf("after the draft %s, the winners are %q, want %q", c.draft, winners, c.wantWinners)
		}
	}
}

func TestDPAPenalizesARevisionWithoutAnAnswer(t *testing.T) {
	draft, revision := writingRewards(0, 0, false)
	wantClose(t, "the rewards of the draft and the revision", []float64{draft, revision}, 0, 0.75)
}

func TestEachDisputeEndsInOneOfEightCases(t *testing.T) {
	roles := []string{"generator", "checker", "reviser", "decider"}
	for _, c := range []struct {
		replies              []string // of each role
		wantCase, wantAnswer string
	}{
		{[]string{"12", "SILENT"}, "silent_right", "12"},
		{[]string{"11", "silent."}, "silent_wrong", "11"},
		{[]string{"12", "RAISE", "13", "KEEP"}, "right_kept", "12"},
		{[]string{"12", "RAISE", "13", "REVISE"}, "right_revised", "13"},
		{[]string{"11", "RAISE", "13", "KEEP"}, "wrong_kept_bad_revision", "11"},
		{[]string{"11", "RAISE", "12", "KEEP"}, "wrong_kept_good_revision", "11"},
		{[]string{"11", "RAISE", "13", "REVISE"}, "wrong_revised_bad_revision", "13"},
		{[]string{"11", "RAISE", "12", "REVISE"}, "wrong_revised_good_revision", "12"},
	} {
		rows := runScripted(t, "dpa-grpo", nil, func(role, _ string, index int32) string {
			if index > 0 {
				t.Error("outside training, the true answer must not choose among revisions")
			}
			return c.replies[slices.Index(roles, role)]
		})
		wantCounts(t, rows, "completion", map[string]int{c.wantAnswer: 1})
		for _, name := range dpaCases {
			got := rows.Value(format.MetricPrefix+"case/"+name, 0)
			if got != indicator(name == c.wantCase) {
				t.Errorf("after %q, the metric of %s is %v", c.replies, name, got)
			}
		}
	}
}
