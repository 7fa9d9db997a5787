package advantage

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"
)

func TestGroupBaselinesOnWorkedExamples(t *testing.T) {
	for _, c := range []struct {
		spec, groups string
		rewards      []any
		want         []float64
	}{
		{"grpo", "aaaa", []any{1, 0, 0, 0}, []float64{1.499997, -0.499999, -0.499999, -0.499999}},
		{"grpo:eps=1e-4", "aaaa", []any{1, 0, 0, 0}, []float64{1.4997, -0.4999, -0.4999, -0.4999}},
		{"grpo", "aaaa", []any{1, 1, 0, 0}, []float64{0.866024, 0.866024, -0.866024, -0.866024}},
		{"grpo", "aaaa", []any{1, nil, 0, 1}, []float64{0.577349, 0, -1.154699, 0.577349}},
		{"grpo", "aaaa", []any{1, math.NaN(), 0, 1}, []float64{0.577349, 0, -1.154699, 0.577349}},
		{"dr-grpo", "aaaa", []any{1, 0, 0, 0}, []float64{0.75, -0.25, -0.25, -0.25}},
		{"dr-grpo", "abcab", []any{1, 10, 7, 0, 30}, []float64{0.5, -10, 0, -0.5, 10}},
		{"rloo", "aaaa", []any{1, 0, 0, 0}, []float64{1, -0.333333, -0.333333, -0.333333}},
		{"rloo", "aaa", []any{1, nil, 0}, []float64{1, 0, -1}},
	} {
		got := advantagesOf(t, c.spec, c.groups, c.rewards...)
		if !floats.EqualApprox(got, c.want, 1e-6) {
			t.Errorf("%s of %v: got %v, want %v", c.spec, c.rewards, got, c.want)
		}
	}
}

func TestGroupsOfEqualRewardsGetExactlyZero(t *testing.T) {
	groups := [][]any{slices.Repeat([]any{0.7}, 7), {0.1, 0.1, 0.1}, {5}, {5, nil}, {nil, nil}}
	for _, spec := range []string{"grpo", "grpo:eps=0", "dr-grpo", "rloo"} {
		for _, rewards := range groups {
			got := advantagesOf(t, spec, "aaaaaaa", rewards...)
			if !slices.Equal(got, make([]float64, len(rewards))) {
				t.Errorf("%s of %v: got %v", spec, rewards, got)
			}
		}
	}
}

// drawGroup returns random rewards, and the groups argument of advantagesOf that puts them all in one group.
func drawGroup(t *rapid.T) (rewards []float64, groups string) {
	quarters := rapid.Map(rapid.IntRange(-8, 8), func(n int) float64 { return float64(n) / 4 })
	rewards = rapid.SliceOfN(quarters, 2, 16).Draw(t, "rewards")
	return rewards, strings.Repeat("a", len(rewards))
}

func TestGroupBaselinesSumToZeroAndIgnoreAConstant(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rewards, groups := drawGroup(t)
		shifted := slices.Clone(rewards)
		floats.AddConst(rapid.Float64Range(-100, 100).Draw(t, "shift"), shifted)

		for _, spec := range []string{"grpo", "dr-grpo", "rloo"} {
			got := advantagesOf(t, spec, groups, rewards...)
			if math.Abs(floats.Sum(got)) > 1e-9 {
				t.Fatalf("%s sums to %v", spec, floats.Sum(got))
			}
			afterShift := advantagesOf(t, spec, groups, shifted...)
			if !floats.EqualApprox(got, afterShift, 1e-9) {
				t.Fatalf("%s changes with a constant: %v, then %v", spec, got, afterShift)
			}
		}
	})
}

func TestRLOOSubtractsTheMeanOfTheOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rewards, groups := drawGroup(t)
		for i, got := range advantagesOf(t, "rloo", groups, rewards...) {
			meanOfOthers := (floats.Sum(rewards) - rewards[i]) / float64(len(rewards)-1)
			if math.Abs(got-(rewards[i]-meanOfOthers)) > 1e-9 {
				t.Fatalf("row %d has the advantage %v, and the others' mean is %v", i, got, meanOfOthers)
			}
		}
	})
}

func TestGRPOStandardizesGradedRewards(t *testing.T) {
	wantAdvantages(t, "grpo", `"reward": [0.75,0.5,0.25,0]`, 1.161891, 0.387297, -0.387297, -1.161891)
}

func TestGRPOCanDivideByTheStdOfTheWholeStep(t *testing.T) {
	wantAdvantages(t, "grpo:std=step", `"reward": [1,0,1,1], "group": ["a","a","b","b"]`, 0.999998, -0.999998, 0, 0)
}

func TestRLOOTakesTheKLPenaltyOffTheReward(t *testing.T) {
	const rows = `"reward": [1,0], "logprobs": [[-1,-1], [-1]], "ref_logprobs": [[-1.5,-1.1], [-1]]`
	wantAdvantages(t, "rloo:kl=0.5", rows, 0.7, -0.7)
}

func TestReinforcePPWhitensTheReturnsOfUnmaskedTokens(t *testing.T) {
	wantAdvantages(t, "reinforce-pp", `"reward": [1,0], "length": [2,1]`, 0.57735, 0.57735, -1.154701)
	wantAdvantages(t, "reinforce-pp", `"reward": [1,0], "length": [3,1], "mask": [[true,false,true], null]`,
		0.57735, 0, 0.57735, -1.154701)
	wantAdvantages(t, "reinforce-pp:kl=0.1",
		`"reward": [1,0], "logprobs": [[0.5,0.2], [-0.1]], "ref_logprobs": [[0,0], [0]]`,
		0.530972, 0.622519, -1.15349)
	wantAdvantages(t, "reinforce-pp:baseline=true",
		`"reward": [1,0,1,1], "length": [2,1,1,1], "group": ["a","a","b","b"]`,
		0.956183, 0.956183, -1.434274, -0.239046, -0.239046)
	wantAdvantages(t, "reinforce-pp:baseline=true", `"reward": [0.7,0.7,0.7]`, 0, 0, 0)
}
