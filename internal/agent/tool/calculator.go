package tool

import (
	"encoding/json"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/formula"
)

// calculator evaluates arithmetic with the parser of the math verifier, so it runs no code.
type calculator struct{}

var calculatorMethod = method.Entry[Tool]{
	Name:    "calculator",
	Summary: "computes the value of an expression",
	New:     func() Tool { return calculator{} },
}

var calculatorSignature = signature{name: "calculator", description: "Computes an expression.", parameter: "expression"}

const maxExpressionBytes = 1000

func (calculator) Info() Info { return calculatorSignature.info() }

func (calculator) Call(arguments json.RawMessage, _ *format.Batch) (Result, error) {
	expression, ok := calculatorSignature.argument(arguments)
	if !ok {
		return calculatorSignature.usage(), nil
	}
	if len(expression) > maxExpressionBytes {
		return Failure("the expression is too long"), nil
	}
	return calculate(expression), nil
}

func calculate(expression string) Result {
	value, err := formula.Calculate(expression)
	if err != nil {
		return Failure(err.Error())
	}
	return Result{Text: value}
}
