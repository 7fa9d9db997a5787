package rounds

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestNoRolloutRepeatsAnothersRandomNumbersOrIndex(t *testing.T) {
	specs := []string{"hora", "duet", "lope", "prefix-sampling", "sgac:burst=2", "cipo", "imax", "sort"}
	rapid.Check(t, func(t *rapid.T) {
		spec := rapid.SampledFrom(specs).Draw(t, "rule")
		fake := newFakeRun(rapid.SliceOfN(rapid.IntRange(0, 8), 1, 4).Draw(t, "successes")...)
		seen := map[string]bool{}
		for step := range int64(3) {
			rows := fake.next(t, spec)
			for i := range rows.Len() {
				index := rows.Value("index", i)
				draw := fmt.Sprintf("seed %v, index %v", rows.Value("seed", i), index)
				place := fmt.Sprintf("step %d, group %v, index %v", step, rows.Value("group", i), index)
				if seen[draw] || seen[place] {
					t.Fatalf("an earlier row has %q or %q", draw, place)
				}
				seen[draw] = true
				seen[place] = true
				if rows.Value("policy", i) != step || rows.Value("row", i) != int64(i) {
					t.Fatalf("row %d of step %d is %v", i, step, rows.Row(i))
				}
			}
		}
	})
}

// Only a rule that is marked as Stateful has its state saved with the run.
func TestARuleStoresStateExactlyIfItIsStateful(t *testing.T) {
	for _, spec := range []string{"hora", "duet", "lope", "prefix-sampling", "sgac", "cipo", "imax", "sort"} {
		fake := newFakeRun(1, 4)
		fake.next(t, spec)
		_, stateful := must(Rules.New(spec))(t).(Stateful)
		if stateful != (fake.state != nil) {
			t.Errorf("%s: Stateful is %v, and the state is %s", spec, stateful, fake.state)
		}
	}
}
