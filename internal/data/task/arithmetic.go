package task

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

var arithmeticTask = newEntry("arithmetic", "sums, differences and products of two whole numbers",
	func() generator { return &arithmetic{} })

// arithmetic asks questions such as "What is 7 + 21?".
type arithmetic struct {
	operators       string
	maxTerm         int
	maxFirstFactor  int
	maxSecondFactor int

	// weightedOperators repeats each chosen operator by its weight, so that a uniform draw from it is weighted.
	weightedOperators string
}

const (
	allOperators    = "+-*"
	smallestOperand = 2 // 0 and 1 ask for no arithmetic
	largestOperand  = 1_000_000_000
)

// operatorWeights roughly follow how many different problems each operator has with the default settings.
var operatorWeights = map[rune]int{'+': 6, '-': 3, '*': 1}

func (a *arithmetic) Settings() []method.Setting {
	operand := func(field *int, name string, defaultValue int, help string) method.Setting {
		return method.Int(field, name, defaultValue, help).Min(smallestOperand).Max(largestOperand)
	}
	return []method.Setting{
		method.String(&a.operators, "ops", allOperators, "which of + - * to use"),
		operand(&a.maxTerm, "max", 40, "the largest number in a sum or a difference"),
		operand(&a.maxFirstFactor, "factor", 20, "the largest first factor of a product"),
		operand(&a.maxSecondFactor, "times", 12, "the largest second factor of a product"),
	}
}

func (a *arithmetic) Init() error {
	if a.operators == "" || strings.Trim(a.operators, allOperators) != "" {
		return fmt.Errorf("ops must be some of %s, not %q", allOperators, a.operators)
	}
	for _, operator := range allOperators {
		if strings.ContainsRune(a.operators, operator) {
			a.weightedOperators += strings.Repeat(string(operator), operatorWeights[operator])
		}
	}
	return nil
}

func (a *arithmetic) draw(r *random.Stream) problem {
	operator := a.weightedOperators[r.Below(int64(len(a.weightedOperators)))]
	maxLeft := a.maxTerm
	maxRight := a.maxTerm
	if operator == '*' {
		maxLeft = a.maxFirstFactor
		maxRight = a.maxSecondFactor
	}
	left := r.Between(smallestOperand, int64(maxLeft))
	right := r.Between(smallestOperand, int64(maxRight))

	var result int64
	switch operator {
	case '+':
		result = left + right
	case '-':
		if left < right { // no difference is negative
			left, right = right, left
		}
		result = left - right
	case '*':
		result = left * right
	}
	expression := fmt.Sprintf("%d %c %d", left, operator, right)
	return problem{
		key:      fmt.Sprintf("%d %c %d", max(left, right), operator, min(left, right)),
		question: "What is " + expression + "?",
		columns: func() format.Object {
			answer := strconv.FormatInt(result, 10)
			level := len(answer)
			if operator == '*' {
				level++
			}
			return format.Object{
				{Name: "answer", Value: answer},
				{Name: "solution", Value: expression + " = " + answer},
				{Name: "level", Value: min(level, levels)},
			}
		},
	}
}
