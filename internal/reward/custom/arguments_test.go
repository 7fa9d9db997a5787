package custom

import (
	"slices"
	"testing"
	"time"

	"github.com/rlpipe/rlpipe/format"
)

func TestRewardsAreNotSentTheRoutesOfExperts(t *testing.T) {
	rows := format.ExpertRoutes.Fill(format.Completion.Fill(format.New(1), "42"), "AAE=,AQI=")

	a, err := trlArguments(rows)
	want := []string{"completion", "prompts", "completions", "completion_ids"}
	if err != nil || !slices.Equal(a.names, want) {
		t.Errorf("a function gets %v, and the error is %v", a.names, err)
	}

	const script = `while read -r row; do
		case $row in *AAE=*) echo '{"reward": 0}';; *) echo '{"reward": 1}';; esac
	done`
	command := NewCommand(script, 1, time.Minute, t.Logf)
	defer command.Close()
	verdicts, err := command.Verify(rows)
	if err != nil || verdicts[0].Reward == nil || *verdicts[0].Reward != 1 {
		t.Errorf("a command gives %+v and %v", verdicts, err)
	}
}
