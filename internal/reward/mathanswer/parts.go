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

// This file merges the parts of an answer that say the same thing, so that they do not count as several guesses.

// maxRestatements is the most parts that are compared with each other. An answer with more parts is a list or a hedge.
const maxRestatements = 8

// withoutRestatements merges parts such as 1/2 and 0.5, √2 and 1.41, an option's letter and its value,
// or some roots and then the list of them.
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
		at := slices.IndexFunc(kept, func(earlier final.Part) bool { return mergeParts(earlier, part) != "" })
		if at < 0 {
			kept = append(kept, part)
		} else {
			kept[at].Text = mergeParts(kept[at], part)
		}
	}
	return kept
}

// mergeParts returns one text for two parts that say the same thing, and otherwise "".
func mergeParts(a, b final.Part) string {
	if a.Name != "" && b.Name != "" && a.Name != b.Name {
		return ""
	}
	if merged := mergeInOrder(a.Text, b.Text, b.Or); merged != "" {
		return merged
	}
	if merged := mergeInOrder(b.Text, a.Text, b.Or); merged != "" {
		return merged
	}
	if Same(withoutBold(b.Text), withoutBold(a.Text)) {
		return a.Text
	}
	return ""
}

// mergeInOrder merges an exact value with its rounding, or an option's letter with its value. Otherwise it
// returns "". Alternatives, which the reply joined with "or", are never a letter and its value.
func mergeInOrder(first, second string, areAlternatives bool) string {
	if isRoundedTo(first, second) {
		return first + ` \approx ` + second
	}
	letter, rest := choiceOf(normalise(first))
	otherLetter, _ := choiceOf(normalise(second))
	isCapitalAlone := letter != "" && rest == "" && first != strings.ToLower(first)
	if isCapitalAlone && otherLetter == "" && !areAlternatives {
		return "(" + letter + ") " + second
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

// boldMarks matches a ** that does not stand between two operands.
var boldMarks = lazy.Regexp(`(^|[^\w)}])\*\*|\*\*($|[^\w(\\{-])`)

// withoutBold takes off Markdown's emphasis, and leaves the power in 2**3.
func withoutBold(text string) string {
	if !strings.Contains(text, "**") {
		return text
	}
	return boldMarks().ReplaceAllString(text, "$1$2")
}
