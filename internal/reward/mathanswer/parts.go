package mathanswer

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/final"
	"github.com/rlpipe/rlpipe/internal/reward/formula"
)

// maxRestatements bounds the parts that are compared with each other. More are a list, or a hedge.
const maxRestatements = 8

// withoutRestatements joins the answers that stand side by side and say the same thing: 1/2 and
// 0.5, √2 and 1.41, an option's letter and its value, or some roots and then the list of them.
func withoutRestatements(parts []final.Part) []final.Part {
	if len(parts) < 2 || len(parts) > maxRestatements {
		return parts
	}
	last := parts[len(parts)-1]
	if len(parts) > 2 && Same(final.Answer{Parts: parts[:len(parts)-1]}.String(), last.Text) {
		return []final.Part{last}
	}
	kept := []final.Part{parts[0]}
	for _, part := range parts[1:] {
		at := slices.IndexFunc(kept, func(earlier final.Part) bool { return joined(earlier, part) != "" })
		if at < 0 {
			kept = append(kept, part)
		} else {
			kept[at].Text = joined(kept[at], part)
		}
	}
	return kept
}

// joined returns one text for two parts that say the same thing, or "".
func joined(a, b final.Part) string {
	if a.Name != "" && b.Name != "" && a.Name != b.Name {
		return ""
	}
	for _, pair := range [][2]string{{a.Text, b.Text}, {b.Text, a.Text}} {
		first, second := pair[0], pair[1]
		if isRoundedTo(first, second) {
			return first + ` \approx ` + second
		}
		letter, rest := choiceOf(normalise(first))
		otherLetter, _ := choiceOf(normalise(second))
		if letter != "" && rest == "" && otherLetter == "" && !b.Or && first != strings.ToLower(first) {
			return "(" + letter + ") " + second
		}
	}
	if Same(withoutBold(b.Text), withoutBold(a.Text)) {
		return a.Text
	}
	return ""
}

// isRoundedTo reports whether decimal is the rounding of a value that is written exactly.
func isRoundedTo(exact, decimal string) bool {
	decimal = strings.Trim(final.Plain(decimal), " ")
	_, places, hasPoint := strings.Cut(decimal, ".")
	rounded, err := strconv.ParseFloat(decimal, 64)
	if err != nil || !hasPoint || strings.Contains(exact, ".") {
		return false
	}
	digits, err := formula.Calculate(exact)
	if err != nil {
		return false
	}
	value, _ := strconv.ParseFloat(digits, 64)
	return value != rounded && math.Abs(value-rounded) <= 0.5*math.Pow10(-len(places))
}

var boldMarks = lazy.Regexp(`(^|[^\w)}])\*\*|\*\*($|[^\w(\\{-])`)

// withoutBold takes off Markdown's emphasis, and leaves the power in 2**3.
func withoutBold(text string) string {
	if !strings.Contains(text, "**") {
		return text
	}
	return boldMarks().ReplaceAllString(text, "$1$2")
}
