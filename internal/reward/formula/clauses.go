package formula

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file rewrites what an answer says about its parameters as conditions that the parser can read.
// For example, "2k for some integer k" becomes "2k, k∈ℤ".

// Parts of the patterns below. The comment on each shows what it matches.
const (
	// k, a_1, \alpha
	letter = `(?:[a-zA-Z](?:_\{?\w\}?)?|\\(?:alpha|beta|lambda|mu|theta|ell)|[αβλμθ])`
	// a, b and c
	letterList = letter + `(?:(?: ?, ?| and |, and )` + letter + `){0,5}`
	// some fixed
	quantifier = `(?:(?:all|any|some|every|each|an?|arbitrary|fixed|given|suitable) )*`
	// positive real numbers
	kindOfNumber = `(?:(?:positive|negative|non-?negative|non-?zero|real|rational|complex|natural|whole|integer) )*` +
		`(?:integers?|(?:real|rational)s?|numbers?|constants?|parameters?|values?)`
	// , where
	clauseStart = `,? *(?:\b(?:for|where|with|and)\b|\\forall|∀|,) *`
	// ≥, \neq, \in
	relationSign = ` *(?:[<>≤≥≠∈]|\\(?:[lgn]eq?|[lg]eqslant|in)(?:\b|\d))`
	// what may follow a clause, as a group
	clauseEnd = `( *$| *[,;)]| and | or | with | such that |` + relationSign + `)`
	// for every, \forall
	forAll = `(?:\bfor (?:all|every|any|each)\b|\\forall|∀) *`
	// what may follow one of several solutions, as a group
	endOfSolution = `( *$| *[,;]| or | and )`
	// \mathbb{Z}, ℝ^+, ℕ_0
	setWithMark = `(?:\\mathbb *\{?[A-Z]\}?|[ℝℤℕℚℂZRN])(?:[\^_](?:\{[^{}]*\}|[+*0]))?`
	// for all k, k ≥ 1, k is an integer
	bracketedClause = `(?:for |where |\\forall|∀)[^()]+|` +
		letterList + relationSign + `[^()]*|` +
		letterList + ` (?:is|are) [^()]+`
)

// clauses are applied in order, to text without text commands.
var clauses = []rewrite{
	// {x | x = 3k, k ∈ ℤ}
	byTemplate(`\in ∈`, `^\\\{ *[a-z]`+suchThat+`([a-z] *=[^<>]+, *[a-z]`+isMember+anySet+`) *\\\}$`, `$1`),
	// {3k | k ∈ ℤ}
	byTemplate(`\in ∈`, `^\\\{([^=<>]+?[^ ])`+suchThat+`([a-z]`+isMember+anySet+`) *\\\}$`, `$1, $2`),
	// \bigcup_{k \in \mathbb{Z}} (2k, 2k+1)
	byTemplate(`\bigcup`,
		`^\\bigcup_\{([a-z]) *(?:= *-\\infty\}\^\{?\+?\\infty\}?|\\in *\\mathbb\{Z\}\})(.+)$`, `$2, $1∈ℤ`),
	// all n ≥ 3
	byTemplate(`all All if`, `^(?:(?:[Ff]or )?[Aa]ll|if and only if|iff) (`+letter+relationSign+`)`, `$1`),
	// 2k (k ∈ ℤ)
	byTemplate(`(`, `([^ ,(]) *,? *\( *(`+bracketedClause+`)\)`+endOfSolution, `$1, $2$3`),
	// k in ℤ
	byTemplate(`in`, `\b([a-z]) in (\\mathbb|[ℝℤℕℚℂ])`, `$1∈$2`),
	// for all x: f(x) = x
	byTemplate(`for ∀`, `^`+forAll+`([a-z](?:`+isMember+setWithMark+`)?) *[,:] *([a-z]\(.+)$`, `$2 for all $1`),
	// k = 0, ±1, ±2, ...
	byTemplate(`dots ... …`, clauseStart+`([a-z]) *= *0, *(?:\\pm|±) *1, *(?:(?:\\pm|±) *\d, *)*`+dots, `, $1∈ℤ`),
	// k = 0, 1, 2, ...
	byTemplate(`dots ... …`, clauseStart+`([a-z]) *= *0, *1, *(?:2, *(?:3, *)?)?`+dots+`$`, `, $1∈ℕ_0`),
	// k = 1, 2, 3, ...
	byTemplate(`dots ... …`, clauseStart+`([a-z]) *= *1, *2, *(?:3, *(?:4, *)?)?`+dots+`$`, `, $1∈ℕ^+`),
	// "For all x > 0", "for all x ≥ 0" and "for all x ≠ 0" state a function's domain, and do not restrict the answer.
	byTemplate(`for ∀`, forAll+`([xy]) *> *0`+endOfSolution, `, $1∈ℝ^+$2`),
	byTemplate(`for ∀`, forAll+`([xy]) *(?:\\geq?|≥|>=) *0`+endOfSolution, `, $1∈ℝ_0$2`),
	byTemplate(`for ∀`, forAll+`([xy]) *(?:\\neq?|≠|!=) *0`+endOfSolution, `, $1∈ℝ^*$2`),
	// for some positive integer k
	byFunc(`integer real rational number constant parameter value`,
		clauseStart+quantifier+`(`+kindOfNumber+`) (?:of )?(`+letterList+`)`+clauseEnd,
		func(m []string) string { return declareMembership(m[2], m[1], m[3]) }),
	// where a and b are real numbers
	byFunc(`integer real rational number constant parameter value arbitrary`,
		clauseStart+`(`+letterList+`) (?:(?:is|are|being|can be) )?`+
			quantifier+`(`+kindOfNumber+`|arbitrary)`+clauseEnd,
		func(m []string) string { return declareMembership(m[1], m[2], m[3]) }),
	// f(x) = x for all x
	byTemplate(`for ∀`, `(=.*|\\equiv.*?|\bn\b.*?),? *`+forAll+`[xyztn](?:, ?[xyz])?`+endOfSolution, `$1$2`),
	// where k > 0
	byTemplate(`for where with such ∀`,
		`,? *(?:\b(?:for|where|with|such that)\b|\\forall|∀) *`+quantifier+`(`+letterList+relationSign+`)`, `, $1`),
	// (a, b) with a + b = 1
	byTemplate(`where with such`, `\),? *\b(?:where|with|such that)\b *([^=,]+=)`, `), $1`),
	// , a, b ∈ ℝ
	byFunc(`\in ∈`, `, *(`+letter+`(?: ?, ?`+letter+`){1,5})`+isMember+`(`+setWithMark+`)`, eachInSet),
	// The rewrites above can leave two commas in a row.
	byTemplate(`,`, `, *,`, `,`),
}

var oneLetter = lazy.Regexp(letter)

// declareMembership writes that each of names is a number of a kind, as in ", a∈ℤ, b∈ℤ".
// The text that follows is kept. It may be a bound on the last name, such as " > 0".
func declareMembership(names, kind, following string) string {
	set := setOfKind(kind) + markOfKind(kind)
	letters := oneLetter().FindAllString(strings.ReplaceAll(names, " and ", ","), -1)
	var text strings.Builder
	for _, name := range letters {
		text.WriteString(", " + name + "∈" + set)
	}
	if startsRelation().MatchString(following) {
		last := len(letters) - 1
		// "a, b > 0" is not supported. The "?" makes parsing fail, which is safer than losing the bound on a.
		for _, name := range letters[:last] {
			text.WriteString(", " + name + "?")
		}
		text.WriteString(", " + letters[last])
	}
	return text.String() + following
}

// setOfKind returns ℤ for "positive integers".
func setOfKind(kind string) string {
	switch {
	case strings.Contains(kind, "complex"):
		return "ℂ"
	case strings.Contains(kind, "rational"):
		return "ℚ"
	case strings.Contains(kind, "natural"):
		return "ℕ"
	case strings.Contains(kind, "integer"), strings.Contains(kind, "whole"):
		return "ℤ"
	case strings.Contains(kind, "real"):
		return "ℝ"
	}
	return `\mathbb{` + unnamedSet + `}`
}

// markOfKind returns ^+ for "positive integers".
func markOfKind(kind string) string {
	kind = strings.ReplaceAll(kind, "non-", "non")
	switch {
	case strings.Contains(kind, "nonnegative"):
		return "_0"
	case strings.Contains(kind, "positive"):
		return "^+"
	case strings.Contains(kind, "negative"):
		return "^-"
	case strings.Contains(kind, "nonzero"):
		return "^*"
	}
	return ""
}

// unnamedSet stands for the set of a constant when the answer does not say what kind of number it is.
const unnamedSet = "X"

var startsRelation = lazy.Regexp(`^` + relationSign)

// eachInSet rewrites ", a, b ∈ ℝ" as ", a∈ℝ, b∈ℝ".
func eachInSet(m []string) string {
	names := oneLetter().FindAllString(m[1], -1)
	set := m[2]
	distinct := slices.Compact(slices.Sorted(slices.Values(names)))
	if len(distinct) < len(names) { // In "0, k, k ∈ ℤ", the first k is a solution.
		return m[0]
	}
	return ", " + strings.Join(names, "∈"+set+", ") + "∈" + set
}
