package advantage

import (
	"maps"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/format"
)

// This file tests the estimators for episodes of several turns.

func TestVPRLeavesOutStatesWhoseCandidatesAllScoreAlike(t *testing.T) {
	const rows = `"reward": [2,0,0,-2, 2,2,2,2, 2,2,0,0], "group": ["a","a","a","a", "b","b","b","b", "c","c","c","c"]`
	result := estimate(t, "vpr", nil, rowsFrom(t, rows))
	wantClose(t, "advantages", column(t, format.Advantage, result),
		1.632993, 0, 0, -1.632993, 0, 0, 0, 0, 0.816497, 0.816497, -0.816497, -0.816497)
	kept := keptRows(t, result)
	if !slices.Equal(kept, []int{0, 1, 2, 3, 8, 9, 10, 11}) {
		t.Errorf("it keeps the rows %v", kept)
	}
	wantClose(t, "only such states", advantagesOf(t, "vpr", "aabb", 1, 1, 0, 0), 0, 0, 0, 0)
}

func TestPairedGivesAPairOneAndMinusOne(t *testing.T) {
	wantClose(t, "advantages", advantagesOf(t, "paired", "aabbcc", 0, 1.5, 0.75, 0, 1, 1), -1, 1, 1, -1, 0, 0)
}

const searchRows = `"reward": [1,0,0,0,0,0,1,0], "search_depth": [0,1,1,2,2,2,3,4]`

func TestCuSearchKeepsTheDeepestWithTheWholeGroupsBaseline(t *testing.T) {
	result := estimate(t, "cusearch:keep=0.375", nil, rowsFrom(t, searchRows))
	kept := keptRows(t, result)
	if !slices.Equal(kept, []int{3, 6, 7}) {
		t.Errorf("it keeps the rows %v", kept)
	}
	wantClose(t, "advantages", column(t, format.Advantage, result)[6:], 1.620182, -0.540061)
}

func TestCuSearchRaisesItsThresholdWhileEnoughEpisodesAreDeeper(t *testing.T) {
	state := map[string][]float32{}
	for step, want := range []struct {
		threshold float32
		kept      []int
	}{
		{1, []int{1, 2, 3}},
		{2, []int{3, 4, 5}},
		{2, []int{3, 4, 5}},
	} {
		kept := keptRows(t, estimate(t, "cusearch:keep=0.375,mode=phase", state, rowsFrom(t, searchRows)))
		if !slices.Equal(kept, want.kept) || state["threshold"][0] != want.threshold {
			t.Errorf("step %d keeps the rows %v, with the state %v", step, kept, state)
		}
	}
}

func gamesWithRewards(rewards ...float64) Group {
	var games Group
	for _, reward := range rewards {
		games = append(games, &Rollout{Reward: reward})
	}
	return games
}

func TestDEPTIntervenesOnlyWhenTheOutcomesHardlyVary(t *testing.T) {
	baselines := roleBaselines{fast: 0.1, highest: 0.5, lowest: -0.5}
	stuck := gamesWithRewards(1, 0, 0, 0, 0, 0, 0, 0, 0, 0)
	entropy, intervention := baselines.setAdvantages(stuck)
	got := []float64{entropy, intervention, stuck[1].Advantage, stuck[0].Advantage}
	want := []float64{0.2959, 0.7555, -0.3777, 1.3777}
	if !floats.EqualApprox(got, want, 1e-4) {
		t.Errorf("the entropy, the intervention and the advantages of a draw and a win are %v, want %v", got, want)
	}

	_, intervention = baselines.setAdvantages(gamesWithRewards(1, 0, -1.5))
	wantClose(t, "the intervention for even outcomes", []float64{intervention}, 0)
}

func TestDEPTKeepsBaselinesForEachRole(t *testing.T) {
	state := map[string][]float32{}
	estimate(t, "dept", state, rowsFrom(t, `"reward": [1,-1], "role": ["X","O"]`))
	want := map[string][]float32{
		"role X": {0.5, 0.05, 0.5, 0},
		"role O": {-0.5, -0.05, 0, -0.5},
	}
	if !maps.EqualFunc(state, want, slices.Equal) {
		t.Errorf("the state is %v, want %v", state, want)
	}
}
