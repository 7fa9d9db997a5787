package formula

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file parses a description of integers, such as "all odd n ≥ 5 except 9", one phrase at a time.
// Each phrase adds a property to the current case, and "or" starts a new case.

// integerSpellings leaves one spelling of each sign, so that the patterns stay short.
var integerSpellings = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(
		`\geqslant`, "≥", `\geq`, "≥", `\ge`, "≥", ">=", "≥",
		`\leqslant`, "≤", `\leq`, "≤", `\le`, "≤", "<=", "≤",
		`\neq`, "≠", `\ne`, "≠", "!=", "≠",
		`\nmid`, "∤", `\mid`, "|", "∣", "|", `\equiv`, "≡", `\in`, "∈", `\,`, " ",
		`\mathbb{z}`, "ℤ", `\mathbb{n}`, "ℕ", `\pmod`, " mod ", `\bmod`, " mod ", `\mod`, " mod ",
		"{", "", "}", "", "(", " ", ")", " ", "non-", "non", "square-free", "squarefree",
		" two", " 2", " three", " 3", " four", " 4", " five", " 5", " six", " 6", " seven", " 7", " ten", " 10")
})

// readIntegers parses a description. It returns nil unless it knows every word.
func readIntegers(text string) *integerSet {
	text = applyRewrites(clauses, plainText(text))
	if strings.Count(text, "(") > len(bracketedModulus().FindAllString(text, -1)) { // It has a tuple or a product.
		return nil
	}
	text = integerSpellings().Replace(strings.ToLower(text))
	r := integerReader{set: &integerSet{cases: make([][]property, 1)}}
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		length := r.readPhrase(text)
		if length == 0 {
			return nil
		}
		text = text[length:]
	}
	isEmpty := func(all []property) bool { return len(all) == 0 }
	// "x > 3" is an interval, and only "n > 3" may be whole numbers.
	mayBeReal := !r.set.usesWords && !r.isDiscrete && r.subject != "" && !isLetterIn(r.subject, "kmnp")
	if mayBeReal || r.negates || slices.ContainsFunc(r.set.cases, isEmpty) {
		return nil
	}
	return r.set
}

// An integerReader builds an integerSet from a description, one phrase at a time.
type integerReader struct {
	set        *integerSet
	subject    string // the letter that is described: the n of "all odd n"
	negates    bool   // "not" applies to the next property
	excepts    bool   // "except" applies to all further properties
	isDiscrete bool   // a congruence or a formula with a counter shows that the subject is an integer
}

// readPhrase reads the phrase that text starts with, and returns its length, or 0 if no phrase matches.
func (r *integerReader) readPhrase(text string) (length int) {
	for _, phrase := range integerPhrases() {
		m := phrase.pattern.FindStringSubmatch(text)
		if m != nil && phrase.read(r, m) {
			return len(m[0])
		}
	}
	return 0
}

// add adds a property to the current case. It returns true, so that it can end a chain of conditions.
func (r *integerReader) add(holds property) bool {
	negates := r.negates != r.excepts
	r.negates = false
	last := &r.set.cases[len(r.set.cases)-1]
	*last = append(*last, func(n int64) bool { return holds(n) != negates })
	return true
}

// addInWords is add for a property that was given in words.
func (r *integerReader) addInWords(holds property) bool {
	r.set.usesWords = true
	return r.add(holds)
}

// number parses digits, which the patterns keep short enough for an int64. It returns defaultValue if digits is empty.
func (r *integerReader) number(digits string, defaultValue int64) int64 {
	n, err := strconv.ParseInt(strings.ReplaceAll(digits, " ", ""), 10, 64)
	if err != nil {
		return defaultValue
	}
	r.set.mentioned = append(r.set.mentioned, max(n, -n))
	return n
}

// isSubject reports whether letter is empty or is the subject. The first letter that it sees becomes the subject.
func (r *integerReader) isSubject(letter string) bool {
	if r.subject == "" {
		r.subject = letter
	}
	return letter == "" || letter == r.subject
}

func (r *integerReader) numbers(text string) (all []int64) {
	for _, digits := range signedDigits().FindAllString(text, -1) {
		all = append(all, r.number(digits, 0))
	}
	return all
}

var (
	signedDigits     = lazy.Regexp(`-?\d+`)
	bracketedModulus = lazy.Regexp(`\( *\\?b?mod`)
)

// An integerPhrase is a pattern and its meaning. Read gets the pattern's groups, and may still refuse the match.
type integerPhrase struct {
	pattern *regexp.Regexp
	read    func(r *integerReader, m []string) bool
}

// Parts of the patterns below. The comment on each shows what it matches.
const (
	// 12, as a group
	digits = `(\d{1,7})\b`
	// , 12
	nextTerm = ` *, *` + digits
	// 1, 2 or 3, as a group
	numberList = `(-?\d{1,7}\b(?: *(?:,|and|or|, and|, or) *-?\d{1,7}\b)*)`
	// n, as an optional group
	subject = `(?:\b([a-z]) *)?`
	// "n =" or "of the form", with the n as a group
	formStart = `(?:([a-z]) *= *|of the form )?`
	// ≥, at least, as a group
	comparison = `(≥|≤|>|<|(?:greater|less) than(?: or equal to)?|larger than|at least|at most)`
	// , k∈ℤ, k≥1, as a group: what clauses.go makes of a remark about the k of 2^k
	counterRange = `((?: *, *[a-z] *(?:∈ *[ℤℕ](?:\^[+*]|_0|_>0|_≥ ?0)?|[≥>] *\d\b))*)`
)

// integerPhrases are tried in order.
var integerPhrases = sync.OnceValue(func() []integerPhrase {
	phrase := func(pattern string, read func(r *integerReader, m []string) bool) integerPhrase {
		return integerPhrase{regexp.MustCompile(`^(?:` + pattern + `)`), read}
	}
	adjective := func(pattern string, holds property) integerPhrase {
		return phrase(`(?:`+pattern+`)\b`, func(r *integerReader, _ []string) bool { return r.addInWords(holds) })
	}
	domain := func(pattern string, holds property) integerPhrase {
		return phrase(pattern, func(r *integerReader, _ []string) bool {
			r.set.hasDomain = true
			return r.addInWords(holds)
		})
	}
	return []integerPhrase{
		phrase(`or\b|and all\b`, func(r *integerReader, m []string) bool {
			if !r.excepts {
				r.set.cases = append(r.set.cases, nil)
			}
			return true
		}),
		domain(`(?:positive|natural)\b|∈ *(?:ℤ(?:\^\+|_\+|_>0)|ℕ(?:[\^_][+*])?)`, func(n int64) bool { return n > 0 }),
		domain(`nonnegative\b`, func(n int64) bool { return n >= 0 }),
		domain(`negative\b`, func(n int64) bool { return n < 0 }),
		phrase(`integers?\b|∈ *ℤ`, func(r *integerReader, _ []string) bool {
			r.set.hasDomain = true
			r.set.usesWords = true
			return r.excepts || !r.negates && r.add(func(int64) bool { return true })
		}),
		adjective(`nonzero`, func(n int64) bool { return n != 0 }),
		adjective(`odd`, func(n int64) bool { return n%2 != 0 }),
		adjective(`even`, func(n int64) bool { return n%2 == 0 }),
		adjective(`prime powers?|powers? of (?:a )?primes?`, isPrimePower),
		adjective(`primes?`, func(n int64) bool { return n > 1 && leastFactor(n) == n }),
		adjective(`composites?`, func(n int64) bool { return n > 1 && leastFactor(n) < n }),
		adjective(`squarefree`, isSquareFree),
		adjective(`(?:perfect )?squares?`, isPower(2, 0)),
		adjective(`(?:perfect )?cubes?`, isPower(3, 0)),
		phrase(`powers? of `+digits, func(r *integerReader, m []string) bool {
			base := r.number(m[1], 0)
			return base > 1 && r.addInWords(isPowerOf(base, 0))
		}),
		phrase(`(?:multiples? of|divisible by) `+digits, func(r *integerReader, m []string) bool {
			return r.addMultiples(r.number(m[1], 0))
		}),
		// 3 | n
		phrase(digits+` *(\||∤|divides) *([a-z])\b`, func(r *integerReader, m []string) bool {
			r.negates = r.negates != (m[2] == "∤")
			return r.isSubject(m[3]) && r.addMultiples(r.number(m[1], 0))
		}),
		phrase(subject+`(?:≡|congruent to) *`+numberList+` *mod(?:ulo)? *`+digits, readResidues),
		phrase(formStart+`(\d{0,7}) ?([a-z])\b *(?:([-+] *\d{1,7})\b)?`+counterRange, readProgression),
		phrase(formStart+`(?:`+digits+`\^([a-z])\b|([a-z])\^([23])\b)`+counterRange, readPowers),
		phrase(subject+comparison+` *(-?\d{1,7})\b`, readBound),
		phrase(subject+`=? *`+digits+nextTerm+nextTerm+`(?:`+nextTerm+`)? *,? *`+dots+`$`, readSequence),
		// n = 2, 3 or 5
		phrase(subject+`(=|≠)? *`+numberList, func(r *integerReader, m []string) bool {
			members := r.numbers(m[3])
			r.negates = r.negates != (m[2] == "≠")
			return r.isSubject(m[1]) && r.add(func(n int64) bool { return slices.Contains(members, n) })
		}),
		phrase(`not\b`, func(r *integerReader, _ []string) bool {
			r.negates = !r.negates
			return true
		}),
		phrase(`(?:except(?: for)?|other than|excluding)\b`, func(r *integerReader, _ []string) bool {
			wasExcepting := r.excepts
			r.excepts = true
			return !wasExcepting
		}),
		// These words add nothing.
		phrase(`,|(?:all|every|any|the|an?|numbers?|values? of|is|are|must be|`+
			`such that|that|which|with|where|for|and|exactly|only)\b`,
			func(*integerReader, []string) bool { return true }),
		phrase(`([a-z])\b`, func(r *integerReader, m []string) bool { return r.isSubject(m[1]) }),
	}
})

func (r *integerReader) addMultiples(of int64) bool {
	return of > 0 && r.addInWords(func(n int64) bool { return n%of == 0 })
}

// readResidues reads "n ≡ 1, 3 mod 4".
func readResidues(r *integerReader, m []string) bool {
	r.isDiscrete = true
	residues := r.numbers(m[2])
	modulus := r.number(m[3], 0)
	return modulus > 0 && r.isSubject(m[1]) && r.add(func(n int64) bool {
		return slices.ContainsFunc(residues, func(residue int64) bool { return (n-residue)%modulus == 0 })
	})
}

// readSequence reads "1, 3, 5, ...".
func readSequence(r *integerReader, m []string) bool {
	first := r.number(m[2], 0)
	step := r.number(m[3], 0) - first
	isRegular := step > 0 && r.number(m[4], 0) == first+2*step && r.number(m[5], first+3*step) == first+3*step
	isTerm := func(n int64) bool { return n >= first && (n-first)%step == 0 }
	return isRegular && r.isSubject(m[1]) && r.addInWords(isTerm)
}

// readBound reads "n ≥ 5" and "greater than 5".
func readBound(r *integerReader, m []string) bool {
	end := r.number(m[3], 0)
	holds := func(n int64) bool { return n <= end }
	switch m[2] {
	case "≥", "greater than or equal to", "at least":
		holds = func(n int64) bool { return n >= end }
	case ">", "greater than", "larger than":
		holds = func(n int64) bool { return n > end }
	case "<", "less than":
		holds = func(n int64) bool { return n < end }
	}
	r.set.hasDomain = r.set.hasDomain || end <= 0
	return r.isSubject(m[1]) && r.add(holds)
}

// counterStart returns the least value of the counter in a formula such as "n = 2^k, k ≥ 1". There, whole is
// all of that text, name is n, counter is k, and conditions is ", k ≥ 1". It fails if k may be a constant.
func (r *integerReader) counterStart(whole, name, counter, conditions string) (start int64, isBounded, ok bool) {
	isFormula := name != "" || conditions != "" || counter == "k" || strings.HasPrefix(whole, "of the form")
	if !isFormula || counter == name || counter == r.subject || !r.isSubject(name) {
		return 0, false, false
	}
	r.isDiscrete = true
	if conditions == "" {
		r.set.letters = append(r.set.letters, counter)
	}
	for clause := range strings.SplitSeq(strings.ReplaceAll(conditions, " ", ""), ",") {
		rest, isAboutCounter := strings.CutPrefix(clause, counter)
		switch {
		case clause == "" || rest == "∈ℤ":
			continue
		case !isAboutCounter:
			return 0, false, false
		case strings.HasSuffix(rest, "+") || strings.HasSuffix(rest, "*") || strings.HasSuffix(rest, "_>0"):
			start = 1
		case rest[0] == '>':
			start = r.number(rest[1:], 0) + 1
		case strings.HasPrefix(rest, "≥"):
			start = r.number(rest[len("≥"):], 0)
		}
		isBounded = true
	}
	return start, isBounded, true
}

// readProgression reads "n = 4k + 1".
func readProgression(r *integerReader, m []string) bool {
	if m[2] == "" {
		return false
	}
	step := r.number(m[2], 1)
	offset := r.number(m[4], 0)
	start, isBounded, ok := r.counterStart(m[0], m[1], m[3], m[5])
	isTerm := func(n int64) bool { return (n-offset)%step == 0 && (!isBounded || n >= offset+start*step) }
	return ok && step > 0 && r.add(isTerm)
}

// readPowers reads "n = 2^k" and "n = k^2".
func readPowers(r *integerReader, m []string) bool {
	start, _, ok := r.counterStart(m[0], m[1], m[3]+m[4], m[6])
	if m[2] == "" {
		return ok && r.add(isPower(r.number(m[5], 2), start))
	}
	base := r.number(m[2], 0)
	return ok && base > 1 && r.add(isPowerOf(base, start))
}

// isPowerOf returns the property of being base^k for some k ≥ start.
func isPowerOf(base, start int64) property {
	return func(n int64) bool {
		exponent := int64(0)
		for ; n > 1 && n%base == 0; n /= base {
			exponent++
		}
		return n == 1 && exponent >= start
	}
}

// isPower returns the property of being k^exponent for some k ≥ start.
func isPower(exponent, start int64) property {
	return func(n int64) bool {
		root := int64(math.Round(math.Pow(float64(n), 1/float64(exponent))))
		return n >= 0 && root >= start && math.Pow(float64(root), float64(exponent)) == float64(n)
	}
}

func isPrimePower(n int64) bool { return n > 1 && isPowerOf(leastFactor(n), 0)(n) }

func leastFactor(n int64) int64 {
	for factor := int64(2); factor*factor <= n; factor++ {
		if n%factor == 0 {
			return factor
		}
	}
	return n
}

func isSquareFree(n int64) bool {
	for n = max(n, -n); n > 1; {
		factor := leastFactor(n)
		n /= factor
		if n%factor == 0 {
			return false
		}
	}
	return n == 1
}
