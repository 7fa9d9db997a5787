package mathanswer

import (
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file widens an unmarked value to the list that it ends, so that "12, 13 or 14" is not taken for 14.

// listSeparator matches all the text between two members of a list, in three groups.
var listSeparator = lazy.Regexp(`^[*$]*` +
	`( ?\pL+)??[*$]*` + // the unit of the earlier member
	`(,? (?:or|and|to|out of) |[,;] +|[，、和或] ?|或者|[.,]?\r?\n(?:[-*] )?| +)[*$]*` + // the sign or word that joins them
	`(?:(\pL)(?:_\{?\w\}?)? *= *)?$`) // the name of the later member, as in "x ="

// withList widens a value to the start of the list that it ends.
func (r reader) withList(text string, value span) span {
	const (
		mostMembers = 200
		memberBytes = 256 // how far back the next member is looked for
	)
	hasUnit := startsWithWord(strings.TrimLeft(text[value.End:], "*$"))
	name := nameOf(text[value.Start:value.End])
	for range mostMembers {
		from := max(0, value.Start-memberBytes)
		earlier, found := r.lastMember(text[from:value.Start])
		if !found {
			break
		}
		earlier = span{Start: from + earlier.Start, End: from + earlier.End}
		m := listSeparator().FindStringSubmatch(text[earlier.End:value.Start])
		if m == nil {
			break
		}
		between := separator{unit: m[1], sign: m[2], name: m[3] + name, laterHasUnit: hasUnit}
		if !r.isListed(text, earlier, between) {
			break
		}
		value.Start = earlier.Start
		name = nameOf(text[earlier.Start:earlier.End])
		if m[3] != "" { // If the later member has a name, include the earlier member's "x =" too.
			value.Start -= len(namedBefore().FindString(text[from:value.Start]))
		}
	}
	return value
}

func (r reader) lastMember(text string) (span, bool) {
	if formula, found := lastFormula(text, r.wantsNumber); found {
		return formula, true
	}
	return lastNumber(text)
}

// A separator is the text between two values.
type separator struct {
	unit         string // the unit of the earlier value
	sign         string // a comma, "or", a line break and so on
	name         string // the name of the later value: the x of "x = 5"
	laterHasUnit bool
}

var (
	// "x = " before a value
	namedBefore = lazy.Regexp(`\b\pL(?:_\{?\w\}?)? *= *$`)
	// "$x =" at the start of a formula
	namedWithin = lazy.Regexp(`^[$\\( ]*(\pL)(?:_\{?\w\}?)? *=`)
)

// nameOf returns the x of "x_1 = 5", or "".
func nameOf(formula string) string {
	if !strings.Contains(formula, "=") {
		return ""
	}
	match := namedWithin().FindStringSubmatch(formula)
	if match == nil {
		return ""
	}
	return match[1]
}

// isListed reports whether the earlier value and the one after the separator are members of one list.
func (r reader) isListed(text string, earlier span, between separator) bool {
	before := text[max(0, earlier.Start-contextBytes):earlier.Start]
	written := text[earlier.Start:earlier.End]
	sign := strings.Trim(between.sign, " ")
	switch {
	case strings.Contains(sign, "\n"): // A line is a member only if it has nothing but the value.
		line := before[strings.LastIndex(before, "\n")+1:]
		isBare := between.unit == "" && between.name == "" && !strings.Contains(written, "=")
		return isBare && strings.Trim(line, "-*$ ") == ""
	case between.name != "" && r.wantsNumber && !strings.HasSuffix(sign, "or"): // "If x = 3, y = 14" is not a list.
		earlierName := nameOf(written) + nameOf(namedBefore().FindString(before))
		return earlierName != "" && strings.HasPrefix(between.name, earlierName)
	case sign == "to": // "12 to 14" is a range, but "from 12 to 14" and "add 12 to 14" are not.
		return between.unit == "" && !strings.Contains(before, "from") && !strings.Contains(strings.ToLower(before), "add")
	case sign == "": // "5 feet 3 inches" is one answer.
		return between.unit == "" || between.laterHasUnit && isKnownUnit(between.unit)
	case sign == "," || sign == ";" || sign == "，": // "After 3 days, 14 pears are left" is not a list.
		return between.unit == "" && !between.laterHasUnit
	}
	return true
}

func isKnownUnit(words string) bool {
	measured := parseQuantity("1" + words)
	return measured != nil && measured.unit.isKnown()
}
