package mathanswer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// A date has 0 for what its text leaves out.
type date struct{ year, month, day int }

var months = strings.Fields("january february march april may june july august september october november december")

const dayOfMonth = `(\d{1,2})(?: ?\^?\{? ?(?:st|nd|rd|th)\}?)?`

var (
	yearFirst  = lazy.Regexp(`^(\d{4})(?:-(\d\d)-(\d\d)|/(\d\d?)/(\d\d?)|\.(\d\d?)\.(\d\d?)|[年년] ?(\d\d?)[月월] ?(\d\d?)[日号일])$`)
	yearLast   = lazy.Regexp(`^(\d\d?)([-/.])(\d\d?)([-/.])([12]\d{3})$`)
	hanDay     = lazy.Regexp(`^(\d\d?)[月월] ?(\d\d?)[日号일]$`)
	monthFirst = lazy.Regexp(`^([a-z]{3,9})\.?(?: ` + dayOfMonth + `)?(?:(?:, ?| )(\d{4}))?$`)
	dayFirst   = lazy.Regexp(`^(?:the )?` + dayOfMonth + ` (?:of )?([a-z]{3,9})\.?(?:,? (\d{4}))?$`)
	// A score, a code or an order: nobody leaves a gold as the subtraction 3-2.
	hyphenated = lazy.Regexp(`^\d+(?:-\d+)+$`)
)

func wholeOrZero(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// monthNumber is 0 for a word that is no month and no short form of one.
func monthNumber(word string) int {
	return 1 + slices.IndexFunc(months, func(month string) bool {
		return word == month || len(word) <= 4 && strings.HasPrefix(month, word)
	})
}

// datesOf lists what text can mean: 04/09/2031 is two days.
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
		all = append(all, date{wholeOrZero(m[1]), wholeOrZero(m[2] + m[4] + m[6] + m[8]), wholeOrZero(m[3] + m[5] + m[7] + m[9])})
	}
	if m := yearLast().FindStringSubmatch(text); m != nil && m[2] == m[4] {
		year, first, second := wholeOrZero(m[5]), wholeOrZero(m[1]), wholeOrZero(m[3])
		all = append(all, date{year, second, first})
		if m[2] != "." && first != second {
			all = append(all, date{year, first, second})
		}
	}
	if m := hanDay().FindStringSubmatch(text); m != nil {
		all = append(all, date{0, wholeOrZero(m[1]), wholeOrZero(m[2])})
	}
	if m := monthFirst().FindStringSubmatch(text); m != nil {
		all = append(all, date{wholeOrZero(m[3]), monthNumber(m[1]), wholeOrZero(m[2])})
	}
	if m := dayFirst().FindStringSubmatch(text); m != nil {
		all = append(all, date{wholeOrZero(m[3]), monthNumber(m[2]), wholeOrZero(m[1])})
	}
	return slices.DeleteFunc(all, func(d date) bool { return d.month < 1 || d.month > 12 || d.day > 31 })
}

// sameDate decides if either is a date. Two that leave open which number is the month must have the same order.
func sameDate(got, gold string) (equal, decided bool) {
	mine, theirs := datesOf(got), datesOf(gold)
	return len(mine) > 0 && slices.Equal(mine, theirs), len(mine) > 0 || len(theirs) > 0
}

func sameHyphenated(got, gold string) (equal, decided bool) {
	gold = strings.Trim(gold, "$")
	if !strings.Contains(gold, "-") || !hyphenated().MatchString(gold) {
		return false, false
	}
	return asText(got) == gold, true
}
