package advantage

import (
	"fmt"
	"math"
	"testing"
)

func logs(probabilities ...float64) string {
	text := ""
	for _, p := range probabilities {
		text += fmt.Sprint(",", math.Log(p))
	}
	return "[" + text[1:] + "]"
}

func TestMethodsWithTeachersAndDerivedRows(t *testing.T) {
	// Rewards of 2, 1 and 0 have the advantages 1, 0 and -1.
	taught := `"reward": [2, 1, 0], "correct": [true, false, false], "logprobs": [` + logs(0.6, 0.3, 0.1) + `], "teacher_logprobs": [` + logs(0.2, 0.25, 0.5) + `, null, null]`
	for _, c := range []struct {
		spec, rows string
		want       []float64
	}{
		{"rlrt", taught, []float64{1.25, 1.1, 0.75, 0, -1}},
		{"rlrt", taught + `, "step": [15]`, []float64{1.125, 1.05, 0.875, 0, -1}},
		{"rlrt:lambda=0", taught, []float64{1, 1, 1, 0, -1}},
		{"rlrt:lambda=1,eps=1", taught, []float64{2, 1.2, 0.2, 0, -1}},
		{"copd", `"reward": [null], "logprobs": [` + logs(0.3, 0.2) + `], "teacher_logprobs": [` + logs(0.6, 0.1) + `]`, []float64{math.Ln2, -math.Ln2}},
		{"cipo", `"reward": [1, 1, 1, 0], "parent_correct": [true]`, []float64{0.5, 0.5, 0.5, -1.5}},
		{"cipo", `"reward": [1, 1, 1, 0], "parent_correct": [false]`, []float64{0.25, 0.25, 0.25, -0.75}},
		{"cipo", `"reward": [1, 1, 1, 0]`, []float64{0.5, 0.5, 0.5, -1.5}},
		{"imax", `"reward": [2, 1, 0], "soft_prefix_fit": [0.25]`, []float64{1, 0, -1}},
		{"imax", `"reward": [1, 1, 1], "soft_prefix_fit": [0.125, 0.25, 0.5]`, []float64{-0.1 * math.Ln2, 0, 0.1 * math.Ln2}},
	} {
		expect(t, c.spec, flatten(t, estimate(t, c.spec, nil, table(t, c.rows)...)), c.want...)
	}
	expect(t, "imax's reward", []float64{1 + 0.1*information(0.7, 4), information(0, 4)}, 1.10296, math.Log(4e-4))

	rows := estimate(t, "copd", nil, table(t, `"reward": [0], "logprobs": [[-1, -2]], "teacher_logprobs": [[-1, -2]], "policy_top_ids": [[1, 2, 3, 4]], "teacher_top_ids": [[2, 1, 4, 1]]`)...)
	expect(t, "copd of equals", append(flatten(t, rows), metric(t, "top_overlap", rows)), 0, 0, 0.75)
}
