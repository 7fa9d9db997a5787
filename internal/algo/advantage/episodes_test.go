package advantage

import (
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/format"
)

func keptRows(t *testing.T, rows *format.Batch) (kept []int) {
	for i, keep := range column(t, format.Keep, rows) {
		if keep {
			kept = append(kept, i)
		}
	}
	return kept
}

func TestVPR(t *testing.T) {
	rows := estimate(t, "vpr", nil, table(t, `"reward": [2,0,0,-2, 2,2,2,2, 2,2,0,0], "group": ["a","a","a","a","b","b","b","b","c","c","c","c"]`)...)
	expect(t, "vpr", column(t, format.Advantage, rows), 1.632993, 0, 0, -1.632993, 0, 0, 0, 0, 0.816497, 0.816497, -0.816497, -0.816497)
	if kept := keptRows(t, rows); !slices.Equal(kept, []int{0, 1, 2, 3, 8, 9, 10, 11}) {
		t.Errorf("kept %v", kept)
	}
	expect(t, "all flat", advantages(t, "vpr", "aabb", 1, 1, 0, 0), 0, 0, 0, 0)
}

func TestPaired(t *testing.T) {
	expect(t, "paired", advantages(t, "paired", "aabbcc", 0, 1.5, 0.75, 0, 1, 1), -1, 1, 1, -1, 0, 0)
}

func TestCuSearch(t *testing.T) {
	batch := table(t, `"reward": [1,0,0,0,0,0,1,0], "search_depth": [0,1,1,2,2,2,3,4]`)
	rows := estimate(t, "cusearch:keep=0.375", nil, batch...)
	if kept := keptRows(t, rows); !slices.Equal(kept, []int{3, 6, 7}) {
		t.Errorf("auto keeps %v", kept)
	}
	expect(t, "the whole group's baseline", column(t, format.Advantage, rows)[6:], 1.620182, -0.540061)

	state := map[string][]float32{}
	for i, want := range [][]int{{1, 2, 3}, {3, 4, 5}, {3, 4, 5}} {
		if kept := keptRows(t, estimate(t, "cusearch:keep=0.375,mode=phase", state, batch...)); !slices.Equal(kept, want) || state["threshold"][0] != []float32{1, 2, 2}[i] {
			t.Errorf("phase keeps %v at %v", kept, state)
		}
	}
}

func TestDEPT(t *testing.T) {
	games := func(rewards ...float64) (g Group) {
		for _, reward := range rewards {
			g = append(g, &Rollout{Reward: reward})
		}
		return g
	}
	b, stuck := impasse{fast: 0.1, highest: 0.5, lowest: -0.5}, games(1, 0, 0, 0, 0, 0, 0, 0, 0, 0)
	entropy, intervention := b.apply(stuck)
	if got := []float64{entropy, intervention, stuck[1].Advantage, stuck[0].Advantage}; !floats.EqualApprox(got, []float64{0.2959, 0.7555, -0.3777, 1.3777}, 1e-4) {
		t.Error(got)
	}
	_, intervention = b.apply(games(1, 0, -1.5))
	expect(t, "even outcomes", []float64{intervention}, 0)

	state := map[string][]float32{}
	estimate(t, "dept", state, table(t, `"reward": [1,-1], "role": ["X","O"]`)...)
	if !slices.Equal(state["role X"], []float32{0.5, 0.05, 0.5, 0}) || !slices.Equal(state["role O"], []float32{-0.5, -0.05, 0, -0.5}) {
		t.Errorf("each role has its own baselines, not %v", state)
	}
}
