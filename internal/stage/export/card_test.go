package export

import (
	"bytes"
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/internal/run"
)

func TestTheCardListsOnlySettingsThatAreInUse(t *testing.T) {
	info := run.Info{
		Fixed:   map[string]string{"--lr": "0.01", "--template-args": `""`, "sample -n": "8", "score --ema": "false"},
		Changes: []run.Change{{Step: 1, What: "an early change"}, {Step: 5, What: "a change after the policy"}},
	}
	want := []string{"sample -n 8", "update --lr 0.01", "before step 2: an early change"}
	if got := settingLines(info, 3); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTheCardComparesTheFirstTenthOfTheRewardsWithTheLast(t *testing.T) {
	var steps []map[string]float64
	for i := range 20 {
		steps = append(steps, map[string]float64{"reward": float64(i)})
	}
	want := []string{"training reward: 0.500 in the first 2 steps, 18.500 in the last 2"}
	if got := rewardLines(steps); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if got := rewardLines([]map[string]float64{{"loss": 1}}); got != nil {
		t.Errorf("supervised training gives %q", got)
	}
}

func TestTextFromARunCannotLeaveItsCodeBlock(t *testing.T) {
	var card bytes.Buffer
	writeVerbatim(&card, []string{"a\n# Heading\r"})
	if got := card.String(); got != `    a\n# Heading\r`+"\n" {
		t.Errorf("got %q", got)
	}
}
