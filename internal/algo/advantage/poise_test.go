package advantage

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func TestPOISEsBaselineIsThePredictionForTheOthers(t *testing.T) {
	group := Group{{Reward: 1}, {Reward: 0}}
	subtractPredictedBaseline(group, []float64{0.7, 0.4})
	wantClose(t, "advantages", []float64{group[0].Advantage, group[1].Advantage}, 0.6, -0.7)
}

// poiseRows returns two groups of two. Feature is a component of the hidden state of each group's first rollout.
func poiseRows(t *testing.T, step int, feature float64) []format.Object {
	const columns = `"step": [%d], "reward": [1,0,1,1], "group": ["a","a","b","b"], "entropy": [[1]],
		"prompt_hidden": [[0,1],[0,1],[1,0],[1,0]], "completion_hidden": [[%g,0],[1,2]]`
	return rowsFrom(t, fmt.Sprintf(columns, step, feature))
}

func TestPOISEStartsAsRLOOAndStoresTheOthersRewardsAsTargets(t *testing.T) {
	state := map[string][]float32{}
	result := estimate(t, "poise:bootstrap=1", state, poiseRows(t, 0, 0))
	wantClose(t, "advantages", flatAdvantages(t, result), 1, -1, 0, 0)

	examples := state["examples"]
	width := len(examples) / 4
	if examples[0] != 0 || examples[width] != 1 {
		t.Errorf("the first two targets are not 0 and 1 in %v", examples)
	}
}

func TestARolloutsFeaturesChangeItsPeersAdvantageAndNotItsOwn(t *testing.T) {
	secondStep := func(feature float64) []float64 {
		state := map[string][]float32{}
		estimate(t, "poise:bootstrap=1", state, poiseRows(t, 0, 0))
		return flatAdvantages(t, estimate(t, "poise:bootstrap=1,ridge=1", state, poiseRows(t, 1, feature)))
	}
	before := secondStep(0)
	after := secondStep(0.5)
	if before[0] != after[0] || before[1] == after[1] {
		t.Errorf("got %v, then %v", before, after)
	}
}

func TestPOISEFindsTheEndOfReasoningInAnyModelsTags(t *testing.T) {
	for _, c := range []struct{ reasoning, answer string }{
		{"<think>2 + 2</think>", "It is 4."},
		{"2 + 2</think>", "It is 4."},
		{"[THINK]2 + 2[/THINK]", "It is 4."},
		{"<|channel|>analysis<|message|>2 + 2<|end|><|channel|>final<|message|>", "It is 4.<|return|>"},
		{"<think>2 + 2</think>", "The tag `</think>` is only quoted."},
		{"No tags, so the last tenth.", "abc"},
		{"<think>It never ends at all", "abc"},
	} {
		// Each byte is a token, with an entropy of 1 in the reasoning and of 3 in the answer.
		entropies := slices.Repeat([]float64{1}, len(c.reasoning))
		entropies = append(entropies, slices.Repeat([]float64{3}, len(c.answer))...)
		completion := c.reasoning + c.answer
		wantClose(t, completion, meanEntropies(entropies, completion)[1:], 1, 3)
	}
}
