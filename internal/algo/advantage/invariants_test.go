package advantage

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
)

const randomRowTokens = 4

// A randomGroup is a group with rewards of 0 and 1, and random values in every per-token column.
type randomGroup struct {
	t       *rapid.T
	rewards []int
	rows    []format.Object
}

// forRandomGroups checks a property on many groups.
func forRandomGroups(t *testing.T, check func(t *rapid.T, g randomGroup)) {
	rapid.Check(t, func(t *rapid.T) {
		rewards := rapid.SliceOfN(rapid.IntRange(0, 1), 2, 6).Draw(t, "rewards")
		eighths := func(name string, width, low, high int) [][]float64 {
			value := rapid.Map(rapid.IntRange(low, high), func(n int) float64 { return float64(n) / 8 })
			return rapid.SliceOfN(rapid.SliceOfN(value, width, width), len(rewards), len(rewards)).Draw(t, name)
		}
		columns, err := json.Marshal(map[string]any{
			"reward":       rewards,
			"logprobs":     eighths("logprobs", randomRowTokens, -24, 0),
			"ref_logprobs": eighths("ref_logprobs", randomRowTokens, -24, 0),
			"entropy":      eighths("entropy", randomRowTokens, 0, 16),
			"polarity":     eighths("polarity", randomRowTokens, -4, 4),
			"hidden":       eighths("hidden", 4*randomRowTokens, -8, 8),
		})
		if err != nil {
			t.Fatal(err)
		}
		check(t, randomGroup{t: t, rewards: rewards, rows: rowsFrom(t, strings.Trim(string(columns), "{}"))})
	})
}

func (g randomGroup) advantages(spec string) []float64 {
	return flatAdvantages(g.t, estimate(g.t, spec, nil, g.rows))
}

func (g randomGroup) sum(spec string) []float64 { return []float64{floats.Sum(g.advantages(spec))} }

func (g randomGroup) mixed() bool { return slices.Min(g.rewards) != slices.Max(g.rewards) }

func TestUCPOWithoutTauIsGRPO(t *testing.T) {
	forRandomGroups(t, func(t *rapid.T, g randomGroup) {
		wantClose(t, "ucpo:tau=0", g.advantages("ucpo:tau=0"), g.advantages("grpo")...)
	})
}

func TestReweightingKeepsTheGroupsTotal(t *testing.T) {
	forRandomGroups(t, func(t *rapid.T, g randomGroup) {
		wantClose(t, "ucpo", g.sum("ucpo"), 0)
		wantClose(t, "bolt", g.sum("bolt"), float64(len(g.rewards)))
		wantClose(t, "popo", g.sum("popo"), float64(slices.Max(g.rewards)))
		wantClose(t, "ep-grpo", g.sum("ep-grpo"), g.sum("ep-grpo:eta=0")...)
	})
}

func TestReinforcePPHasAMeanOfZeroAndAVarianceOfOne(t *testing.T) {
	forRandomGroups(t, func(t *rapid.T, g randomGroup) {
		mean, variance := stat.MeanVariance(g.advantages("reinforce-pp:baseline=true"), nil)
		if g.mixed() {
			wantClose(t, "the mean and the variance", []float64{mean, variance}, 0, 1)
		}
	})
}

func TestOPEFOLeavesNoNetChangeInEntropy(t *testing.T) {
	forRandomGroups(t, func(t *rapid.T, g randomGroup) {
		result := estimate(t, "opefo", nil, g.rows)
		advantages := flatAdvantages(t, result)
		netChange := 0.0
		for i, polarity := range slices.Concat(column(t, format.Polarity, result)...) {
			netChange += advantages[i] * float64(polarity)
		}
		tilt := metricOf(t, "polarity_tilt", result)
		if math.Abs(tilt) >= 1 || (tilt != 0 && math.Abs(netChange) > 1e-5) {
			t.Errorf("a tilt of %g leaves a change of %g", tilt, netChange)
		}
	})
}

func TestResRLsWeightsLieBetweenItsFloorAndOne(t *testing.T) {
	forRandomGroups(t, func(t *rapid.T, g randomGroup) {
		ofGRPO := g.advantages("grpo")
		for row, advantages := range column(t, format.TokenAdvantages, estimate(t, "resrl", nil, g.rows)) {
			for _, advantage := range advantages {
				weight := float64(advantage) / ofGRPO[row]
				if g.mixed() && (weight < 0.0999 || weight > 1.0001) {
					t.Errorf("a token has the weight %g", weight)
				}
			}
		}
	})
}
