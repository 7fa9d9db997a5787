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

// plainSigns turns the operators of LaTeX and Unicode into + - * /, and drops the delimiters of math and code.
var plainSigns = strings.NewReplacer(
	`\times`, "*", `\cdot`, "*", "×", "*", "·", "*", " x ", " * ",
	`\div`, "/", "÷", "/",
	"−", "-",
	`\dfrac`, `\frac`,
	`\left`, "", `\right`, "",
	`\(`, " ", `\)`, " ", `\[`, " ", `\]`, " ", "$", " ", "`", " ",
)

// expressions returns the arithmetic expressions in a text. One is a run of words that are numbers or signs,
// with at least one digit and one operation. It ends at any other word, at punctuation, and with its line.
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
	for line := range strings.Lines(plainSigns.Replace(text)) {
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
// In an equation one side must do so, and every side must equal target.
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
	p := evaluator{rest: expression}
	value = p.sum()
	if p.err == nil && strings.TrimSpace(p.rest) != "" {
		return nil, nil, errSyntax
	}
	return value, p.used, p.err
}

var errSyntax = errors.New("the expression may hold only whole numbers, + - * / between them, and brackets")

// An evaluator computes an expression by recursive descent. After its first error it reads nothing more,
// and the values that it returns mean nothing.
type evaluator struct {
	rest string  // the text that is still unread
	used []int64 // the numbers so far
	err  error
}

func (p *evaluator) fail(err error) *big.Rat {
	if p.err == nil {
		p.err = err
	}
	p.rest = ""
	return new(big.Rat)
}

// take consumes a sign if it comes next, and reports whether it did.
func (p *evaluator) take(sign string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, " "), sign)
	return found
}

func (p *evaluator) sum() *big.Rat {
	value := p.product()
	for {
		switch {
		case p.take("+"):
			value.Add(value, p.product())
		case p.take("-"):
			value.Sub(value, p.product())
		default:
			return value
		}
	}
}

func (p *evaluator) product() *big.Rat {
	value := p.operand()
	for {
		switch {
		case p.take("*"):
			value.Mul(value, p.operand())
		case p.take("/"):
			value = p.divide(value, p.operand())
		default:
			return value
		}
	}
}

func (p *evaluator) divide(a, b *big.Rat) *big.Rat {
	if b.Sign() == 0 {
		return p.fail(errors.New("the expression divides by 0"))
	}
	return a.Quo(a, b)
}

// operand reads a whole number, an expression in brackets, or \frac{...}{...}.
func (p *evaluator) operand() *big.Rat {
	for _, pair := range []string{"()", "[]", "{}"} {
		if p.take(pair[:1]) {
			return p.sumUntil(pair[1:])
		}
	}
	if p.take(`\frac{`) {
		numerator := p.sumUntil("}")
		if !p.take("{") {
			return p.fail(errSyntax)
		}
		return p.divide(numerator, p.sumUntil("}"))
	}
	after := strings.TrimLeftFunc(p.rest, isDigit)
	n, err := strconv.ParseInt(p.rest[:len(p.rest)-len(after)], 10, 64)
	if err != nil {
		return p.fail(errSyntax)
	}
	p.rest = after
	p.used = append(p.used, n)
	return big.NewRat(n, 1)
}

// sumUntil reads a sum and the bracket that closes it.
func (p *evaluator) sumUntil(closing string) *big.Rat {
	value := p.sum()
	if !p.take(closing) {
		return p.fail(errSyntax)
	}
	return value
}
