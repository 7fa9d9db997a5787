package stats

import (
	"fmt"
	"testing"

	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

func TestManySymbolicAnswersAreMergedWithFewComparisonsEach(t *testing.T) {
	// Each pair is two ways to write one value.
	spellings := [][2]string{
		{`(x+%d)^2`, `x^2+2\cdot %dx+%[1]d^2`},
		{`\sqrt{4\cdot %d}+\pi`, `\pi+2\sqrt{%d}`},
		{`\frac{%d}{2}`, `y = \frac{2\cdot %d}{4}`},
		{`(%d, \frac{1}{2}]`, `(%d, 0.5]`},
		{`\{%d, a+b\}`, `\{b+a, %d\}`},
	}
	var candidates []candidate
	for way := range 2 {
		for i := range 500 {
			answer := fmt.Sprintf(spellings[i%len(spellings)][way], i+2)
			candidates = append(candidates, candidate{answer: answer, votes: tally{count: 1}})
		}
	}
	comparisons := 0
	merged := mergeEquivalent(candidates, func(a, b string) bool {
		comparisons++
		return mathanswer.Same(a, b)
	})
	for _, c := range merged {
		if c.votes.count != 2 {
			t.Fatalf("%s has %d votes, want 2", c.answer, c.votes.count)
		}
	}
	if comparisons > 20*len(candidates) {
		t.Errorf("%d answers took %d comparisons", len(candidates), comparisons)
	}
}
