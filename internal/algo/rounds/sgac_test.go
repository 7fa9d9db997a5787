package rounds

import "testing"

func TestSGACScoresAPromptByItsFeatures(t *testing.T) {
	const rollouts = `[
		{"completion": "\\boxed{1}", "extracted": "1"},
		{"completion": "\\boxed{2}", "extracted": "2"},
		{"completion": "\\boxed{3}", "extracted": "3"},
		{"completion": "no"}]`
	features := selectorFeatures(&group{
		request: must(parseRows([]byte(`{"level": "Level 3"}`), "the prompt"))(t),
		rows:    must(parseRows([]byte(rollouts), "the rollouts"))(t),
		correct: []int{0},
	})
	wantClose(t, "features", features, 0.25, 0.296875, 1, 3)
	for weights, want := range map[string]float64{"corrected": 0.5365, "published": 0.6369, "1, 0,0,0,2": 7} {
		wantClose(t, weights, []float64{must(parseSelector(weights))(t).Apply(features)}, want)
	}
}

func TestSGACRefusesWeightsThatAreNotFiveNumbers(t *testing.T) {
	for _, weights := range []string{"", "best", "1,2,3,4", "1,2,3,4,NaN", "1,2,3,4,5,x"} {
		if _, err := parseSelector(weights); err == nil {
			t.Errorf("%q is accepted", weights)
		}
	}
}

func TestSGACKeepsItsPromptForABurst(t *testing.T) {
	const spec = "sgac:burst=2"
	fake := newFakeRun(0, 3, 1)
	wantCounts(t, fake.next(t, spec), "prompt keep",
		map[string]int{"Q0 false": 4, "Q1 false": 4, "Q2 false": 4, "Q1 -": 8})

	fake.successes = []int{4, 0}
	wantCounts(t, fake.next(t, spec), "prompt successes step", map[string]int{"Q1 3 1": 8})
	wantCounts(t, fake.next(t, spec), "prompt keep", map[string]int{"Q0 false": 4, "Q1 false": 4, "Q0 -": 8})
}
