package task

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/method"
)

var arithmeticSettings = []method.Setting{
	method.String("ops", "+-*", "which of + - * to use"),
	method.Int("max", 40, "the largest number in a sum or a difference"),
	method.Int("factor", 20, "the largest first factor of a product"),
	method.Int("times", 12, "the largest second factor of a product"),
}

const (
	smallestOperand = 2 // 0 and 1 ask for no arithmetic
	largestOperand  = 1_000_000_000
)

// operatorShares follows how many different problems each has with the default settings.
var operatorShares = map[rune]int{'+': 6, '-': 3, '*': 1}

func newArithmetic(v method.Values) (generator, error) {
	if err := within(v, smallestOperand, largestOperand, "max", "factor", "times"); err != nil {
		return nil, err
	}
	ops := v.String("ops")
	if ops == "" || strings.Trim(ops, "+-*") != "" {
		return nil, fmt.Errorf("ops must be some of +-*, not %q", ops)
	}
	var urn string
	for _, op := range "+-*" {
		if strings.ContainsRune(ops, op) {
			urn += strings.Repeat(string(op), operatorShares[op])
		}
	}
	term, factor, times := int64(v.Int("max")), int64(v.Int("factor")), int64(v.Int("times"))
	return func(r *random.Stream) problem {
		op := urn[r.Below(int64(len(urn)))]
		highA, highB := term, term
		if op == '*' {
			highA, highB = factor, times
		}
		a, b := r.Between(smallestOperand, highA), r.Between(smallestOperand, highB)
		var answer int64
		switch op {
		case '+':
			answer = a + b
		case '-':
			a, b = max(a, b), min(a, b)
			answer = a - b
		case '*':
			answer = a * b
		}
		return problem{
			key:      fmt.Sprintf("%d %c %d", max(a, b), op, min(a, b)),
			question: fmt.Sprintf("What is %d %c %d?", a, op, b),
			columns: func() format.Object {
				// The level is how many digits the answer has, and one more for a product.
				text := strconv.FormatInt(answer, 10)
				level := min(levels, len(text)+strings.Count(string(op), "*"))
				return format.Object{{Name: "answer", Value: text}, {Name: "solution", Value: fmt.Sprintf("%d %c %d = %s", a, op, b, text)}, {Name: "level", Value: level}}
			},
		}
	}, nil
}
