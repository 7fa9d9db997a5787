package formula

import (
	"slices"
	"strings"
)

// This file compares two descriptions of a set of integers, by testing many integers against both.

// An integerSet is a parsed description of integers, such as "all odd n ≥ 5" or "n = 2^k".
type integerSet struct {
	cases [][]property // A member has all the properties of at least one case.
	// mentioned holds the absolute values of the numbers in the text. Two sets that agree near zero may differ near
	// these numbers.
	mentioned []int64
	usesWords bool     // the text has words such as "odd", which the formula parser cannot read
	hasDomain bool     // the text says whether negative numbers count
	letters   []string // undeclared counters, such as the k of 2^k, which the question may give as constants
}

// A property is a test that an integer passes or fails, such as being odd.
type property func(n int64) bool

func hasAll(all []property, n int64) bool {
	return every(all, func(holds property) bool { return holds(n) })
}

func (s *integerSet) has(n int64) bool {
	return slices.ContainsFunc(s.cases, func(all []property) bool { return hasAll(all, n) })
}

// DescribesIntegers reports whether text describes a set of integers in words that this package knows.
func DescribesIntegers(text string) bool {
	if !mayDescribeIntegers(text) {
		return false
	}
	s := readIntegers(text)
	return s != nil && s.usesWords
}

// window is the radius, around each of the [windowCentres], within which two sets are compared.
const window = 1100

// SameIntegers reports whether two texts, of which at least one is in words, describe the same whole numbers.
func SameIntegers(got, gold string, question Question) bool {
	if !mayDescribeIntegers(got) && !mayDescribeIntegers(gold) {
		return false
	}
	a := readIntegers(got)
	b := readIntegers(gold)
	if a == nil || b == nil || !a.usesWords && !b.usesWords {
		return false
	}
	if slices.ContainsFunc(slices.Concat(a.letters, b.letters), question.Gives) {
		return false
	}
	// "All even n" leaves it to the question whether n is positive.
	onlyPositive := !a.hasDomain || !b.hasDomain || question.isAboutPositiveIntegers()
	var tried []int64
	for _, centre := range windowCentres(slices.Concat(a.mentioned, b.mentioned)) {
		for n := centre - window; n <= centre+window; n++ {
			if n > 0 || !onlyPositive {
				tried = append(tried, n)
			}
		}
	}
	// A case without members was probably misread: "1 and primes" means a union, not an intersection.
	isEmpty := func(all []property) bool {
		return !slices.ContainsFunc(tried, func(n int64) bool { return hasAll(all, n) })
	}
	differs := func(n int64) bool { return a.has(n) != b.has(n) }
	return !slices.ContainsFunc(tried, differs) && !slices.ContainsFunc(slices.Concat(a.cases, b.cases), isEmpty)
}

// windowCentres returns the integers around which two sets are compared.
func windowCentres(mentioned []int64) []int64 {
	centres := []int64{0}
	for _, mention := range mentioned {
		if mention > window/4 {
			centres = append(centres, mention, 2*mention, 3*mention, -mention)
		}
	}
	slices.Sort(centres)
	return slices.Compact(centres)
}

// Every description of integers contains one of the integerKeywords. Most lack their first letter, so that "rime"
// matches both "Prime" and "prime".
var integerKeywords = strings.Fields(`odd Odd even Even rime omposite ultiple ivisible ower quare ube nteger atural
	\mid \nmid | ∣ ∤ {N} {Z} dots ... …`)

// mayDescribeIntegers is a quick test that lets most answers skip the regexps.
func mayDescribeIntegers(text string) bool {
	const maxBytes = 256
	if len(text) > maxBytes {
		return false
	}
	return slices.ContainsFunc(integerKeywords, func(keyword string) bool { return strings.Contains(text, keyword) })
}
