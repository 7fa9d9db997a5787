package mathanswer

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// The sources of an answer that has no marker.
const (
	wholeReply    final.Source = "whole reply"
	formulaSource final.Source = "last formula"
	numberSource  final.Source = "last number"
	lastWords     final.Source = "last sentence"
)

type span = final.Span

// Unmarked returns the value that a text ends with, and all that is listed or calculated with it.
func (r reader) Unmarked(text string) (string, final.Source) {
	whole := strings.TrimSpace(text)
	if !r.wantsNumber && isValue(whole) {
		return whole, wholeReply
	}
	text = text[max(0, len(text)-2*maxAnswerBytes):]
	value, source := r.lastValue(text)
	if source == "" {
		return r.inWords(text)
	}
	if source != final.Bold {
		value = r.beforeAdjunct(text, value)
	}
	value = r.withList(text, value)
	return text[value.Start:value.End], source
}

// lastValue returns no source if text has none.
func (r reader) lastValue(text string) (span, final.Source) {
	bold, found := r.lastBold(text)
	if found {
		return bold, final.Bold
	}
	formula, found := lastFormula(text, r.wantsNumber)
	if found {
		return formula, formulaSource
	}
	if !r.wantsNumber {
		claim, _ := r.inWords(text)
		if claim != "" {
			start := strings.LastIndex(text, claim)
			return span{Start: start, End: start + len(claim)}, lastWords
		}
	}
	number, found := lastNumber(text)
	if found {
		return number, numberSource
	}
	counts := hanCount().FindAllStringSubmatchIndex(text, -1)
	if counts != nil {
		last := counts[len(counts)-1]
		return span{Start: last[2], End: last[3]}, numberSource
	}
	return span{}, ""
}

// hanCount matches a Chinese numeral that a verb gives as a result. Elsewhere such characters are parts of words.
var hanCount = lazy.Regexp(`(?:有|是|为|共|等于)(负?[零一二两三四五六七八九十百千万亿点]+)(?:[个种人名次条张件只本元岁天。]|$)`)

// inWords returns what the last sentence says that something is, if that can be an answer.
func (r reader) inWords(text string) (string, final.Source) {
	sentence := strings.TrimSpace(final.LastSentence(strings.TrimRight(text, " \t\r\n.。!")))
	predicate := final.Predicate(text)
	switch {
	case isValue(predicate), r.wantsWords && predicate != "":
		return predicate, lastWords
	case isValue(sentence), !r.wantsNumber && sentence == strings.Trim(text, " \t\r\n.。!") && !strings.ContainsFunc(sentence, isNumeral):
		return sentence, lastWords
	}
	return "", ""
}

// lastBold returns the last value in bold. If the text goes on to conclude another, it returns all
// from the one to the other, which matches no gold.
func (r reader) lastBold(text string) (span, bool) {
	const mostSpans = 32
	all := final.BoldSpans(text)
	for _, bold := range slices.Backward(all[max(0, len(all)-mostSpans):]) {
		value, found := r.valueInBold(text, bold)
		if !found {
			continue
		}
		if !strings.ContainsFunc(text[bold.End:], isNumeral) {
			return value, true
		}
		// After a label, as in "Red: **6**", it is an entry of the working.
		isEntry := strings.HasSuffix(strings.TrimRight(text[:bold.Start], " "), ":")
		switch standing := final.StandingOf(text, bold); {
		case standing == final.Stands:
			return value, true
		case standing == final.Contested && !isEntry:
			last, _ := lastNumber(text)
			if text[last.Start:last.End] == text[value.Start:value.End] {
				return value, true
			}
			return span{Start: value.Start, End: last.End}, true
		}
		break
	}
	return span{}, false
}

// valueInBold returns a bold value, or the one that a bold sentence states. A heading has none.
func (r reader) valueInBold(text string, bold span) (span, bool) {
	written, after := text[bold.Start:bold.End], text[bold.End:]
	content := strings.TrimRight(written, ".。")
	if strings.HasSuffix(content, ":") || strings.HasPrefix(after, "**:") || strings.Contains(content, ". ") {
		return span{}, false
	}
	endsLine := strings.TrimSpace(final.FirstSentence(after)) == "**"
	if (content == written || endsLine) && (isValue(content) || r.wantsWords && !strings.Contains(content, " is ")) {
		return span{Start: bold.Start, End: bold.Start + len(content)}, true
	}
	predicate := final.Predicate(content)
	if !isValue(predicate) {
		return span{}, false
	}
	start := bold.Start + strings.LastIndex(content, predicate)
	return span{Start: start, End: start + len(predicate)}, true
}

var mathSpan = lazy.Regexp(`(?s)\$\$(.+?)\$\$|\\\[(.+?)\\\]|\\\((.+?)\\\)|\\\$|\$([^$\n]+)\$`)

// lastFormula returns the last text in math delimiters that can be read, unless a number comes after it.
func lastFormula(text string, wantNumber bool) (span, bool) {
	if !strings.ContainsAny(text, `$\`) {
		return span{}, false
	}
	lastDigit := strings.LastIndexFunc(text, isNumeral)
	for _, at := range slices.Backward(mathSpan().FindAllStringIndex(text, -1)) {
		if at[1] <= lastDigit {
			break
		}
		formula := text[at[0]:at[1]]
		// "Twice $x$" after the result is no new answer.
		isResult := at[0] < lastDigit || !wantNumber && len(formula) > len(`\(x\)`)
		if !isResult || len(formula) > maxAnswerBytes {
			continue
		}
		if parse(formula, true) != nil {
			return withScale(text, span{Start: at[0], End: at[1]}), true
		}
	}
	return span{}, false
}

var (
	timeOrPlace = lazy.Regexp(`(?i)(?:\b(?:after|during|over|across|within|in|per|every|for the|on day|in step)` +
		`(?: (?:the|all|just|only|those|these|first|next|last|day|step|week|year))* |\()\$?$`)
	outcome = lazy.Regexp(`(?i)\bresult(?:s|ed|ing)? in \$?$`)
)

// beforeAdjunct passes over the numbers that only say when or of what. Of "She has 17 pears after
// 3 days" it gives 17, and so it does for any other sentence if the question has the 3 and not the 17.
func (r reader) beforeAdjunct(text string, last span) span {
	const mostAdjuncts = 4
	sentenceStart := last.Start - len(final.LastSentence(text[:last.Start]))
	for value, count := last, 0; count < mostAdjuncts; count++ {
		before := text[sentenceStart:value.Start]
		earlier, source := r.lastValue(before)
		if source == "" || source == lastWords {
			break
		}
		between := before[earlier.End:]
		if strings.Contains(between, "=") || !startsWithWord(strings.TrimLeft(between, ",(*$ ")) && !strings.HasSuffix(between, " (") {
			break
		}
		earlier = span{Start: sentenceStart + earlier.Start, End: sentenceStart + earlier.End}
		isAdjunct := timeOrPlace().MatchString(between) && !outcome().MatchString(between)
		isGiven := r.isInQuestion(text[value.Start:value.End]) && !final.Concludes(between)
		if !isAdjunct && !isGiven {
			return value
		}
		if !r.isInQuestion(text[earlier.Start:earlier.End]) {
			last = earlier
		}
		value = earlier
	}
	return last
}

func (r reader) isInQuestion(number string) bool {
	given, wanted := numberRuns(r.question), numberRuns(number)
	return len(wanted) > 0 && !slices.ContainsFunc(wanted, func(digits string) bool { return !slices.Contains(given, digits) })
}

// joiner matches what stands between two members of a list: a unit, the joining sign and a name.
var joiner = lazy.Regexp(`^[*$]*( ?\pL+)??[*$]*(,? (?:or|and|to|out of) |[,;] +|[，、和或] ?|或者|[.,]?\r?\n(?:[-*] )?| +)[*$]*(?:(\pL)(?:_\{?\w\}?)? *= *)?$`)

// withList widens a value to the list that it ends, as in "12, 13 or 14".
func (r reader) withList(text string, value span) span {
	const mostMembers = 200
	after := strings.TrimLeft(text[value.End:], "*$")
	hasUnit := startsWithWord(after)
	name := nameOf(text[value.Start:value.End])
	for range mostMembers {
		const reach = 256
		from := max(0, value.Start-reach)
		earlier, source := r.lastMember(text[from:value.Start])
		if source == "" {
			break
		}
		earlier = span{Start: from + earlier.Start, End: from + earlier.End}
		match := joiner().FindStringSubmatch(text[earlier.End:value.Start])
		if match == nil || !r.isListed(text, earlier, joint{match[1], match[2], match[3] + name, hasUnit}) {
			break
		}
		value.Start, name = earlier.Start, nameOf(text[earlier.Start:earlier.End])
		if match[3] != "" { // the first member has its name too
			value.Start -= len(namedBefore().FindString(text[from:value.Start]))
		}
	}
	return value
}

func (r reader) lastMember(text string) (span, final.Source) {
	formula, found := lastFormula(text, r.wantsNumber)
	if found {
		return formula, formulaSource
	}
	number, found := lastNumber(text)
	if found {
		return number, numberSource
	}
	return span{}, ""
}

// A joint is what lies between two values.
type joint struct {
	unit, sign   string // after the earlier value
	name         string // of the later one
	laterHasUnit bool
}

var (
	namedBefore = lazy.Regexp(`\b\pL(?:_\{?\w\}?)? *= *$`)
	namedWithin = lazy.Regexp(`^[$\\( ]*(\pL)(?:_\{?\w\}?)? *=`)
)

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

// isListed reports whether a joint puts the earlier value beside the later one.
func (r reader) isListed(text string, earlier span, j joint) bool {
	before := text[max(0, earlier.Start-64):earlier.Start]
	sign := strings.Trim(j.sign, " ")
	switch {
	case strings.Contains(sign, "\n"): // only a line with nothing else is a member
		line := before[strings.LastIndex(before, "\n")+1:]
		return j.unit == "" && j.name == "" && strings.Trim(line, "-*$ ") == "" && !strings.Contains(text[earlier.Start:earlier.End], "=")
	case j.name != "" && r.wantsNumber && !strings.HasSuffix(sign, "or"): // "If x = 3, y = 14" is no list
		earlierName := nameOf(text[earlier.Start:earlier.End]) + nameOf(namedBefore().FindString(before))
		return earlierName == j.name[:len(earlierName)] && earlierName != ""
	case sign == "to":
		return j.unit == "" && !strings.Contains(before, "from") && !strings.Contains(strings.ToLower(before), "add")
	case sign == "": // "5 feet 3 inches"
		return j.unit == "" || j.laterHasUnit && parseQuantity("1"+j.unit) != nil && parseQuantity("1"+j.unit).unit.isKnown()
	case sign == "," || sign == ";" || sign == "，": // "After 3 days, 14 pears are left" is no list
		return j.unit == "" && !j.laterHasUnit
	}
	return true
}
