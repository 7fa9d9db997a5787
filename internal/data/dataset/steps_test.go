package dataset

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
)

func numberedPrompts(n int) (*Store, []string) {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprintf("%03d", i)
	}
	store := &Store{}
	if err := store.Add(format.PromptID.Set(format.New(n), ids, nil)); err != nil {
		panic(err)
	}
	return store, ids
}

func stepOf(t rapid.TB, s *Schedule, step int64) *format.Batch {
	b, err := s.Step(step)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestSchedule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, epochs := rapid.IntRange(1, 30).Draw(t, "rows"), rapid.IntRange(1, 3).Draw(t, "epochs")
		plan := Plan{
			Epochs: float64(epochs), Batch: rapid.Int64Range(1, 40).Draw(t, "batch"), Lag: rapid.Int64Range(0, 3).Draw(t, "lag"),
			Seed: rapid.Int64().Draw(t, "seed"), NoShuffle: rapid.Bool().Draw(t, "no shuffle"),
		}
		prompts, ids := numberedPrompts(n)
		s := NewSchedule(prompts, plan)
		var drawn []string
		distinct := map[any]bool{}
		for step := range s.Steps() {
			b, alone := stepOf(t, s, step), stepOf(t, NewSchedule(prompts, plan), step)
			if b.Len() != int(plan.Batch) && step != s.Steps()-1 || b.Len() == 0 {
				t.Fatalf("step %d has %d rows", step, b.Len())
			}
			for i := range b.Len() {
				got := []any{b.Value("step", i), b.Value("steps", i), b.Value("step_rows", i), b.Value("row", i), b.Value("policy", i), b.Row(i)}
				if diff := cmp.Diff([]any{step, s.Steps(), int64(b.Len()), int64(i), max(0, step-plan.Lag), alone.Row(i)}, got); diff != "" {
					t.Fatal(diff)
				}
				drawn = append(drawn, b.Value("prompt_id", i).(string))
				distinct[b.Value("group", i)], distinct[b.Value("seed", i)] = true, true
			}
		}
		if len(drawn) != n*epochs || len(distinct) != 2*len(drawn) {
			t.Fatalf("%d draws have %d distinct groups and seeds", len(drawn), len(distinct))
		}
		orders := map[string]bool{fmt.Sprint(ids): true}
		for epoch := range slices.Chunk(drawn, n) {
			if !slices.Equal(slices.Sorted(slices.Values(epoch)), ids) {
				t.Fatalf("the epoch %v is no permutation", epoch)
			}
			orders[fmt.Sprint(epoch)] = true
		}
		if plan.NoShuffle && len(orders) != 1 || !plan.NoShuffle && n >= 20 && len(orders) != epochs+1 {
			t.Fatalf("the orders are %v", orders)
		}
	})
}

func TestAStoreGivesBackRowsFromMemoryAndFromItsFile(t *testing.T) {
	defer func(before int64) { memoryBytes = before }(memoryBytes)
	memoryBytes = 5000
	store, ids := numberedPrompts(20_000)
	places := []int{19_999, 0, 1, 256, 257, 10_000, 0}
	rows, err := store.Take(places)
	if err != nil || store.file == nil || len(store.memory) == 0 {
		t.Fatal(err, store.file, len(store.memory))
	}
	for i, place := range places {
		if got := rows.Value("prompt_id", i); got != ids[place] {
			t.Errorf("row %d is %v", place, got)
		}
	}
}

func TestAMixKeepsToItsWeightsAndGoesThroughEachPart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		weights := rapid.SliceOfN(rapid.Float64Range(0.1, 9), 3, 3).Draw(t, "weights")
		store, _ := numberedPrompts(30)
		s := NewSchedule(store, Plan{Sizes: []int{10, 10, 10}, Weights: weights})
		counts, seen := make([]int, 3), map[[2]int]bool{}
		for position := range int64(200) {
			row := s.order.at(position)
			part := row / 10
			if key := [2]int{row, counts[part] / 10}; seen[key] {
				t.Fatalf("row %d comes twice in an epoch of its part", row)
			} else {
				seen[key] = true
			}
			counts[part]++
			if due := float64(position+1) * weights[part] / (weights[0] + weights[1] + weights[2]); math.Abs(float64(counts[part])-due) > 1.01 {
				t.Fatalf("part %d has %d of the first %d", part, counts[part], position+1)
			}
		}
	})
}
