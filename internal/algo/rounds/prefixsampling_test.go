package rounds

import (
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func TestTheLearningSignalPeaksAtAPassRateOfAHalf(t *testing.T) {
	values := func(s learningSignal) []float64 {
		return []float64{s.rewardEntropy, s.groupSurvival, s.meanSquaredAdvantage, s.contrastPairs}
	}
	wantClose(t, "1 of 8", values(measureSignal(1, 7)), 0.5436, 0.6564, 0.1429, 7)
	wantClose(t, "4 of 8", values(measureSignal(4, 4)), 1, 0.9922, 0.3265, 16)
}

func TestReplaysThatAreTooEasyGetLessOfASuccess(t *testing.T) {
	controller := replayController{Rate: 0.5, Share: 0.5}
	var rates, shares []float64
	for range 8 {
		controller.observe(1, true)
		rates = append(rates, controller.Rate)
		shares = append(shares, controller.Share)
	}
	wantClose(t, "the first rates", rates[:2], 0.525, 0.54875)
	wantClose(t, "shares", shares, 0.5, 0.45, 0.45, 0.45, 0.45, 0.45, 0.45, 0.4)
}

func TestReplaysThatAreTooEasyGetMoreOfAFailure(t *testing.T) {
	controller := replayController{Rate: 0.6, Share: 0.5}
	controller.observe(1, false)
	wantClose(t, "share", []float64{controller.Share}, 0.55)
}

func TestPrefixSamplingReplaysOnlyRareSuccessesAndRareFailures(t *testing.T) {
	rows := newFakeRun(0, 2, 3, 6, 8).next(t, "prefix-sampling")
	wantCounts(t, rows, "prompt keep parent_correct prefix_tokens", map[string]int{
		"Q0 false - -":        8,
		"Q1 true - -":         8,
		"Q1 true true [1 2]":  8,
		"Q2 true - -":         8,
		"Q3 true - -":         8,
		"Q3 true false [1 2]": 8,
		"Q4 false - -":        8,
	})
}

func TestAnEpisodeIsReplayedByWholeTurns(t *testing.T) {
	prompt := format.Group.Fill(format.New(1), "g")
	episode := format.Tokens.Fill(prompt, []int32{10, 11, 12, 13, 14, 15, 16, 17, 18})
	episode = format.TurnSpans.Fill(episode, []int32{0, 2, 4, 5, 6, 7, 8, 9})
	episode = format.EnvSeed.Fill(episode, 7)

	request := must(replayRequest(&group{name: "g", request: prompt, rows: episode}, 0, 0.5))(t)
	wantCounts(t, request, "prefix_tokens prefix_spans env_seed", map[string]int{"[10 11 12 13 14] [0 2 4 5] 7": 1})
}
