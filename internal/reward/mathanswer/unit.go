package mathanswer

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/formula"
)

// This file reads the words after a number as a unit. unitnames.go has the units that it knows.

const (
	percent = formula.Percent
	dollar  = "dollar"
	// anyNoun is the unit of any noun that is not a known unit. "9 apples" matches 9 and "9 fruits", but not 9 cm.
	anyNoun = formula.Things
)

// A unit is the meaning of the words after a number. Units are compared, and never converted.
type unit struct {
	name      string // the same for all spellings: "h^-1 km" for both km/h and kph
	nouns     string // the nouns themselves, if name is anyNoun
	direction string // the "increase" of "20% increase"
	// letters is set if the unit is written just as variables are, like the m of "5 m".
	letters string
	// isAmbiguous means that the letters are more likely variables or a scale, as in "5m" and "5 M".
	isAmbiguous bool
}

func (u unit) isKnown() bool { return u.name != "" && u.name != anyNoun }

// matches reports whether two units can be the same. A missing unit matches any, and ° matches °C and °F.
func (u unit) matches(other unit) bool {
	if u.direction != "" && other.direction != "" && u.direction != other.direction {
		return false
	}
	if u.name == "" || other.name == "" || u.name == other.name {
		return true
	}
	isTemperature := func(name string) bool { return name == formula.Celsius || name == formula.Fahrenheit }
	return u.name == formula.Degree && isTemperature(other.name) || other.name == formula.Degree && isTemperature(u.name)
}

// vocabulary lets package formula read units and labels as they are read here.
var vocabulary = formula.Vocabulary{
	Unit:    unitInFormula,
	IsLabel: func(words string) bool { return !isQualified(words) },
}

// unitInFormula reads the LaTeX after a value in a formula. Letters that may be variables are not a unit there.
func unitInFormula(text string) (formula.Unit, bool) {
	scale := big.NewRat(1, 1)
	rest := normaliseMarked("1" + text)[1:] // The digit keeps the leading space from being trimmed.
	for {
		meaning, length := suffixAt(rest)
		if length == 0 {
			break
		}
		if meaning.action == percent {
			rest = "%" + rest[length:]
			break
		}
		if meaning.factor == nil {
			return formula.Unit{}, false
		}
		scale.Mul(scale, meaning.factor)
		rest = rest[length:]
	}
	u, ok := parseUnit(rest)
	if u.name == "" && u.direction != "" { // "3 north, 4 east"
		u.name = anyNoun
		u.nouns = u.direction
	}
	ok = ok && u.letters == "" && strings.ContainsFunc(text, isWordOrSign)
	return formula.Unit{Scale: scale, Name: u.name, Nouns: u.nouns}, ok
}

func isWordOrSign(r rune) bool { return isWordRune(r) || unicode.IsSymbol(r) && r >= utf8.RuneSelf }

var (
	unitSpellings = sync.OnceValue(func() *strings.Replacer {
		return strings.NewReplacer(
			`\Omega`, "Ω", "\u2126", "Ω", `\ohm`, "Ω", `\mu`, "μ", `\textmu`, "μ", "\u00b5", "μ", `\AA`, "Å",
			`_{\odot}`, "☉", `_\odot`, "☉", `\cdot`, "·", "⋅", "·", `\%`, "%",
			"每", "/", "毎", "/", thinSpace, " ", `\euro`, "€",
			"t-shirt", "shirt", "T-shirt", "shirt", `\left(`, "(", `\right)`, ")",
			"⁻¹", "^-1", "⁻²", "^-2", "⁻³", "^-3", "²", "^2", "³", "^3", "⁴", "^4")
	})
	// \frac{m}{s^{2}}
	unitFraction = lazy.Regexp(`\\frac *\{((?:[^{}]|\{[^{}]*\})+)\} *\{((?:[^{}]|\{[^{}]*\})+)\}`)
	// splitSymbol matches μm, kΩ and °C, with the gap that LaTeX leaves inside them.
	splitSymbol = lazy.Regexp(`(μ|°)[ {}]*` + upright + `?([A-Za-zΩ]{1,3}\b|Ω)|\b([kMGm]) *(Ω)`)
	// what follows "is" in "7 is the answer"
	namesTheAnswer = lazy.Regexp(`^[ ` + upright + `]*(?:the|my|our|correct|right|left|needed|required)\b`)
	// ^2, ^{-1} and ^(-1)
	unitPower = lazy.Regexp(`^ *\^ *(?:\{ *(-?\d) *\}|\((-?\d)\)|(-?\d))`)
)

// A unitParser consumes the words after a number, one at a time.
type unitParser struct {
	rest       string
	unit       unit
	powers     map[string]int // by base unit: {"m": 1, "s": -2} for m/s²
	last       map[string]int // the powers that the last word added; nil if it was not a unit
	nextPower  int            // 2 after "square", 3 after "cubic", and otherwise 1
	divides    bool           // a slash or "per" has been read
	words      int            // how many words have been read
	nouns      string
	spelledOut bool     // some word cannot be a variable
	letters    []string // the symbols that could be variables
}

// parseUnit reads normalised text that follows a number and its scale: units, or plain nouns.
// It is not ok if the text could be part of the value, as in "5x", "5 pi" or "5 or more".
func parseUnit(text string) (u unit, ok bool) {
	if strings.TrimSuffix(strings.Trim(text, " $"+thinSpace), ".") == "" {
		return unit{}, true
	}
	if len(text) > maxUnitBytes || strings.Contains(text, "..") {
		return unit{}, false
	}
	text = unitSpellings().Replace(text)
	if strings.Contains(text, `\frac`) {
		text = unitFraction().ReplaceAllString(text, " $1/($2)")
	}
	if !isASCII(text) {
		text = splitSymbol().ReplaceAllString(text, upright+"$1$2$3$4")
	}
	if hasQualifyingPhrase(text) || strings.Count(text, "(") != strings.Count(text, ")") {
		return unit{}, false
	}
	p := unitParser{rest: text, powers: map[string]int{}, nextPower: 1}
	for strings.Trim(p.rest, " $.)}") != "" {
		if !p.readWord() {
			return unit{}, false
		}
		p.words++
	}
	return p.finish(), p.words > 0
}

const maxUnitBytes = 256

// readWord consumes one word and the signs before it. It reports false if the word could be part of the value.
func (p *unitParser) readWord() bool {
	trimmed := strings.TrimLeft(p.rest, " $/*·.-(){}")
	gap := p.rest[:len(p.rest)-len(trimmed)]
	trimmed, isUpright := strings.CutPrefix(trimmed, upright)
	trimmed = strings.TrimPrefix(trimmed, upright)
	word := leadingWord(trimmed)
	p.rest = trimmed[len(word):]
	isFirst := p.words == 0
	// A sign may join two units, as in N·m and N-m. Anywhere else it is arithmetic.
	isMinus := strings.Contains(gap, "-") && (gap != "-" && !isUpright || isFirst)
	joins := strings.ContainsAny(gap, "*·") || isMinus
	if word == "" || joins && p.last == nil {
		return false
	}
	p.divides = p.divides || strings.Contains(gap, "/")
	isAttached := isFirst && !isUpright && !strings.ContainsAny(gap, " /")

	lower := strings.ToLower(word)
	meaning := meaningOfUnit(word)
	isLast := strings.Trim(p.rest, " $.)}") == ""
	switch {
	case isLast && !strings.Contains(gap, "(") && slices.Contains(closingQualifiers, lower):
		return false
	case word == "c" && p.divides && p.last != nil: // MeV/c²
		p.addUnit("c")
	case perWords[lower] && !isLast && (len(word) > 2 || p.last != nil):
		p.divides = true
	case lower == "square" && !isLast || lower == "sq":
		p.nextPower = 2
	case lower == "cubic" || lower == "cu" && !isLast:
		p.nextPower = 3
	case lower == "squared" && !isFirst:
		p.raiseLast(2)
	case lower == "cubed" && !isFirst:
		p.raiseLast(3)
	case lower == "in" && (isLast || unitPower().MatchString(p.rest) || p.rest[0] == '/'): // inches, unlike "42 in total"
		p.addUnit("in")
	case p.last[formula.Degree] != 0 && slices.Contains(temperatureScales, meaning): // degrees Celsius
		delete(p.powers, formula.Degree)
		p.addUnit("°" + strings.TrimPrefix(meaning, "°"))
	case meaning != "":
		p.noteSpelling(word, isUpright, isAttached)
		p.addUnit(meaning)
	case joins && gap != "-":
		return false
	default:
		return p.addNoun(word, isUpright, isAttached, isLast)
	}
	return true
}

var (
	perWords = map[string]bool{"per": true, "pro": true, "par": true, "por": true, "an": true, "a": true}
	// closingQualifiers make a bound or a scale of the number when they come last, as in "5 max" and "5 grand".
	closingQualifiers = []string{"max", "maximum", "minimum", "grand"}
	temperatureScales = []string{"C", "F", formula.Celsius, formula.Fahrenheit}
)

// leadingWord returns the run of letters that text starts with, or one sign that is a unit.
func leadingWord(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if strings.ContainsRune("%¢€£¥₹₽₩℃℉", first) {
		return text[:size]
	}
	rest := text
	if first == '°' {
		rest = text[size:]
		if !strings.HasPrefix(rest, "C") && !strings.HasPrefix(rest, "F") {
			return "°"
		}
	} else if !isWordRune(first) {
		return ""
	}
	rest = strings.TrimLeftFunc(rest, func(r rune) bool { return isWordRune(r) || r == '\'' || r == '’' || r == '☉' })
	word := text[:len(text)-len(rest)]
	if isUnspaced(first) { // 米长 is the unit 米, and then another word.
		for end := len(word); end > 0; end-- {
			if meaningOfUnit(word[:end]) != "" {
				return word[:end]
			}
		}
	}
	return word
}

// noteSpelling keeps track of whether the symbols so far might all be variables.
func (p *unitParser) noteSpelling(symbol string, isUpright, isAttached bool) {
	isProduct := len(symbol) == 1 && symbol != "%" || symbol == "mg" || symbol == "nm" && isAttached
	isScale := p.words == 0 && (symbol == "M" || symbol == "B")
	if isUpright && !isScale || !isProduct {
		p.spelledOut = true
		return
	}
	p.letters = append(p.letters, symbol)
	isRareUnit := len(symbol) == 1 && strings.ContainsAny(symbol, "CFHSTdtu")
	p.unit.isAmbiguous = p.unit.isAmbiguous || isAttached || isScale || isRareUnit
}

// addUnit multiplies the unit so far by meaning, a result of meaningOfUnit, and reads any power that follows.
func (p *unitParser) addUnit(meaning string) {
	sign := p.nextPower
	if p.divides {
		sign = -sign
	}
	p.nextPower = 1
	p.last = map[string]int{}
	for part := range strings.SplitSeq(meaning, ",") {
		base, written, _ := strings.Cut(part, "^")
		power, _ := strconv.Atoi(cmp.Or(written, "1"))
		p.last[base] = sign * power
		p.powers[base] += sign * power
	}
	if meaning != percent && meaning != formula.Degree { // A power after these changes the value.
		p.readPower()
	}
}

func (p *unitParser) readPower() {
	if !strings.Contains(p.rest, "^") {
		return
	}
	m := unitPower().FindStringSubmatch(p.rest)
	if m == nil {
		return
	}
	power, _ := strconv.Atoi(m[1] + m[2] + m[3])
	p.raiseLast(power)
	p.rest = p.rest[len(m[0]):]
	p.spelledOut = p.spelledOut || power < 0 && len(p.letters) > 1
}

// raiseLast raises the last unit to a power.
func (p *unitParser) raiseLast(power int) {
	for base, added := range p.last {
		p.powers[base] += added * (power - 1)
	}
}

// addNoun takes a word that is not a unit. It reports false if the word may change the value.
func (p *unitParser) addNoun(word string, isUpright, isAttached, isLast bool) bool {
	lower := strings.ToLower(word)
	p.last = nil
	switch {
	case !isNoun(word, isUpright, isAttached):
		return false
	case lower == "is" || lower == "are": // "7 is prime" is a claim, and not a value.
		if p.words == 0 && !namesTheAnswer().MatchString(p.rest) {
			return false
		}
	case fillers()[lower] && len(word) < 3 && p.words == 0 && isLast:
		return false
	case lower == "unit" || lower == "units":
		p.readPower()
	case directions()[lower] != "":
		p.unit.direction = directions()[lower]
	case !fillers()[lower]:
		p.nouns += " " + strings.TrimSuffix(lower, "s")
	}
	p.spelledOut = true
	return true
}

// finish returns the unit that the words add up to.
func (p *unitParser) finish() unit {
	var parts []string
	for _, base := range slices.Sorted(maps.Keys(p.powers)) {
		if p.powers[base] == 1 {
			parts = append(parts, base)
		} else {
			parts = append(parts, base+"^"+strconv.Itoa(p.powers[base]))
		}
	}
	u := p.unit
	u.name = strings.Join(parts, " ")
	if u.name == "" && p.nouns != "" {
		u.name = anyNoun
		u.nouns = p.nouns
	}
	isSpeed := len(p.letters) == 2 && p.letters[0] == "m" && p.letters[1] == "s" && p.divides
	if p.spelledOut && !slices.Contains(p.letters, "M") || isSpeed {
		u.isAmbiguous = false
		return u
	}
	u.letters = strings.Join(p.letters, "")
	// "2 m g h" is an energy in variables.
	u.isAmbiguous = u.isAmbiguous || len(p.letters) > 1 && !p.divides && u.letters != "Nm" && u.letters != "Js"
	return u
}
