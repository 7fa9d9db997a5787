package advantage

import (
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

// This file tests the estimators that read only whether a rollout is correct.

func TestWReinforceAndSignGiveFixedAdvantages(t *testing.T) {
	wantAdvantages(t, "w-reinforce", `"reward": [1,0,0,1]`, 0.1, -1, -1, 0.1)
	wantAdvantages(t, "w-reinforce:lambda=1", `"reward": [1,0,null]`, 1, -1, 0)
	wantAdvantages(t, "sign", `"reward": [0,0,0,0]`, -1, -1, -1, -1)
}

func TestVerdictsSufficeWithoutAColumnOfRewards(t *testing.T) {
	var rows []format.Object
	for _, verdict := range []any{true, nil, false} {
		rows = append(rows, format.Object{{Name: "correct", Value: verdict}})
	}
	wantClose(t, "sign", flatAdvantages(t, estimate(t, "sign", nil, rows)), 1, 0, -1)
}

func TestPSRAndNSRLeaveTheOtherVerdictOut(t *testing.T) {
	rows := rowsFrom(t, `"reward": [1,0,0,1], "keep": [null,true,true,false]`)
	for _, c := range []struct {
		spec           string
		wantKept       []int
		wantAdvantages []float64
	}{
		{"psr", []int{0}, []float64{1, 0, 0, 1}},
		{"nsr", []int{1, 2}, []float64{0, -1, -1, 0}},
	} {
		result := estimate(t, c.spec, nil, rows)
		kept := keptRows(t, result)
		advantages := flatAdvantages(t, result)
		if !slices.Equal(kept, c.wantKept) || !slices.Equal(advantages, c.wantAdvantages) {
			t.Errorf("%s keeps the rows %v, with the advantages %v", c.spec, kept, advantages)
		}
	}
}

func TestAGPOPenalizesEveryWrongRollout(t *testing.T) {
	wantAdvantages(t, "agpo", `"reward": [1,0,0,0]`, 0.688247, -1.229416, -1.229416, -1.229416)
	wantAdvantages(t, "agpo", `"reward": [1,1,1,0]`, 0.229416, 0.229416, 0.229416, -1.688247)
	wantAdvantages(t, "agpo", `"reward": [1,1,0,0], "group": ["a","a","b","b"]`, 0, 0, -1, -1)
}

func TestANSRFollowsItsSchedule(t *testing.T) {
	wantAdvantages(t, "a-nsr", `"reward": [1,0], "step": [0], "steps": [100]`, 0.05, -1.5)
	wantAdvantages(t, "a-nsr", `"reward": [1,0], "step": [50], "steps": [100]`, 0.125, -0.72313)
	wantAdvantages(t, "a-nsr", `"reward": [1,0], "step": [100], "steps": [100]`, 0.2, -0.549787)
	wantAdvantages(t, "a-nsr:schedule=cosine", `"reward": [1,0], "step": [50], "steps": [100]`, 0.125, -1)
	wantAdvantages(t, "a-nsr:schedule=accuracy", `"reward": [1,0,0,0], "step": [0], "steps": [100]`,
		0.05, -1.25, -1.25, -1.25)
}

func TestCWNSRPenalizesConfidentErrorsMore(t *testing.T) {
	const rows = `"reward": [1,0,0,0], "logprobs": [[-1], [-0.1,-0.3], [-2], [-4]]`
	wantAdvantages(t, "cw-nsr", rows, 0.1, -0.818731, -0.135335, -0.1)
	wantAdvantages(t, "cw-nsr:alpha=0", rows, 0.1, -1, -1, -1)
	wantAdvantages(t, "cw-nsr:schedule=exponential", rows+`, "step": [0], "steps": [9]`,
		0.05, -1.228096, -0.203003, -0.15)
}
