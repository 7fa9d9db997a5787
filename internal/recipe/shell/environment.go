package shell

import (
	"fmt"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

// An Environment holds the variables whose values are known before a script runs.
type Environment map[string]string

// Expand returns the value of a word. It fails if the word runs a command or reads an unknown variable.
func (e Environment) Expand(word *syntax.Word) (string, error) {
	var pairs []string
	for _, name := range Variables(word) {
		value, known := e[name]
		if !known {
			return "", fmt.Errorf("the value of $%s is not known before the script runs", name)
		}
		pairs = append(pairs, name+"="+value)
	}
	return expand.Literal(&expand.Config{Env: expand.ListEnviron(pairs...)}, word)
}

// ExpandAll returns the value of each word.
func (e Environment) ExpandAll(words []*syntax.Word) ([]string, error) {
	var values []string
	for _, word := range words {
		value, err := e.Expand(word)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// Assign applies a statement such as NAME=VALUE to the environment, and ignores any other statement. If the new value
// cannot be computed before the script runs, Assign deletes the variable.
func (e Environment) Assign(statement *syntax.Stmt) {
	call, isCall := statement.Cmd.(*syntax.CallExpr)
	if !isCall || len(call.Args) > 0 {
		return
	}
	for _, assignment := range call.Assigns {
		name := assignment.Name.Value
		value, err := e.Expand(&syntax.Word{Parts: partsOf(assignment.Value)})
		if err != nil || assignment.Append || assignment.Array != nil {
			delete(e, name)
			continue
		}
		e[name] = value
	}
}

// partsOf returns the parts of a word. The parser represents the empty value in NAME= by a nil word.
func partsOf(word *syntax.Word) []syntax.WordPart {
	if word == nil {
		return nil
	}
	return word.Parts
}

// Decide evaluates the condition of an if, provided that it is [[ A ]], [[ -z A ]], [[ A == B ]] or [[ A != B ]]
// over known variables. Any other condition is not decided.
func (e Environment) Decide(condition []*syntax.Stmt) (holds, decided bool) {
	if len(condition) != 1 || condition[0].Negated {
		return false, false
	}
	test, isTest := condition[0].Cmd.(*syntax.TestClause)
	if !isTest {
		return false, false
	}
	switch test := test.X.(type) {
	case *syntax.Word:
		value, known := e.operand(test)
		return value != "", known
	case *syntax.UnaryTest:
		value, known := e.operand(test.X)
		return value == "", known && test.Op == syntax.TsEmpStr
	case *syntax.BinaryTest:
		return e.compare(test)
	}
	return false, false
}

func (e Environment) compare(test *syntax.BinaryTest) (holds, decided bool) {
	left, leftKnown := e.operand(test.X)
	right, rightKnown := e.operand(test.Y)
	if !leftKnown || !rightKnown || pattern.HasMeta(right, 0) {
		return false, false
	}
	switch test.Op {
	case syntax.TsMatch:
		return left == right, true
	case syntax.TsNoMatch:
		return left != right, true
	}
	return false, false
}

func (e Environment) operand(expression syntax.TestExpr) (value string, known bool) {
	word, isWord := expression.(*syntax.Word)
	if !isWord {
		return "", false
	}
	value, err := e.Expand(word)
	return value, err == nil
}
