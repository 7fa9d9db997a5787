package optbench

import (
	"math/bits"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A set is a bit set of numbers below 64. That is enough for the heuristics, which see only drawn instances.
// The operators | and & and &^ are union, intersection and difference, and 0 is the empty set.
type set uint64

func setOf(numbers ...int) set {
	var s set
	for _, n := range numbers {
		s |= 1 << n
	}
	return s
}

// fullSet returns the set of the numbers from 0 to n-1.
func fullSet(n int) set { return 1<<n - 1 }

func (s set) has(n int) bool    { return s>>n&1 != 0 }
func (s set) size() int         { return bits.OnesCount64(uint64(s)) }
func (s set) first() int        { return bits.TrailingZeros64(uint64(s)) }
func (s set) withoutFirst() set { return s & (s - 1) }

// members returns the numbers in rising order.
func (s set) members() []int {
	numbers := make([]int, 0, s.size())
	for rest := s; rest != 0; rest = rest.withoutFirst() {
		numbers = append(numbers, rest.first())
	}
	return numbers
}

// best returns the member with the highest score. It breaks ties at random.
func (s set) best(r *random.Stream, score func(int) int) int {
	var leaders set
	var highest int
	for rest := s; rest != 0; rest = rest.withoutFirst() {
		member := rest.first()
		points := score(member)
		switch {
		case leaders == 0 || points > highest:
			leaders = setOf(member)
			highest = points
		case points == highest:
			leaders |= setOf(member)
		}
	}
	for range r.Below(int64(leaders.size())) {
		leaders = leaders.withoutFirst()
	}
	return leaders.first()
}
