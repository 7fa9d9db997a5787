package code

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var errNotCases = errors.New("it is not JSON with lists of inputs and outputs")

// A testCase is one item of a list of cases. Each data set has its own way to say that a case is a call.
type testCase struct {
	Input, Output json.RawMessage
	Type          string          // function_call or stdin_stdout, from PrimeIntellect
	Function      string          `json:"fn_name"`
	TestType      string          // functional or stdin, from LiveCodeBench
	Metadata      json.RawMessage // DeepCoder copies LiveCodeBench's metadata into each case
}

// A caseSet is a JSON object that holds tests: as Inputs and Outputs, as Cases, or as Python in Functional.
type caseSet struct {
	Inputs, Outputs []json.RawMessage
	Function        string          `json:"fn_name"`
	Cases           json.RawMessage `json:"test_cases"`
	Language        string
	Functional      string // tests as Python source
}

// readCases reads tests from a JSON object or list. Function is the function to call according to the row's other
// columns, or "".
func readCases(text, function string) (*Tests, error) {
	if text[0] == '[' {
		return readCaseList([]byte(text), function)
	}
	var set caseSet
	if json.Unmarshal([]byte(text), &set) != nil {
		return nil, errNotCases
	}
	function = cmp.Or(set.Function, function)
	switch {
	case set.Language != "" && !strings.HasPrefix(strings.ToLower(set.Language), "py"):
		return nil, fmt.Errorf("they are for %s, and only Python can be run", clip(set.Language, maxQuotedText))
	case set.Functional != "":
		return &Tests{Source: set.Functional}, nil
	case set.Inputs == nil && set.Cases != nil:
		return readCaseList(unquoted(set.Cases), function)
	}
	return validateCases(&Tests{Entry: function, Inputs: set.Inputs, Outputs: set.Outputs})
}

// readCaseList reads a list of cases, or of assert statements.
func readCaseList(list []byte, function string) (*Tests, error) {
	var statements []string
	if json.Unmarshal(list, &statements) == nil && slices.ContainsFunc(statements, checksResult.MatchString) {
		return &Tests{Source: strings.Join(statements, "\n")}, nil
	}
	var cases []testCase
	if json.Unmarshal(list, &cases) != nil {
		return nil, errNotCases
	}
	return fromCases(cases, function)
}

// fromCases turns a list of cases into Tests. The cases must all call one function, or all use stdin.
func fromCases(cases []testCase, function string) (*Tests, error) {
	tests := &Tests{}
	for i, c := range cases {
		if c.Input == nil || c.Output == nil {
			return nil, errors.New("a case lacks its input or its output")
		}
		entry, err := c.entry(function)
		if err != nil {
			return nil, err
		}
		if i > 0 && entry != tests.Entry {
			return nil, errors.New("its cases do not all call the same function")
		}
		tests.Entry = entry
		tests.Inputs = append(tests.Inputs, c.Input)
		tests.Outputs = append(tests.Outputs, c.Output)
	}
	return validateCases(tests)
}

// entry returns the function that a case calls, or "" if the case's input is for stdin.
func (c testCase) entry(rowFunction string) (string, error) {
	function := cmp.Or(c.Function, functionIn(c.Metadata), rowFunction)
	kind := cmp.Or(c.TestType, c.Type)
	switch kind {
	case "stdin", "stdin_stdout":
		return "", nil
	case "functional", "function_call":
		if function == "" {
			return "", errors.New("a case is a call, but neither fn_name nor metadata.func_name names the function")
		}
	}
	return function, nil
}

// validateCases returns tests, or an error if their inputs and outputs do not pair up or a silent program would pass.
func validateCases(tests *Tests) (*Tests, error) {
	if len(tests.Inputs) == 0 || len(tests.Inputs) != len(tests.Outputs) {
		return nil, fmt.Errorf("it has %d inputs and %d outputs", len(tests.Inputs), len(tests.Outputs))
	}
	printsSomething := func(output json.RawMessage) bool { return strings.TrimSpace(caseText(output)) != "" }
	if tests.onStdin() && !slices.ContainsFunc(tests.Outputs, printsSomething) {
		return nil, errors.New("every output is empty, so a program that does nothing would pass")
	}
	return tests, nil
}

// functionIn returns the func_name in LiveCodeBench's metadata. Other data sets have other metadata.
func functionIn(metadata json.RawMessage) string {
	var fields struct {
		Function string `json:"func_name"`
	}
	if json.Unmarshal(unquoted(metadata), &fields) != nil {
		return ""
	}
	return fields.Function
}

// unquoted returns the JSON inside a JSON string, and any other value as it is.
func unquoted(value json.RawMessage) []byte {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return []byte(text)
	}
	return value
}

// caseText returns a case's stdin or stdout, which APPS has as text, a list of lines or a bare number.
func caseText(raw json.RawMessage) string {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return text
	}
	var lines []json.RawMessage
	if json.Unmarshal(raw, &lines) != nil {
		return string(raw)
	}
	var joined strings.Builder
	for _, line := range lines {
		joined.WriteString(strings.TrimSuffix(caseText(line), "\n") + "\n")
	}
	return joined.String()
}
