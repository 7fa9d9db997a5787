package mathanswer

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// A notation compares answers that are not formulas, in normalised text. It decides only if the gold is in it.
type notation func(got, gold string) (equal, decided bool)

var notations = []notation{sameDate, sameHyphenated, sameChoice, sameTime, sameInBase}

// isNotation reports whether text is a choice, a date, a time or a number in some base, and nothing more.
func isNotation(text string) bool {
	return slices.ContainsFunc(notations, func(n notation) bool { _, decided := n(text, text); return decided })
}

var (
	bareChoice = regexp.MustCompile(`^(?i:(?:option|choice) +)?(?:\( *([A-Ja-j]) *\)|\[([A-J])\]|([A-J])\)?)$`)
	// A label before what it stands for: "(C) 12", "C) 12", "C. twelve".
	labelled     = regexp.MustCompile(`^(?:\( *([A-J]) *\)|([A-J])(?:\)|[.:] )) *([^ ,+*/^=].*)$`)
	retraction   = lazy.Regexp(`^(?:不对|不正确|不是|是?错|或|oder |ou |или |nicht|ist falsch|неверно|ではない)`)
	anotherLabel = regexp.MustCompile(`\( *[A-J] *\)|(?:^|[ ,])[A-J](?:[).,]|$)|[ ,][A-Z]:`)
)

// choiceOf splits an answer to a multiple-choice question. The letter is empty if it is none.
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
	mine, _ := choiceOf(got)
	theirs, _ := choiceOf(gold)
	return mine == theirs, mine != "" && theirs != ""
}

var clock = regexp.MustCompile(`(?i)^([01]?\d|2[0-4])(?::([0-5]\d)(?::([0-5]\d))?)?(?:([ap])\.?m\.?|o'clock)?$`)

// timeOf gives seconds since midnight, and whether the text says which half of the day it means.
func timeOf(text string) (seconds int, certain, ok bool) {
	text = asText(text)
	m := clock.FindStringSubmatch(text)
	if m == nil || text == m[1] {
		return 0, false, false
	}
	hour, _ := strconv.Atoi(m[1])
	minute, _ := strconv.Atoi(m[2]) // 0 if it is absent
	second, _ := strconv.Atoi(m[3])
	switch half := strings.ToLower(m[4]); {
	case half != "" && hour <= 12:
		if hour %= 12; half == "p" {
			hour += 12
		}
	case half == "a":
		return 0, false, false
	}
	return (hour*60+minute)*60 + second, m[4] != "" || hour > 12, true
}

// sameTime takes a missing a.m. or p.m. as it takes a missing unit.
func sameTime(got, gold string) (equal, decided bool) {
	const halfDay = 12 * 60 * 60
	mine, mineCertain, isTime := timeOf(got)
	theirs, theirsCertain, goldIsTime := timeOf(gold)
	if !isTime || !goldIsTime { // 10:15 may be the ratio 2:3, but only of another ratio
		return false, isTime && !strings.Contains(gold, ":") || goldIsTime && (!strings.Contains(got, ":") || strings.ContainsAny(gold, "mM"))
	}
	if mineCertain != theirsCertain && strings.ContainsAny(got+gold, "mM") {
		return mine%halfDay == theirs%halfDay, true
	}
	return mine == theirs, true
}

var (
	inBase    = regexp.MustCompile(`^\(?(-?[0-9A-Za-z]+(?:\.[0-9A-Za-z]+)?)\)?(?:_\{?\(?(\d+|[a-z]{3,})\)?\}?|\(?(?:in)?base(\d+|[a-z]{3,})\)?)$`)
	lowDigits = strings.NewReplacer("₀", "0", "₁", "1", "₂", "2", "₃", "3", "₄", "4", "₅", "5", "₆", "6", "₇", "7", "₈", "8", "₉", "9")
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
		base, _ = strconv.Atoi(m[2] + m[3])
		base = cmp.Or(base, slices.Index(numberWords, m[2]+m[3]))
		isOutside := func(r rune) bool {
			_, err := strconv.ParseUint(string(r), base, 8)
			return err != nil && r != '.' && r != '-'
		}
		if base >= 2 && base <= 36 && strings.ContainsFunc(m[1], isDigit) && !strings.ContainsFunc(m[1], isOutside) && m[1] == strings.ToUpper(m[1]) {
			return strings.TrimLeft(m[1], "0"), base
		}
	}
	return strings.TrimLeft(text, "0"), 0
}

// sameInBase wants the digits, as the question will have asked for them. The base may be left out.
func sameInBase(got, gold string) (equal, decided bool) {
	mine, myBase := digitsOf(got)
	theirs, theirBase := digitsOf(gold)
	return mine == theirs && (myBase == 0 || myBase == cmp.Or(theirBase, 10)), theirBase != 0 || myBase != 0
}
