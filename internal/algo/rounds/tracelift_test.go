package rounds

import (
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/reward/judge"
)

func TestTraceLiftRewardsAPlanByItsUplift(t *testing.T) {
	const quality = 0.8
	for _, c := range []struct {
		successesWith, successesWithout int32
		wantReward                      float64
	}{
		{4, 1, 0.7667},
		{0, 2, -0.2667},
	} {
		rows := runScripted(t, "tracelift:group=1", inTraining, func(role, question string, index int32) string {
			if role == "planner" {
				return "my plan"
			}
			successes := c.successesWithout
			if strings.Contains(question, "<plan>\nmy plan\n</plan>") {
				successes = c.successesWith
			}
			if index < successes {
				return "12"
			}
			return "0"
		})
		wantCounts(t, rows, "role completion", map[string]int{"planner my plan": 1})
		solved := must(executorCorrectColumn.Get(rows))(t)[0]
		uplift := must(upliftColumn.Get(rows))(t)[0]
		wantClose(t, "reward", []float64{judge.LiftReward(solved, uplift, quality)}, c.wantReward)
	}
}

func TestTraceLiftRefusesTwoPromptsOfOneGroup(t *testing.T) {
	const prompts = `[{"prompt": "Q", "successes": 1}, {"prompt": "Q", "successes": 1}]`
	step := &Step{Prompts: must(parseRows([]byte(prompts), "the prompts"))(t), Child: fakeChild}
	_, err := step.Run(must(Rules.New("tracelift"))(t))
	if err == nil || !strings.Contains(err.Error(), "the same group") {
		t.Errorf("got %v", err)
	}
}
