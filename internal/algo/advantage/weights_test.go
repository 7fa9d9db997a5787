package advantage

import "testing"

// This file tests the estimators that weight whole rollouts by their length, likelihood or reward.

func TestICRSharesItsBonusAmongTheShortestCorrectRollouts(t *testing.T) {
	wantAdvantages(t, "icr", `"reward": [1,1,0,0], "length": [10,20,30,40]`, 1.366024, 0.866024, -0.866024, -0.866024)
	wantAdvantages(t, "icr", `"reward": [1,1,0,0], "length": [10,10,1,40]`, 1.116024, 1.116024, -0.866024, -0.866024)
	wantAdvantages(t, "icr", `"reward": [0,0], "length": [1,2]`, 0, 0)
}

func TestUCPOFavorsTheLessLikelyCorrectRollout(t *testing.T) {
	const logProbs = `"logprobs": [[-0.5], [-1,-2]]`
	wantAdvantages(t, "ucpo", `"reward": [1,1,0,0], `+logProbs, 0.785984, 0.946066, -0.866025, -0.866025)
	wantAdvantages(t, "ucpo", `"reward": [1,1], `+logProbs, 0, 0)
}

func TestBOLTGivesBoltzmannWeights(t *testing.T) {
	wantAdvantages(t, "bolt", `"reward": [1,0,0,0]`, 2.844938, 0.385021, 0.385021, 0.385021)
	wantAdvantages(t, "bolt", `"reward": [0,0]`, 1, 1)
}

func TestBOLTReportsTheEffectiveSampleSize(t *testing.T) {
	result := estimate(t, "bolt", nil, rowsFrom(t, `"reward": [1,0,0,0]`))
	wantClose(t, "effective_sample_size", []float64{metricOf(t, "effective_sample_size", result)}, 1.873888)
}

func TestPOPOWeightsPositiveRolloutsByLikelihood(t *testing.T) {
	wantAdvantages(t, "popo", `"reward": [1,1,0], "logprobs": [[-0.5,-0.5], [-1.5,-1.5]]`, 0.731059, 0.268941, 0)
}
