package mathanswer

import (
	"math/big"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/formula"
)

// This file uses the text of the problem to refuse an answer, or to resolve an ambiguity in it.

var (
	wholeNumbers = lazy.Regexp(`\d+`)
	// request matches the words before an expression that a question wants worked out. It expects no spaces.
	request = lazy.Regexp(`(?i)(?:compute|evaluate|calculate|simplify|expand|factor(?:ize|ise)?|express|` +
		`rationali[sz]e|whatis|valueof|find)[\pL:,]{0,40}$`)
)

// repeatsQuestion reports whether an answer only restates the question, as "12 + 30" does for "What is 12 + 30?".
// It has the right value, but a model that was rewarded for it would learn to do no work.
func repeatsQuestion(question string, got, gold parsedAnswer, written *formula.Formula) bool {
	operands := written.Operands()
	if operands != nil && gold.quantity != nil && containsAll(wholeNumbers().FindAllString(question, -1), operands) {
		return true
	}
	if !written.IsExpression() || got.quantity != nil {
		return false
	}
	before, after, found := strings.Cut(asText(normalise(question)), asText(got.text))
	expressionGoesOn := after != "" && strings.ContainsAny(after[:1], `+-*/^_\({0123456789`)
	return found && request().MatchString(before) && !expressionGoesOn
}

func containsAll(all, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(item string) bool { return !slices.Contains(all, item) })
}

// vectorName matches a, \vec{a} and \mathbf{a}.
const vectorName = `(?:\\(?:mathbf|vec)\{?[a-z]\}?|[a-z])`

var (
	// namedQuantity matches a left side that only names the value. It expects no spaces.
	namedQuantity = lazy.Regexp(`^(?:` +
		`\[[A-Z]{3,}\]|[A-Z]_\{(?:\\[a-z]+|[△▵])?[A-Z]{3,}\}|` + // the areas [ABC] and S_{ABC}
		`\\(?:lim|max|min)_\{[^{}]+\}[^=]+|` + // \lim_{x\to0}f(x)
		`[A-Z]\^\{-1\}|` + // A^{-1}
		vectorName + `\\times` + vectorName + `|` + // a\times b
		`\\int[^=]+d[a-z]|` + // \int xdx
		`pO?H|pK_?\{?[ab]\}?|(?:\\Delta|Δ)[A-Z]°?(?:_\{?[a-z]+\}?)?°?|` + // pH, pK_a and ΔH
		`\\frac\{d[a-zA-Z]\}\{d[a-z]\}|d[a-z]/d[a-z]|` + // dy/dx
		`(?:P|E|Var|\\Pr|\\det|\\max|\\min|\\mathbb\{[PE]\})[(\[][^()\[\]]+[)\]]` + // P(A) and \det(A)
		`)$`)
	// endOfRequest matches what may follow the expression that a question asks for.
	endOfRequest = lazy.Regexp(`^(?:$|[.?,;]|\pL{2})`)
)

// withoutLabel removes "[ABC] =" from an answer, and also "a + b =" if that is what the question asks for.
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
	before := question[max(0, at-contextBytes):at]
	after := question[at+len(left):]
	return value, request().MatchString(before) && endOfRequest().MatchString(after)
}

// scaleInQuestion matches "in millions" and "how many dozen", with the scale as a group.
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

// asksForMolarity reports whether the M of "0.5 M" means molar, and not million.
func asksForMolarity(question string) bool {
	return strings.Contains(question, "molar") || strings.Contains(question, "concentration")
}
