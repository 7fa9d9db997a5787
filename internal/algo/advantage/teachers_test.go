package advantage

import (
	"math"
	"testing"
)

// This file tests the estimators that read a teacher's scores, or the columns that a rule of rounds adds.

func TestRLRTFavorsTheTokensThatTheTeacherDidNotExpect(t *testing.T) {
	// Under GRPO, rewards of 2, 1 and 0 have the advantages 1, 0 and -1.
	rows := `"reward": [2, 1, 0], "correct": [true, false, false], "logprobs": [` + logsOf(0.6, 0.3, 0.1) + `],
		"teacher_logprobs": [` + logsOf(0.2, 0.25, 0.5) + `, null, null]`
	wantAdvantages(t, "rlrt", rows, 1.25, 1.1, 0.75, 0, -1)
	wantAdvantages(t, "rlrt", rows+`, "step": [15]`, 1.125, 1.05, 0.875, 0, -1)
	wantAdvantages(t, "rlrt:lambda=0", rows, 1, 1, 1, 0, -1)
	wantAdvantages(t, "rlrt:lambda=1,eps=1", rows, 2, 1.2, 0.2, 0, -1)
}

func TestCoPDGivesTheLogRatioToTheTeacherWithoutAReward(t *testing.T) {
	rows := `"reward": [null], "logprobs": [` + logsOf(0.3, 0.2) + `], "teacher_logprobs": [` + logsOf(0.6, 0.1) + `]`
	wantAdvantages(t, "copd", rows, math.Ln2, -math.Ln2)
}

func TestCoPDReportsTheOverlapOfTheLikeliestTokens(t *testing.T) {
	const rows = `"reward": [0], "logprobs": [[-1, -2]], "teacher_logprobs": [[-1, -2]],
		"policy_top_ids": [[1, 2, 3, 4]], "teacher_top_ids": [[2, 1, 4, 1]]`
	result := estimate(t, "copd", nil, rowsFrom(t, rows))
	wantClose(t, "advantages", flatAdvantages(t, result), 0, 0)
	wantClose(t, "top_overlap", []float64{metricOf(t, "top_overlap", result)}, 0.75)
}

func TestCIPOPenalizesSpoilingACorrectAttempt(t *testing.T) {
	wantAdvantages(t, "cipo", `"reward": [1, 1, 1, 0], "parent_correct": [true]`, 0.5, 0.5, 0.5, -1.5)
	wantAdvantages(t, "cipo", `"reward": [1, 1, 1, 0], "parent_correct": [false]`, 0.25, 0.25, 0.25, -0.75)
	wantAdvantages(t, "cipo", `"reward": [1, 1, 1, 0]`, 0.5, 0.5, 0.5, -1.5)
}

func TestIMAXAddsABonusForARecognizablePrefix(t *testing.T) {
	wantAdvantages(t, "imax", `"reward": [2, 1, 0], "soft_prefix_fit": [0.25]`, 1, 0, -1)
	wantAdvantages(t, "imax", `"reward": [1, 1, 1], "soft_prefix_fit": [0.125, 0.25, 0.5]`,
		-0.1*math.Ln2, 0, 0.1*math.Ln2)
	wantClose(t, "a reward with its bonus", []float64{1 + 0.1*prefixInformation(0.7, 4)}, 1.10296)
	wantClose(t, "the smallest bonus", []float64{prefixInformation(0, 4)}, math.Log(4e-4))
}
