package formula

import (
	"slices"
	"strings"
)

// An integerSet is a description of whole numbers, such as "all odd n ≥ 5" or "n = 2^k".
type integerSet struct {
	cases [][]property // a member has all the properties of one case
	// landmarks are the numbers that it mentions. Near them, two sets that agree on small numbers may part.
	landmarks []int64
	isWorded  bool // so the parser of formulas may not read it
	hasDomain bool // it says whether it has negative numbers
	letters   []string
}

type property func(n int64) bool

func hasAll(all []property, n int64) bool {
	return every(all, func(holds property) bool { return holds(n) })
}

func (s *integerSet) has(n int64) bool {
	return slices.ContainsFunc(s.cases, func(all []property) bool { return hasAll(all, n) })
}

// DescribesIntegers reports whether text is such a description in words.
func DescribesIntegers(text string) bool {
	if !mayDescribeIntegers(text) {
		return false
	}
	s := readIntegers(text)
	return s != nil && s.isWorded
}

// window is how far from zero, and from the first multiples of each landmark, two sets are compared.
const window = 1100

// SameIntegers reports whether two texts, of which at least one is in words, describe the same whole numbers.
func SameIntegers(got, gold string, question Question) bool {
	if !mayDescribeIntegers(got) && !mayDescribeIntegers(gold) {
		return false
	}
	a, b := readIntegers(got), readIntegers(gold)
	if a == nil || b == nil || !a.isWorded && !b.isWorded {
		return false
	}
	if slices.ContainsFunc(slices.Concat(a.letters, b.letters), question.Gives) {
		return false
	}
	// "All even n" leaves it to the question whether n is positive.
	onlyPositive := !a.hasDomain || !b.hasDomain || question.isAboutPositiveIntegers()
	var tried []int64
	for _, centre := range centresOf(slices.Concat(a.landmarks, b.landmarks)) {
		for n := centre - window; n <= centre+window; n++ {
			if n > 0 || !onlyPositive {
				tried = append(tried, n)
			}
		}
	}
	// A case without members was misread, as "1 and primes" is.
	isEmpty := func(all []property) bool {
		return !slices.ContainsFunc(tried, func(n int64) bool { return hasAll(all, n) })
	}
	differs := func(n int64) bool { return a.has(n) != b.has(n) }
	return !slices.ContainsFunc(tried, differs) && !slices.ContainsFunc(slices.Concat(a.cases, b.cases), isEmpty)
}

func centresOf(landmarks []int64) []int64 {
	centres := []int64{0}
	for _, landmark := range landmarks {
		if landmark > window/4 {
			centres = append(centres, landmark, 2*landmark, 3*landmark, -landmark)
		}
	}
	slices.Sort(centres)
	return slices.Compact(centres)
}

var integerClues = strings.Fields(`odd Odd even Even rime omposite ultiple ivisible ower quare ube nteger atural
	\mid \nmid | ∣ ∤ {N} {Z} dots ... …`)

func mayDescribeIntegers(text string) bool {
	const maxBytes = 256
	if len(text) > maxBytes {
		return false
	}
	return slices.ContainsFunc(integerClues, func(clue string) bool { return strings.Contains(text, clue) })
}
