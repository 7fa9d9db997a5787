package mathanswer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/verifier/formula"
)

var (
	wholeNumbers = regexp.MustCompile(`\d+`)
	// What comes right before an expression that a question wants worked out.
	request = regexp.MustCompile(`(?i)(?:compute|evaluate|calculate|simplify|expand|factor(?:ize|ise)?|express|rationali[sz]e|whatis|valueof|find)[\pL:,]{0,40}$`)
)

// repeats reports whether an answer only gives the question back: "12 + 30" to "What is 12 + 30?".
// It has the right value, and a model that was paid for it would learn to do no work.
func repeats(question string, got, gold reading, written *formula.Formula) bool {
	if operands := written.Operands(); operands != nil && gold.quantity != nil {
		given := wholeNumbers.FindAllString(question, -1)
		if !slices.ContainsFunc(operands, func(operand string) bool { return !slices.Contains(given, operand) }) {
			return true
		}
	}
	if !written.IsExpression() || got.quantity != nil {
		return false
	}
	before, after, found := strings.Cut(asText(normalise(question)), asText(got.text))
	return found && request.MatchString(before) && (after == "" || !strings.ContainsAny(after[:1], `+-*/^_\({0123456789`))
}

var (
	// A length, an area or a limit.
	namedQuantity = regexp.MustCompile(`^(?:\|[A-Z]{2}\||\[[A-Z]{3,}\]|[A-Z]_\{(?:\\[a-z]+|[△▵])?[A-Z]{3,}\}|\\lim_\{[^{}]+\}[^=]+)$`)
	// What may end the expression that a question asks for.
	endOfRequest = regexp.MustCompile(`^(?:$|[.?,;]|\pL{2})`)
)

// withoutLabel takes "|AB| =" off an answer, and "a + b =" if that is what the question asks for.
func withoutLabel(answer, question string) (value string, found bool) {
	left, value, _ := strings.Cut(answer, "=")
	if left = asText(normalise(left)); left == "" || value == "" {
		return "", false
	} else if namedQuantity.MatchString(left) {
		return value, true
	}
	question = asText(normalise(question))
	at := strings.LastIndex(question, left)
	return value, at >= 0 && request.MatchString(question[max(0, at-64):at]) && endOfRequest.MatchString(question[at+len(left):])
}
