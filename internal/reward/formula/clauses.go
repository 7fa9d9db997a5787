package formula

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file turns what an answer says of its parameters into conditions: "for some integer k" into ", k∈ℤ".

const (
	letter       = `(?:[a-zA-Z](?:_\{?\w\}?)?|\\(?:alpha|beta|lambda|mu|theta|ell)|[αβλμθ])`
	letterList   = letter + `(?:(?: ?, ?| and |, and )` + letter + `){0,5}`
	quantifier   = `(?:(?:all|any|some|every|each|an?|arbitrary|fixed|given|suitable) )*`
	kindOfNumber = `(?:(?:positive|negative|non-?negative|non-?zero|real|rational|complex|natural|whole|integer) )*` +
		`(?:integers?|(?:real|rational)s?|numbers?|constants?|parameters?|values?)`
	opening       = `,? *(?:\b(?:for|where|with|and)\b|\\forall|∀|,) *`
	relates       = ` *(?:[<>≤≥≠∈]|\\(?:[lgn]eq?|[lg]eqslant|in)(?:\b|\d))`
	boundary      = `( *$| *[,;)]| and | or | with | such that |` + relates + `)`
	forAll        = `(?:\bfor (?:all|every|any|each)\b|\\forall|∀) *`
	endOfSolution = `( *$| *[,;]| or | and )`
	// A set with what marks its positive part and the like.
	markedSet = `(?:\\mathbb *\{?[A-Z]\}?|[ℝℤℕℚℂZRN])(?:[\^_](?:\{[^{}]*\}|[+*0]))?`
)

var clauses = []rewrite{
	// {x | x = 3k, k ∈ ℤ}, {3k | k ∈ ℤ}, and a union over all k
	into(`\in ∈`, `^\\\{ *[a-z]`+such+`([a-z] *=[^<>]+, *[a-z]`+isMember+anySet+`) *\\\}$`, `$1`),
	into(`\in ∈`, `^\\\{([^=<>]+?[^ ])`+such+`([a-z]`+isMember+anySet+`) *\\\}$`, `$1, $2`),
	into(`\bigcup`, `^\\bigcup_\{([a-z]) *(?:= *-\\infty\}\^\{?\+?\\infty\}?|\\in *\\mathbb\{Z\}\})(.+)$`, `$2, $1∈ℤ`),
	into(`all All if`, `^(?:(?:[Ff]or )?[Aa]ll|if and only if|iff) (`+letter+relates+`)`, `$1`),
	// (k ∈ ℤ) and (n ≥ 1), at the end of a solution
	into(`(`, `([^ ,(]) *,? *\( *((?:for |where |\\forall|∀)[^()]+|`+letterList+relates+`[^()]*|`+
		letterList+` (?:is|are) [^()]+)\)`+endOfSolution,
		`$1, $2$3`),
	into(`in`, `\b([a-z]) in (\\mathbb|[ℝℤℕℚℂ])`, `$1∈$2`),
	into(`for ∀`, `^`+forAll+`([a-z](?:`+isMember+markedSet+`)?) *[,:] *([a-z]\(.+)$`, `$2 for all $1`),
	// k = 0, 1, 2, ...
	into(`dots ... …`, opening+`([a-z]) *= *0, *(?:\\pm|±) *1, *(?:(?:\\pm|±) *\d, *)*`+dots, `, $1∈ℤ`),
	into(`dots ... …`, opening+`([a-z]) *= *0, *1, *(?:2, *(?:3, *)?)?`+dots+`$`, `, $1∈ℕ_0`),
	into(`dots ... …`, opening+`([a-z]) *= *1, *2, *(?:3, *(?:4, *)?)?`+dots+`$`, `, $1∈ℕ^+`),
	// These three name a function's domain, and narrow nothing.
	into(`for ∀`, forAll+`([xy]) *> *0`+endOfSolution, `, $1∈ℝ^+$2`),
	into(`for ∀`, forAll+`([xy]) *(?:\\geq?|≥|>=) *0`+endOfSolution, `, $1∈ℝ_0$2`),
	into(`for ∀`, forAll+`([xy]) *(?:\\neq?|≠|!=) *0`+endOfSolution, `, $1∈ℝ^*$2`),
	by(`integer real rational number constant parameter value`,
		opening+quantifier+`(`+kindOfNumber+`) (?:of )?(`+letterList+`)`+boundary,
		func(m []string) string { return declared(m[2], m[1], m[3]) }),
	by(`integer real rational number constant parameter value arbitrary`,
		opening+`(`+letterList+`) (?:(?:is|are|being|can be) )?`+quantifier+`(`+kindOfNumber+`|arbitrary)`+boundary,
		func(m []string) string { return declared(m[1], m[2], m[3]) }),
	into(`for ∀`, `(=.*|\\equiv.*?|\bn\b.*?),? *`+forAll+`[xyztn](?:, ?[xyz])?`+endOfSolution, `$1$2`),
	into(`for where with such ∀`,
		`,? *(?:\b(?:for|where|with|such that)\b|\\forall|∀) *`+quantifier+`(`+letterList+relates+`)`, `, $1`),
	into(`where with such`, `\),? *\b(?:where|with|such that)\b *([^=,]+=)`, `), $1`),
	by(`\in ∈`, `, *(`+letter+`(?: ?, ?`+letter+`){1,5})`+isMember+`(`+markedSet+`)`, eachInSet),
	into(`,`, `, *,`, `,`),
}

var oneLetter = lazy.Regexp(letter)

// declared writes that each of names is a number of some kind. What follows may be a bound on the last.
func declared(names, kind, following string) string {
	set := "ℝ"
	for _, known := range [][2]string{{"integer", "ℤ"}, {"whole", "ℤ"}, {"natural", "ℕ"}, {"rational", "ℚ"}, {"complex", "ℂ"}} {
		if strings.Contains(kind, known[0]) {
			set = known[1]
		}
	}
	if set == "ℝ" && !strings.Contains(kind, "real") {
		set = `\mathbb{` + unnamedSet + `}`
	}
	kind = strings.ReplaceAll(kind, "non-", "non")
	switch {
	case strings.Contains(kind, "nonnegative"):
		set += "_0"
	case strings.Contains(kind, "positive"):
		set += "^+"
	case strings.Contains(kind, "negative"):
		set += "^-"
	case strings.Contains(kind, "nonzero"):
		set += "^*"
	}
	var text strings.Builder
	all := oneLetter().FindAllString(strings.ReplaceAll(names, " and ", ","), -1)
	for _, name := range all {
		text.WriteString(", " + name + "∈" + set)
	}
	if startsRelation().MatchString(following) {
		for _, name := range all[:len(all)-1] { // "a, b > 0" is not read, and must not lose its bound on a
			text.WriteString(", " + name + "?")
		}
		return text.String() + ", " + all[len(all)-1] + following
	}
	return text.String() + following
}

// unnamedSet is where a constant lies of which nothing more is said.
const unnamedSet = "X"

var startsRelation = lazy.Regexp(`^` + relates)

// eachInSet writes "a, b ∈ ℝ" as a condition on each.
func eachInSet(m []string) string {
	names := oneLetter().FindAllString(m[1], -1)
	if len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) { // the first is a solution
		return m[0]
	}
	return ", " + strings.Join(names, "∈"+m[2]+", ") + "∈" + m[2]
}
