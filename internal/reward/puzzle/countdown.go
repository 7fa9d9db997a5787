package puzzle

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// plainOperators turns the operators of LaTeX and Unicode into + - * /, and drops the delimiters of math and code.
var plainOperators = strings.NewReplacer(
	`\times`, "*", `\cdot`, "*", "×", "*", "·", "*", " x ", " * ",
	`\div`, "/", "÷", "/",
	"−", "-",
	`\dfrac`, `\frac`,
	`\left`, "", `\right`, "",
	`\(`, " ", `\)`, " ", `\[`, " ", `\]`, " ", "$", " ", "`", " ",
)

// expressions returns the arithmetic expressions in a text. An expression is a run of words that are numbers,
// operators or brackets, with at least one digit and one operation. It ends at any other word, at punctuation, or at
// the end of its line.
func expressions(text string) []string {
	var found, run []string
	endRun := func() {
		expression := strings.Trim(strings.Join(run, " "), "*.,;: ")
		run = nil
		hasOperation := strings.ContainsAny(expression, "+-*/") || strings.Contains(expression, `\frac`)
		if hasOperation && countDigits(expression) > 0 {
			found = append(found, expression)
		}
	}
	for line := range strings.Lines(plainOperators.Replace(text)) {
		for word := range strings.FieldsSeq(line) {
			isProse := countDigits(word) == 0 && strings.Trim(word, "+-*/=()[]{}^!.,") != ""
			if isProse {
				endRun()
				continue
			}
			run = append(run, word)
			if strings.ContainsAny(word[len(word)-1:], ".,;:") {
				endRun()
			}
		}
		endRun()
	}
	return found
}

// Countdown checks that a reply's answer makes target from all the numbers, each used once.
// If the answer is an equation, every side must equal target, and one side must use each number once.
func Countdown(reply final.Reply, numbers []int64, target int64) Result {
	expression, err := findAnswer(reply, "expression", expressions)
	if err != nil {
		return Result{Reason: err.Error()}
	}
	wanted := slices.Sorted(slices.Values(numbers))
	result := Result{Extracted: expression, Reason: "the expression does not use each number exactly once"}
	for side := range strings.SplitSeq(expression, "=") {
		value, used, err := evaluate(side)
		if err != nil {
			return Result{Extracted: expression, Reason: err.Error()}
		}
		if value.Cmp(big.NewRat(target, 1)) != 0 {
			reason := fmt.Sprintf("the expression gives %.40s, not %d", value.RatString(), target)
			return Result{Extracted: expression, Reason: reason}
		}
		slices.Sort(used)
		if slices.Equal(used, wanted) {
			result.Correct = true
			result.Extracted = strings.ReplaceAll(side, " ", "")
			result.Reason = "the expression makes the target"
		}
	}
	return result
}

// evaluate returns the exact value of an expression, and the numbers in it.
func evaluate(expression string) (value *big.Rat, used []int64, err error) {
	e := evaluator{rest: expression}
	value = e.sum()
	if e.err == nil && strings.TrimSpace(e.rest) != "" {
		return nil, nil, errSyntax
	}
	return value, e.used, e.err
}

var errSyntax = errors.New("the expression may hold only whole numbers, + - * / between them, and brackets")

// An evaluator computes an expression by recursive descent. After its first error it reads nothing more,
// and the values that it returns mean nothing.
type evaluator struct {
	rest string  // the text that is still unread
	used []int64 // the numbers read so far
	err  error
}

func (e *evaluator) fail(err error) *big.Rat {
	if e.err == nil {
		e.err = err
	}
	e.rest = ""
	return new(big.Rat)
}

// take consumes an operator or a bracket if it comes next, and reports whether it did.
func (e *evaluator) take(token string) (found bool) {
	e.rest, found = strings.CutPrefix(strings.TrimLeft(e.rest, " "), token)
	return found
}

func (e *evaluator) sum() *big.Rat {
	value := e.product()
	for {
		switch {
		case e.take("+"):
			value.Add(value, e.product())
		case e.take("-"):
			value.Sub(value, e.product())
		default:
			return value
		}
	}
}

func (e *evaluator) product() *big.Rat {
	value := e.operand()
	for {
		switch {
		case e.take("*"):
			value.Mul(value, e.operand())
		case e.take("/"):
			value = e.divide(value, e.operand())
		default:
			return value
		}
	}
}

func (e *evaluator) divide(a, b *big.Rat) *big.Rat {
	if b.Sign() == 0 {
		return e.fail(errors.New("the expression divides by 0"))
	}
	return a.Quo(a, b)
}

// operand reads a whole number, an expression in brackets, or \frac{...}{...}.
func (e *evaluator) operand() *big.Rat {
	for _, pair := range []string{"()", "[]", "{}"} {
		if e.take(pair[:1]) {
			return e.sumUntil(pair[1:])
		}
	}
	if e.take(`\frac{`) {
		numerator := e.sumUntil("}")
		if !e.take("{") {
			return e.fail(errSyntax)
		}
		return e.divide(numerator, e.sumUntil("}"))
	}
	after := strings.TrimLeftFunc(e.rest, isDigit)
	n, err := strconv.ParseInt(e.rest[:len(e.rest)-len(after)], 10, 64)
	if err != nil {
		return e.fail(errSyntax)
	}
	e.rest = after
	e.used = append(e.used, n)
	return big.NewRat(n, 1)
}

// sumUntil reads a sum and the bracket that closes it.
func (e *evaluator) sumUntil(closing string) *big.Rat {
	value := e.sum()
	if !e.take(closing) {
		return e.fail(errSyntax)
	}
	return value
}
