package stats

import (
	"fmt"
	"testing"

	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

func TestManySymbolicAnswersAreJoinedWithFewComparisonsEach(t *testing.T) {
	forms := [][2]string{
		{`(x+%d)^2`, `x^2+2\cdot %dx+%[1]d^2`},
		{`\sqrt{4\cdot %d}+\pi`, `\pi+2\sqrt{%d}`},
		{`\frac{%d}{2}`, `y = \frac{2\cdot %d}{4}`},
		{`(%d, \frac{1}{2}]`, `(%d, 0.5]`},
		{`\{%d, a+b\}`, `\{b+a, %d\}`},
	}
	var pools []pool
	for side := range 2 {
		for i := range 500 {
			pools = append(pools, pool{fmt.Sprintf(forms[i%len(forms)][side], i+2), tally{count: 1}})
		}
	}
	comparisons := 0
	merged := mergePools(pools, func(a, b string) bool {
		comparisons++
		return mathanswer.Same(a, b)
	})
	for _, p := range merged {
		if p.verdicts.count != 2 {
			t.Fatalf("%s has %d votes, want 2", p.answer, p.verdicts.count)
		}
	}
	if comparisons > 20*len(pools) {
		t.Errorf("%d answers took %d comparisons", len(pools), comparisons)
	}
}
