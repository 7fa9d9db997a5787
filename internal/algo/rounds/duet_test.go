package rounds

import (
	"slices"
	"testing"
)

func TestDUETAllocatesBySpreadOverTheRootOfLength(t *testing.T) {
	histories := []promptHistory{{Spread: 1, Length: 100}, {Spread: 2, Length: 100}, {Spread: 1, Length: 400}}
	counts := neymanAllocation(histories, 2000)
	if !slices.Equal(counts, []int32{4, 8, 2}) {
		t.Errorf("got the counts %v", counts)
	}
	wantClose(t, "weights", countWeights(counts), 1.1667, 1, 2.3333)
}

func TestDUETLearnsCountsAndLengthsFromEarlierSteps(t *testing.T) {
	const spec = "duet:max-tokens=100"
	fake := newFakeRun(0, 1)
	wantCounts(t, fake.next(t, spec), "prompt loss_weight stop_when", map[string]int{
		`Q0 1 budget:tokens=75,spare=0.05,pattern=""`: 4,
		`Q1 1 budget:tokens=75,spare=0.05,pattern=""`: 4,
	})
	wantCounts(t, fake.next(t, spec), "prompt loss_weight", map[string]int{"Q0 4": 1, "Q1 1": 7})

	for fake.step < 10 { // The percentiles of the lengths are refreshed at step 10.
		fake.next(t, spec)
	}
	const budget = `budget:tokens=10,spare=0.05,pattern=""` + "\n"
	wantCounts(t, fake.next(t, spec+",confident=true").Slice(0, 2), "stop_when", map[string]int{
		budget + `confident:margin=0.5,after=6,pattern=""`:  1,
		budget + `confident:margin=0.99,after=6,pattern=""`: 1,
	})
}
