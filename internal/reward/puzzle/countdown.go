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

var plainSigns = strings.NewReplacer(
	`\times`, "*", `\cdot`, "*", "×", "*", "·", "*", " x ", " * ", `\div`, "/", "÷", "/", "−", "-", `\dfrac`, `\frac`,
	`\left`, "", `\right`, "", `\(`, " ", `\)`, " ", `\[`, " ", `\]`, " ", "$", " ", "`", " ")

// expressions returns each run of words that are numbers or signs, if it has a digit and an operation.
func expressions(text string) []string {
	var found, run []string
	end := func() {
		expression := strings.Trim(strings.Join(run, " "), "*.,;: ")
		if run = nil; digits(expression) > 0 && (strings.ContainsAny(expression, "+-*/") || strings.Contains(expression, `\frac`)) {
			found = append(found, expression)
		}
	}
	for line := range strings.Lines(plainSigns.Replace(text)) {
		for word := range strings.FieldsSeq(line) {
			if digits(word) == 0 && strings.Trim(word, "+-*/=()[]{}^!.,") != "" {
				end()
				continue
			}
			if run = append(run, word); strings.ContainsAny(word[len(word)-1:], ".,;:") {
				end()
			}
		}
		end()
	}
	return found
}

// Countdown checks that a reply's answer makes target from all the numbers, each used once.
// In an equation one side must do so, and every side must equal target.
func Countdown(reply final.Reply, numbers []int64, target int64) Result {
	expression, err := find(reply, "expression", expressions)
	if err != nil {
		return Result{Reason: err.Error()}
	}
	result := Result{Extracted: expression, Reason: "the expression does not use each number exactly once"}
	usesAll := false
	for side := range strings.SplitSeq(expression, "=") {
		p := parser{rest: side}
		value := p.sum()
		switch {
		case p.err != nil:
			return Result{Extracted: expression, Reason: p.err.Error()}
		case strings.TrimSpace(p.rest) != "":
			return Result{Extracted: expression, Reason: errSyntax.Error()}
		case value.Cmp(big.NewRat(target, 1)) != 0:
			return Result{Extracted: expression, Reason: fmt.Sprintf("the expression gives %.40s, not %d", value.RatString(), target)}
		}
		if slices.Sort(p.used); slices.Equal(p.used, slices.Sorted(slices.Values(numbers))) {
			usesAll, result.Extracted = true, strings.ReplaceAll(side, " ", "")
		}
	}
	if usesAll {
		result.Correct, result.Reason = true, "the expression makes the target"
	}
	return result
}

var errSyntax = errors.New("the expression may hold only whole numbers, + - * / between them, and brackets")

// A parser evaluates exactly. After an error it reads nothing more, and its values mean nothing.
type parser struct {
	rest string
	used []int64
	err  error
}

func (p *parser) fail(err error) *big.Rat {
	if p.err == nil {
		p.err = err
	}
	p.rest = ""
	return new(big.Rat)
}

func (p *parser) take(sign string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, " "), sign)
	return found
}

func (p *parser) sum() *big.Rat {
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

func (p *parser) product() *big.Rat {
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

func (p *parser) divide(a, b *big.Rat) *big.Rat {
	if b.Sign() == 0 {
		return p.fail(errors.New("the expression divides by 0"))
	}
	return a.Quo(a, b)
}

func (p *parser) operand() *big.Rat {
	for _, pair := range []string{"()", "[]", "{}"} {
		if p.take(pair[:1]) {
			return p.until(pair[1:])
		}
	}
	if p.take(`\frac{`) {
		numerator := p.until("}")
		if !p.take("{") {
			return p.fail(errSyntax)
		}
		return p.divide(numerator, p.until("}"))
	}
	after := strings.TrimLeftFunc(p.rest, isDigit)
	n, err := strconv.ParseInt(p.rest[:len(p.rest)-len(after)], 10, 64)
	if err != nil {
		return p.fail(errSyntax)
	}
	p.rest, p.used = after, append(p.used, n)
	return big.NewRat(n, 1)
}

func (p *parser) until(closing string) *big.Rat {
	if value := p.sum(); p.take(closing) {
		return value
	}
	return p.fail(errSyntax)
}
