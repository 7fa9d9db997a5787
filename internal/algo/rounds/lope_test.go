package rounds

import (
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/advantage"
)

func TestLoPESwapsTheSuccessesOfItsRetryForFailures(t *testing.T) {
	rows := newFakeRun(0, 3).next(t, "lope")
	wantCounts(t, rows, "prompt keep correct loss_kind", map[string]int{
		"Q0 false false -":                2,
		"Q0 true false -":                 6,
		"Q0 false false shaped:gamma=0.1": 22,
		"Q0 true true shaped:gamma=0.1":   2,
		"Q1 - false -":                    5,
		"Q1 - true -":                     3,
	})
	const firstRetry = 16
	words := strings.Fields(rows.Value("sample_context", firstRetry).(string))
	if len(words) < 101 || len(words) > 301 || words[len(words)-1] != "Q0" {
		t.Errorf("the context is %v, want 100 to 300 words and the question", words)
	}
}

func TestBothOfLoPEsRoundsCountInTheGroupsAdvantages(t *testing.T) {
	estimator := must(advantage.Table.New("grpo"))(t)
	step := must(advantage.NewStep(newFakeRun(0, 3).next(t, "lope"), estimator.Needs()))(t)
	if err := estimator.Estimate(step); err != nil {
		t.Fatal(err)
	}
	advantages := must(format.Advantage.Get(must(step.Result())(t)))(t)
	wantClose(t, "a success and a failure", []float64{advantages[18], advantages[7]}, 3.8120, -0.2541)
}
