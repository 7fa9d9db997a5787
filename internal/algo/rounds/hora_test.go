package rounds

import "testing"

// hitUtility is the expected number of prompts that get a success among so many further rollouts each.
func hitUtility(posteriors []betaPosterior, counts ...int) float64 {
	total := 0.0
	for i, p := range posteriors {
		allFail := 1.0
		for j := range counts[i] {
			allFail *= (p.b + float64(j)) / (p.a + p.b + float64(j))
		}
		total += 1 - allFail
	}
	return total
}

func TestHORAsGreedyAllocationIsTheBestOfAll(t *testing.T) {
	const rollouts = 12
	posteriors := []betaPosterior{{1, 5}, {2, 4}, {5, 1}}
	best := 0.0
	for first := range rollouts + 1 {
		for second := range rollouts + 1 - first {
			best = max(best, hitUtility(posteriors, first, second, rollouts-first-second))
		}
	}
	greedy := hitUtility(posteriors, allocateByHitUtility(posteriors, rollouts)...)
	even := hitUtility(posteriors, 4, 4, 4)
	wantClose(t, "the greedy, best and even utilities", []float64{greedy, best, even}, 2.2302, 2.2302, 2.1587)
}

func TestHORAGivesHarderPromptsMoreRollouts(t *testing.T) {
	wantCounts(t, newFakeRun(0, 1, 4).next(t, "hora"), "prompt", map[string]int{"Q0": 9, "Q1": 9, "Q2": 6})
}
