package mathanswer

import (
	"math/big"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/formula"
)

var (
	wholeNumbers = lazy.Regexp(`\d+`)
	// What comes right before an expression that a question wants worked out.
	request = lazy.Regexp(`(?i)(?:compute|evaluate|calculate|simplify|expand|factor(?:ize|ise)?|express|` +
		`rationali[sz]e|whatis|valueof|find)[\pL:,]{0,40}$`)
)

// repeats reports whether an answer only gives the question back: "12 + 30" to "What is 12 + 30?".
// It has the right value, and a model that was paid for it would learn to do no work.
func repeats(question string, got, gold reading, written *formula.Formula) bool {
	if operands := written.Operands(); operands != nil && gold.quantity != nil {
		given := wholeNumbers().FindAllString(question, -1)
		if !slices.ContainsFunc(operands, func(operand string) bool { return !slices.Contains(given, operand) }) {
			return true
		}
	}
	if !written.IsExpression() || got.quantity != nil {
		return false
	}
	before, after, found := strings.Cut(asText(normalise(question)), asText(got.text))
	return found && request().MatchString(before) && (after == "" || !strings.ContainsAny(after[:1], `+-*/^_\({0123456789`))
}

var (
	// An area, a limit, a derivative, an integral, a probability, an extreme or a quantity of chemistry.
	namedQuantity = lazy.Regexp(`^(?:\[[A-Z]{3,}\]|[A-Z]_\{(?:\\[a-z]+|[△▵])?[A-Z]{3,}\}|\\(?:lim|max|min)_\{[^{}]+\}[^=]+|` +
		`[A-Z]\^\{-1\}|(?:\\(?:mathbf|vec)\{?[a-z]\}?|[a-z])\\times(?:\\(?:mathbf|vec)\{?[a-z]\}?|[a-z])|` +
		`\\int[^=]+d[a-z]|pO?H|pK_?\{?[ab]\}?|(?:\\Delta|Δ)[A-Z]°?(?:_\{?[a-z]+\}?)?°?|` +
		`\\frac\{d[a-zA-Z]\}\{d[a-z]\}|d[a-z]/d[a-z]|(?:P|E|Var|\\Pr|\\det|\\max|\\min|\\mathbb\{[PE]\})[(\[][^()\[\]]+[)\]])$`)
	// What may end the expression that a question asks for.
	endOfRequest = lazy.Regexp(`^(?:$|[.?,;]|\pL{2})`)
)

// withoutLabel takes "[ABC] =" off an answer, and "a + b =" if that is what the question asks for.
func withoutLabel(answer, question string) (value string, found bool) {
	left, value, _ := strings.Cut(answer, "=")
	if value == "" {
		return "", false
	}
	left = asText(normalise(left))
	if left == "" {
		return "", false
	}
	if namedQuantity().MatchString(left) {
		return value, !strings.Contains(value, "=") || !strings.ContainsAny(value, ",;")
	}
	if question == "" || strings.Contains(value, "=") && strings.ContainsAny(value, ",;") {
		return "", false
	}
	question = asText(normalise(question))
	at := strings.LastIndex(question, left)
	if at < 0 {
		return "", false
	}
	return value, request().MatchString(question[max(0, at-64):at]) && endOfRequest().MatchString(question[at+len(left):])
}

var scaleInQuestion = lazy.Regexp(`(?i)\b(?:in|many) ((?:hundred|thousand|million|billion|dozen|quarter)s?)\b|` +
	`(?:多少|单位[:：为是]? ?|_ ?)([万亿])`)

// isInScaleOfQuestion accepts "3 million" for the gold 3, where the question wants its answer in millions.
func isInScaleOfQuestion(got, gold *big.Rat, question string) bool {
	m := scaleInQuestion().FindStringSubmatch(question)
	if m == nil {
		return false
	}
	scale, _ := suffixAt(m[1] + m[2])
	return new(big.Rat).Mul(gold, scale.factor).Cmp(got) == 0
}

// asksForMolarity reports whether the M of "0.5 M" can be no million.
func asksForMolarity(question string) bool {
	return strings.Contains(question, "molar") || strings.Contains(question, "concentration")
}
