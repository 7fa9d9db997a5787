package mathanswer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file compares dates, and other numbers with hyphens between them, which must not be read as subtractions.

// A date is a calendar date. A field is 0 if the text omits it, as "April 9" omits the year.
type date struct{ year, month, day int }

func newDate(year string, month int, day string) date {
	return date{year: wholeOrZero(year), month: month, day: wholeOrZero(day)}
}

var months = strings.Fields("january february march april may june july august september october november december")

// dayOfMonth matches 9, 9th and 9^{th}, with the number as a group.
const dayOfMonth = `(\d{1,2})(?: ?\^?\{? ?(?:st|nd|rd|th)\}?)?`

var (
	// 2031-04-09, 2031/4/9, 2031.4.9 and 2031年4月9日
	yearFirst = lazy.Regexp(`^(\d{4})(?:-(\d\d)-(\d\d)|/(\d\d?)/(\d\d?)|\.(\d\d?)\.(\d\d?)|` +
		`[年년] ?(\d\d?)[月월] ?(\d\d?)[日号일])$`)
	// 04/09/2031
	yearLast = lazy.Regexp(`^(\d\d?)([-/.])(\d\d?)([-/.])([12]\d{3})$`)
	// 4月9日
	hanDay = lazy.Regexp(`^(\d\d?)[月월] ?(\d\d?)[日号일]$`)
	// april 9, 2031
	monthFirst = lazy.Regexp(`^([a-z]{3,9})\.?(?: ` + dayOfMonth + `)?(?:(?:, ?| )(\d{4}))?$`)
	// the 9th of april 2031
	dayFirst = lazy.Regexp(`^(?:the )?` + dayOfMonth + ` (?:of )?([a-z]{3,9})\.?(?:,? (\d{4}))?$`)
	// 3-2. As a gold it is a score, a code or an order, since nobody leaves a subtraction undone.
	hyphenated = lazy.Regexp(`^\d+(?:-\d+)+$`)
)

func wholeOrZero(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// monthNumber returns 4 for "april" and "apr", and 0 for a word that is not a month.
func monthNumber(word string) int {
	return 1 + slices.IndexFunc(months, func(month string) bool {
		return word == month || len(word) <= 4 && strings.HasPrefix(month, word)
	})
}

// datesOf lists the dates that text can mean. There are two for 04/09/2031, and none if it is not a date.
func datesOf(text string) []date {
	const maxBytes = 40
	if len(text) < len("1 May") || len(text) > maxBytes {
		return nil
	}
	if strings.ContainsAny(text, `\=+(`) || !strings.ContainsFunc(text, isDigit) {
		return nil
	}
	text = strings.ToLower(strings.Join(strings.Fields(strings.ReplaceAll(text, "$", " ")), " "))
	var all []date
	if m := yearFirst().FindStringSubmatch(text); m != nil {
		all = append(all, newDate(m[1], wholeOrZero(m[2]+m[4]+m[6]+m[8]), m[3]+m[5]+m[7]+m[9]))
	}
	if m := yearLast().FindStringSubmatch(text); m != nil && m[2] == m[4] {
		european := newDate(m[5], wholeOrZero(m[3]), m[1])
		american := newDate(m[5], wholeOrZero(m[1]), m[3])
		all = append(all, european)
		if m[2] != "." && american != european { // With points between the numbers, the day always comes first.
			all = append(all, american)
		}
	}
	if m := hanDay().FindStringSubmatch(text); m != nil {
		all = append(all, newDate("", wholeOrZero(m[1]), m[2]))
	}
	if m := monthFirst().FindStringSubmatch(text); m != nil {
		all = append(all, newDate(m[3], monthNumber(m[1]), m[2]))
	}
	if m := dayFirst().FindStringSubmatch(text); m != nil {
		all = append(all, newDate(m[3], monthNumber(m[2]), m[1]))
	}
	return slices.DeleteFunc(all, func(d date) bool { return d.month < 1 || d.month > 12 || d.day > 31 })
}

// sameDate is the [notation] for dates. An ambiguous date such as 04/09/2031 matches only a date that is ambiguous in
// the same way.
func sameDate(got, gold string) (equal, decided bool) {
	gotDates := datesOf(got)
	goldDates := datesOf(gold)
	return len(gotDates) > 0 && slices.Equal(gotDates, goldDates), len(gotDates) > 0 || len(goldDates) > 0
}

// sameHyphenated is the [notation] for a gold such as 3-2, which is compared as text.
func sameHyphenated(got, gold string) (equal, decided bool) {
	gold = strings.Trim(gold, "$")
	if !strings.Contains(gold, "-") || !hyphenated().MatchString(gold) {
		return false, false
	}
	return asText(got) == gold, true
}
