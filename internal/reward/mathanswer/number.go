package mathanswer

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// This file is the fast path for an answer that is one exact number, with a scale and a unit.
// Package formula reads anything more.

// A quantity is an exact number with its unit.
type quantity struct {
	value      *big.Rat
	unit       unit
	places     int  // how many decimals were written; 0 for a fraction, or after a scale
	isFraction bool // an exact fraction of integers; false for 7141/1000, which only spells 7.141
	isScaled   bool // a word such as "million" has been multiplied in
}

// parseQuantity reads normalised text that is one number and nothing else but a scale and a unit.
// It returns nil for anything more.
func parseQuantity(text string) *quantity {
	q := parseAmbiguous(text)
	if q == nil || q.unit.isAmbiguous {
		return nil
	}
	return q
}

// parseAmbiguous is like parseQuantity, but also reads a number before letters that may not be a unit, as in "5m".
func parseAmbiguous(text string) *quantity {
	p := numberParser{rest: text}
	value := p.signed()
	if value == nil {
		return nil
	}
	q := &quantity{value: value, places: p.places, isFraction: p.divides && !p.isDecimal}
	if p.rest != "" {
		var rest string
		var ok bool
		q.value, rest = applySuffixes(value, p.rest)
		q.isScaled = rest != p.rest && !strings.HasPrefix(rest, "%")
		q.unit, ok = parseUnit(rest)
		if q.value == nil || !ok {
			return nil
		}
	}
	if q.isScaled || p.divides {
		q.places = 0
	}
	// "$5 K" and "$5 m" are scaled amounts of money, and not kelvins or metres.
	if strings.Count(text, "$") == 1 && text[0] == '$' && (q.unit.name == "K" || q.unit.name == "m") {
		return nil
	}
	if p.currency != "" && !q.unit.addCurrency(p.currency) {
		return nil
	}
	return q
}

// addCurrency adds a currency to the unit. It reports false if the words after the number name another unit.
func (u *unit) addCurrency(currency string) bool {
	bases := strings.Fields(u.name)
	switch {
	case u.name == "" || u.name == anyNoun:
		u.name = currency
	case slices.Contains(bases, currency):
	case len(bases) == 1 && strings.Contains(u.name, "^-"): // per hour
		u.name = strings.Join(slices.Sorted(slices.Values([]string{u.name, currency})), " ")
	default:
		return false
	}
	return true
}

// A numberParser consumes a number from the front of rest. Its methods return nil if the text is not a number.
type numberParser struct {
	rest     string
	depth    int    // how many brackets are open
	currency string // the currency that a sign such as € named

	places    int  // the decimals of the last number
	divides   bool // there was a fraction
	isDecimal bool // there was a point or a power of ten
}

const (
	signedInteger = `([-+]?\d+)`
	// {12} or 1, as \frac takes them, in two groups
	fracArgument = `(?:\{ *(\d+) *\}|(\d))`
)

var (
	// 1,234,567, the Indian 12,34,567, and 1 234 with a thin space
	grouped = regexp.MustCompile(`^[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3}|(?:` + thinSpace + `\d{3})+)(?:\.\d+)?`)
	// 12, 1.5 and .5
	plain = regexp.MustCompile(`^(?:\d+(?:\.\d+)?|\.\d+)`)
	// e-3 and \times 10^{-3}
	exponent = regexp.MustCompile(`^(?:[eE]` + signedInteger + `| *(?:\\times|\\cdot|[x*]) *10 ?\^ ?` +
		`(?:\{ *` + signedInteger + ` *\}|\(` + signedInteger + `\)|` + signedInteger + `))`)
	// the " 3/4" or "\frac34" of a mixed number
	mixedTail = regexp.MustCompile(`^(?: +(\d+) ?/ ?(\d+)|` +
		`[ ` + thinSpace + `]*\\frac ?` + fracArgument + ` ?` + fracArgument + `)`)

	separators     = strings.NewReplacer(",", "", thinSpace, "")
	currencyOf     = map[rune]string{'$': "", '€': "euro", '£': "pound", '¥': "yen", '₹': "rupee", '₩': "won"}
	closingOf      = map[string]string{"(": ")", "{": "}"}
	minusSpellings = []string{"-", "negative ", "minus "}
)

// accept consumes token and the spaces before it, and reports whether it was there.
func (p *numberParser) accept(token string) bool {
	rest, ok := strings.CutPrefix(strings.TrimLeft(p.rest, " "+thinSpace), token)
	if ok {
		p.rest = rest
	}
	return ok
}

// skipCurrency consumes currency signs and records the currency. A dollar sign records nothing, since it may open a
// formula.
func (p *numberParser) skipCurrency() {
	for {
		p.rest = strings.TrimLeft(p.rest, " "+thinSpace)
		sign, size := utf8.DecodeRuneInString(p.rest)
		currency, ok := currencyOf[sign]
		if !ok {
			return
		}
		p.currency = cmp.Or(currency, p.currency)
		p.rest = p.rest[size:]
	}
}

// signed reads a sign and then a number or a quotient of two.
func (p *numberParser) signed() *big.Rat {
	negative := p.sign()
	value := p.term(true)
	if value != nil && (p.accept(`\over`) || p.acceptSlash()) {
		negative = negative != p.sign()
		value = p.divide(value, p.term(false))
	}
	if value != nil && negative {
		value.Neg(value)
	}
	return value
}

func (p *numberParser) sign() (negative bool) {
	p.skipCurrency()
	for _, minus := range minusSpellings {
		negative = negative || p.accept(minus)
	}
	if !negative {
		p.accept("+")
	}
	p.skipCurrency()
	return negative
}

// acceptSlash consumes the slash of "3/4", but not that of "$3/hour".
func (p *numberParser) acceptSlash() bool {
	ahead := *p
	if !ahead.accept("/") || strings.IndexFunc(strings.TrimLeft(ahead.rest, " "+upright), isWordRune) == 0 {
		return false
	}
	*p = ahead
	return true
}

// term reads a number without a sign: a \frac, a group in brackets, or digits.
func (p *numberParser) term(mayBeMixed bool) *big.Rat {
	if p.accept(`\frac`) {
		numerator := p.argument()
		return p.divide(numerator, p.argument())
	}
	if value, ok := p.group(); ok {
		return value
	}
	if value := p.vulgarFraction(); value != nil {
		return value
	}
	digits := grouped.FindString(p.rest)
	if digits == "" {
		digits = plain.FindString(p.rest)
	}
	value := decimal(separators.Replace(digits))
	if value == nil {
		return nil
	}
	p.rest = p.rest[len(digits):]
	_, fraction, hasPoint := strings.Cut(digits, ".")
	p.places = len(fraction)
	p.isDecimal = p.isDecimal || hasPoint
	if p.rest == "" {
		return value
	}
	if m := exponent.FindStringSubmatch(p.rest); m != nil {
		p.rest = p.rest[len(m[0]):]
		p.places = 0
		p.isDecimal = true
		return timesPowerOfTen(value, strings.Join(m[1:], ""))
	}
	if mayBeMixed && !strings.Contains(digits, ".") {
		return p.mixed(value)
	}
	return value
}

// mixed adds the proper fraction that follows an integer, as in 2¾. It returns nil for an improper fraction, which may
// be a factor.
func (p *numberParser) mixed(whole *big.Rat) *big.Rat {
	part := p.vulgarFraction()
	if part == nil {
		m := mixedTail.FindStringSubmatch(p.rest)
		if m == nil {
			return whole
		}
		p.rest = p.rest[len(m[0]):]
		part = p.divide(decimal(m[1]+m[3]+m[4]), decimal(m[2]+m[5]+m[6]))
	}
	if part == nil || part.Cmp(big.NewRat(1, 1)) >= 0 {
		return nil
	}
	return whole.Add(whole, part)
}

// vulgarFraction reads a character such as ¾.
func (p *numberParser) vulgarFraction() *big.Rat {
	rest := strings.TrimLeft(p.rest, " ")
	r, size := utf8.DecodeRuneInString(rest)
	if !isVulgarFraction(r) {
		return nil
	}
	p.rest = rest[size:]
	numerator, denominator, _ := strings.Cut(norm.NFKD.String(string(r)), "⁄")
	return p.divide(decimal(numerator), decimal(denominator))
}

// group reads a number in round or curly brackets; ok says whether a bracket opened.
func (p *numberParser) group() (value *big.Rat, ok bool) {
	for open, closing := range closingOf {
		if !p.accept(open) {
			continue
		}
		p.depth++
		if p.depth > maxDepth {
			return nil, true
		}
		value = p.signed()
		if value == nil || !p.accept(closing) {
			return nil, true
		}
		p.depth--
		return value, true
	}
	return nil, false
}

// argument reads one side of a \frac: a group, or a single digit as in \frac12.
func (p *numberParser) argument() *big.Rat {
	if value, ok := p.group(); ok {
		return value
	}
	rest := strings.TrimLeft(p.rest, " ")
	if rest == "" || !isDigit(rune(rest[0])) {
		return nil
	}
	p.rest = rest[1:]
	return decimal(rest[:1])
}

// decimal reads digits with an optional point. big.Rat's own parser would take "025/1" as octal.
func decimal(digits string) *big.Rat {
	whole, fraction, _ := strings.Cut(digits, ".")
	numerator, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok {
		return nil
	}
	return new(big.Rat).SetFrac(numerator, powerOfTen(len(fraction)))
}

// divide returns a/b, and notes that the number is a fraction.
func (p *numberParser) divide(a, b *big.Rat) *big.Rat {
	p.divides = true
	byPowerOfTen := b != nil && strings.Trim(b.RatString(), "-0") == "1"
	p.isDecimal = p.isDecimal || byPowerOfTen
	return divide(a, b)
}

func divide(a, b *big.Rat) *big.Rat {
	if a == nil || b == nil || b.Sign() == 0 {
		return nil
	}
	return a.Quo(a, b)
}

func timesPowerOfTen(value *big.Rat, power string) *big.Rat {
	n, err := strconv.Atoi(power)
	switch {
	case err != nil || n > maxExponent || n < -maxExponent:
		return nil
	case n < 0:
		return value.Quo(value, new(big.Rat).SetInt(powerOfTen(-n)))
	}
	return value.Mul(value, new(big.Rat).SetInt(powerOfTen(n)))
}

func powerOfTen(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}
