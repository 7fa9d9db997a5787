package dataset

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
)

// addNumberedPrompts fills a store with n prompts, and returns their ids.
func addNumberedPrompts(t rapid.TB, store *Store, n int) []string {
	t.Helper()
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprintf("%03d", i)
	}
	if err := store.Add(format.PromptID.Set(format.New(n), ids, nil)); err != nil {
		t.Fatal(err)
	}
	return ids
}

func mustStep(t rapid.TB, s *Schedule, step int64) *format.Batch {
	t.Helper()
	rows, err := s.Step(step)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// checkStep checks a step's size and columns, and that a fresh schedule gives the same rows, as a resume needs.
func checkStep(t *rapid.T, s *Schedule, step int64, rows *format.Batch) {
	isLast := step == s.Steps()-1
	if rows.Len() == 0 || rows.Len() != int(s.plan.Batch) && !isLast {
		t.Fatalf("step %d has %d rows", step, rows.Len())
	}
	resumed := mustStep(t, NewSchedule(s.prompts, s.plan), step)
	for i := range rows.Len() {
		for column, want := range map[string]int64{
			"step":      step,
			"steps":     s.Steps(),
			"step_rows": int64(rows.Len()),
			"row":       int64(i),
			"policy":    max(0, step-s.plan.Lag),
		} {
			if rows.Value(column, i) != want {
				t.Fatalf("%s is %v, want %d", column, rows.Value(column, i), want)
			}
		}
		if !cmp.Equal(rows.Row(i), resumed.Row(i)) {
			t.Fatalf("a resume gives %v in place of %v", resumed.Row(i), rows.Row(i))
		}
	}
}

func TestEveryEpochIsAFreshPermutationCutIntoSteps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 30).Draw(t, "rows")
		epochs := rapid.IntRange(1, 3).Draw(t, "epochs")
		plan := Plan{
			Epochs:    float64(epochs),
			Batch:     rapid.Int64Range(1, 40).Draw(t, "batch"),
			Lag:       rapid.Int64Range(0, 3).Draw(t, "lag"),
			Seed:      rapid.Int64().Draw(t, "seed"),
			NoShuffle: rapid.Bool().Draw(t, "no shuffle"),
		}
		store := NewStore()
		ids := addNumberedPrompts(t, store, n)
		schedule := NewSchedule(store, plan)

		var drawn []string
		groups := map[any]bool{}
		seeds := map[any]bool{}
		for step := range schedule.Steps() {
			rows := mustStep(t, schedule, step)
			checkStep(t, schedule, step, rows)
			for i := range rows.Len() {
				drawn = append(drawn, rows.Value("prompt_id", i).(string))
				groups[rows.Value("group", i)] = true
				seeds[rows.Value("seed", i)] = true
			}
		}
		if len(drawn) != n*epochs || len(groups) != len(drawn) || len(seeds) != len(drawn) {
			t.Fatalf("%d draws have %d groups and %d seeds", len(drawn), len(groups), len(seeds))
		}

		orders := map[string]bool{fmt.Sprint(ids): true}
		for epoch := range slices.Chunk(drawn, n) {
			if !slices.Equal(slices.Sorted(slices.Values(epoch)), ids) {
				t.Fatalf("the epoch %v is no permutation", epoch)
			}
			orders[fmt.Sprint(epoch)] = true
		}
		if plan.NoShuffle && len(orders) != 1 {
			t.Fatalf("without shuffling the orders are %v", orders)
		}
		// Shuffles of only a few rows may be equal by chance.
		if !plan.NoShuffle && n >= 20 && len(orders) != epochs+1 {
			t.Fatalf("an order is repeated among %v", orders)
		}
	})
}

func TestAStoreGivesBackRowsFromMemoryAndFromItsFile(t *testing.T) {
	store := NewStore()
	store.memoryLimit = 5000
	ids := addNumberedPrompts(t, store, 20_000)
	if store.file == nil || len(store.memory) == 0 {
		t.Fatalf("the store has the file %v and %d bytes in memory", store.file, len(store.memory))
	}
	indices := []int{19_999, 0, 1, 256, 257, 10_000, 0}
	rows, err := store.Take(indices)
	if err != nil {
		t.Fatal(err)
	}
	for i, index := range indices {
		got := rows.Value("prompt_id", i)
		if got != ids[index] {
			t.Errorf("row %d is %v", index, got)
		}
	}
}

func TestAMixKeepsToItsWeightsAndGoesThroughEachPart(t *testing.T) {
	const partSize = 10
	type draw struct{ row, epoch int }
	rapid.Check(t, func(t *rapid.T) {
		weights := rapid.SliceOfN(rapid.Float64Range(0.1, 9), 3, 3).Draw(t, "weights")
		store := NewStore()
		addNumberedPrompts(t, store, 3*partSize)
		schedule := NewSchedule(store, Plan{Sizes: []int{partSize, partSize, partSize}, Weights: weights})
		counts := make([]int, len(weights))
		seen := map[draw]bool{}
		for position := range int64(200) {
			row := schedule.order.rowAt(position)
			part := row / partSize
			current := draw{row: row, epoch: counts[part] / partSize}
			if seen[current] {
				t.Fatalf("row %d comes twice in an epoch of its part", row)
			}
			seen[current] = true
			counts[part]++
			due := float64(position+1) * weights[part] / floats.Sum(weights)
			if math.Abs(float64(counts[part])-due) > 1.01 {
				t.Fatalf("part %d has %d of the first %d", part, counts[part], position+1)
			}
		}
	})
}
