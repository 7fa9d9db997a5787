package mathanswer

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file compares the answers that only look like formulas: options of a multiple-choice question,
// times of day, and numbers in another base.

// A notation compares two normalised answers of one kind, such as dates. For other kinds, decided is false.
type notation func(got, gold string) (equal, decided bool)

var notations = []notation{sameDate, sameHyphenated, sameChoice, sameTime, sameInBase}

// isNotation reports whether text is a choice, a date, a time or a number in some base, and nothing more.
func isNotation(text string) bool {
	return slices.ContainsFunc(notations, func(same notation) bool {
		_, decided := same(text, text)
		return decided
	})
}

var (
	// C, (c), [C], option C
	bareChoice = regexp.MustCompile(`^(?i:(?:option|choice) +)?(?:\( *([A-Ja-j]) *\)|\[([A-J])\]|([A-J])\)?)$`)
	// "(C) 12", "C) 12" and "C. twelve", with the text as the last group
	labelled = regexp.MustCompile(`^(?:\( *([A-J]) *\)|([A-J])(?:\)|[.:] )) *([^ ,+*/^=].*)$`)
	// "is wrong" and "or" in other languages
	retraction = lazy.Regexp(`^(?:不对|不正确|不是|是?错|或|oder |ou |или |nicht|ist falsch|неверно|ではない)`)
	// the (D) of "(C) 12, (D) 13"
	anotherLabel = regexp.MustCompile(`\( *[A-J] *\)|(?:^|[ ,])[A-J](?:[).,]|$)|[ ,][A-Z]:`)
)

// choiceOf splits "(C) 12" into an option's letter and its text. The letter is empty unless text picks one option.
func choiceOf(text string) (letter, rest string) {
	text = strings.TrimSpace(strings.ReplaceAll(text, "$", ""))
	if m := bareChoice.FindStringSubmatch(text); m != nil {
		return strings.ToUpper(m[1] + m[2] + m[3]), ""
	}
	m := labelled.FindStringSubmatch(text)
	if m == nil || anotherLabel.MatchString(m[3]) || hedge.MatchString(m[3]) || retraction().MatchString(m[3]) {
		return "", text
	}
	return m[1] + m[2], m[3]
}

func sameChoice(got, gold string) (equal, decided bool) {
	gotLetter, _ := choiceOf(got)
	goldLetter, _ := choiceOf(gold)
	return gotLetter == goldLetter, gotLetter != "" && goldLetter != ""
}

// clock matches 4:30, 16:30:15, 4p.m. and 4o'clock. Its groups are the hour, minute, second, and a or p.
var clock = regexp.MustCompile(`(?i)^([01]?\d|2[0-4])(?::([0-5]\d)(?::([0-5]\d))?)?(?:([ap])\.?m\.?|o'clock)?$`)

// timeOf returns a time of day in seconds since midnight, and whether the text says which half of the day it means.
func timeOf(text string) (seconds int, halfIsKnown, ok bool) {
	text = asText(text)
	m := clock.FindStringSubmatch(text)
	if m == nil || text == m[1] {
		return 0, false, false
	}
	hour := wholeOrZero(m[1])
	half := strings.ToLower(m[4])
	switch {
	case half == "a" && hour > 12:
		return 0, false, false
	case half == "a":
		hour %= 12
	case half == "p" && hour <= 12:
		hour = hour%12 + 12
	}
	return (hour*60+wholeOrZero(m[2]))*60 + wholeOrZero(m[3]), half != "" || hour > 12, true
}

// sameTime is the [notation] for times of day. Like a unit, a.m. or p.m. may be missing from one side.
func sameTime(got, gold string) (equal, decided bool) {
	const halfDay = 12 * 60 * 60
	gotTime, gotHalfIsKnown, gotIsTime := timeOf(got)
	goldTime, goldHalfIsKnown, goldIsTime := timeOf(gold)
	// If only one answer parses as a time, both may be ratios: 10:15 equals 2:3. That case is left undecided.
	switch {
	case !gotIsTime && !goldIsTime:
		return false, false
	case !goldIsTime:
		return false, !strings.Contains(gold, ":")
	case !gotIsTime:
		return false, !strings.Contains(got, ":") || strings.ContainsAny(gold, "mM")
	}
	if gotHalfIsKnown != goldHalfIsKnown && strings.ContainsAny(got+gold, "mM") {
		return gotTime%halfDay == goldTime%halfDay, true
	}
	return gotTime == goldTime, true
}

// baseName matches 8 and "eight", as a group.
const baseName = `(\d+|[a-z]{3,})`

var (
	// inBase matches 1604_8 and 1604baseeight. The first group has the digits.
	inBase = regexp.MustCompile(`^\(?(-?[0-9A-Za-z]+(?:\.[0-9A-Za-z]+)?)\)?` +
		`(?:_\{?\(?` + baseName + `\)?\}?|\(?(?:in)?base` + baseName + `\)?)$`)
	lowDigits = strings.NewReplacer(
		"₀", "0", "₁", "1", "₂", "2", "₃", "3", "₄", "4", "₅", "5", "₆", "6", "₇", "7", "₈", "8", "₉", "9")
)

// digitsOf reads 1604_8, (1604)_8, 1604₈ and "1604 base eight". The base is 0 if the text has none.
func digitsOf(text string) (digits string, base int) {
	text = strings.ReplaceAll(asText(text), " ", "")
	if strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") {
		text = text[1 : len(text)-1]
	}
	if at := strings.IndexAny(text, "₀₁₂₃₄₅₆₇₈₉"); at > 0 {
		text = text[:at] + "_" + lowDigits.Replace(text[at:])
	}
	if m := inBase.FindStringSubmatch(text); m != nil {
		written := m[2] + m[3]
		base = cmp.Or(wholeOrZero(written), slices.Index(numberWords, written))
		if areDigitsInBase(m[1], base) {
			return strings.TrimLeft(m[1], "0"), base
		}
	}
	return strings.TrimLeft(text, "0"), 0
}

// areDigitsInBase reports whether digits are valid in base. It accepts the number 1A_16, but not variables with an
// index, such as a_16 and A_16.
func areDigitsInBase(digits string, base int) bool {
	const maxBase = 36
	if base < 2 || base > maxBase || !strings.ContainsFunc(digits, isDigit) || digits != strings.ToUpper(digits) {
		return false
	}
	return !strings.ContainsFunc(digits, func(r rune) bool {
		_, err := strconv.ParseUint(string(r), base, 8)
		return err != nil && r != '.' && r != '-'
	})
}

// sameInBase is the [notation] for numbers in another base. It compares the digits and not the values,
// since the question will have asked for the digits. The answer may leave out the base.
func sameInBase(got, gold string) (equal, decided bool) {
	gotDigits, gotBase := digitsOf(got)
	goldDigits, goldBase := digitsOf(gold)
	basesMatch := gotBase == 0 || gotBase == cmp.Or(goldBase, 10)
	return gotDigits == goldDigits && basesMatch, goldBase != 0 || gotBase != 0
}
