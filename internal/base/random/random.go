// Package random draws numbers that are the same on every machine and in every Go release,
// so that a resumed run sees the data that it would have seen.
//
// The output of ChaCha8 is specified, but the ways in which math/rand turns it into ranges and
// distributions may change. This package therefore does that part itself.
package random

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
)

// A Stream is a repeatable sequence of random numbers. It is not safe for concurrent use.
type Stream struct{ source *rand.ChaCha8 }

// New returns the stream for a purpose, such as "order", and some numbers, such as a seed and an epoch.
// Streams that differ in either are independent.
func New(purpose string, numbers ...int64) *Stream {
	key := []byte(purpose)
	for _, n := range numbers {
		key = fmt.Appendf(key, " %d", n)
	}
	return &Stream{rand.NewChaCha8(sha256.Sum256(key))}
}

// Below returns a number from 0 to n-1. Its bias is less than n in 2^64.
func (s *Stream) Below(n int64) int64 {
	high, _ := bits.Mul64(s.source.Uint64(), uint64(n))
	return int64(high)
}

// Uniform returns a number strictly between 0 and 1.
func (s *Stream) Uniform() float64 {
	// The result is the middle of one of 2^52 equal intervals, which a float64 holds exactly.
	const intervalBits = 52
	interval := s.source.Uint64() >> (64 - intervalBits)
	return (float64(interval) + 0.5) / (1 << intervalBits)
}

// Normal returns a number from the standard normal distribution.
func (s *Stream) Normal() float64 { return math.Sqrt2 * math.Erfinv(2*s.Uniform()-1) }

// Between returns a number from low to high, both included.
func (s *Stream) Between(low, high int64) int64 { return low + s.Below(high-low+1) }

// IntBetween is Between for ints.
func (s *Stream) IntBetween(low, high int) int { return int(s.Between(int64(low), int64(high))) }

// Ints returns count numbers from low to high, both included.
func (s *Stream) Ints(count, low, high int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = s.IntBetween(low, high)
	}
	return numbers
}

// Shuffle puts items in a random order, by the Fisher-Yates algorithm.
func Shuffle[T any](s *Stream, items []T) {
	for i := len(items) - 1; i > 0; i-- {
		j := s.Below(int64(i + 1))
		items[i], items[j] = items[j], items[i]
	}
}
