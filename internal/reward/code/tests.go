package code

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// Tests are the tests of one problem, in one of three forms:
//
//   - Python code, in Source;
//   - calls of the function Entry, with their arguments in Inputs and their results in Outputs;
//   - without Source and Entry, runs of the program, with stdin in Inputs and stdout in Outputs.
type Tests struct {
	Source          string
	Entry           string // a function's name or, with Source, also a method such as Solution().add
	Prompt          string // code that ends with the signature of Entry, for a reply to continue
	Preamble        string // imports and helpers for both the tests and the program; unused if Prompt is set
	Inputs, Outputs []json.RawMessage
}

func (t *Tests) onStdin() bool { return t.Source == "" && t.Entry == "" }

// function returns the name that a solution must define, such as add for Solution().add.
func (t *Tests) function() string { return t.Entry[strings.LastIndexByte(t.Entry, '.')+1:] }

var (
	// sourceColumns hold Python.
	sourceColumns = []string{"test", "test_code"}
	// splitColumns hold LiveCodeBench's public and private cases. A program must pass both.
	splitColumns = []string{"public_test_cases", "private_test_cases"}
	// caseColumns hold inputs and outputs, or Python. In verl's data the tests are in reward_model.ground_truth.
	caseColumns = []string{
		"input_output", "test_cases", "tests", "unit_tests", "verification_info", "answer", "ground_truth", "reward_model",
	}
	// promptColumns may hold the code that a solution continues. When the prompts stage wraps that code
	// in a request, it keeps the original as data_prompt. The last two columns are BigCodeBench's.
	promptColumns = []string{"data_prompt", "prompt", "complete_prompt", "code_prompt"}
)

// Columns lists the columns in which a row may have its tests.
var Columns = slices.Concat(sourceColumns, []string{"test_list"}, splitColumns, caseColumns)

var (
	functionName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
	methodName   = regexp.MustCompile(`^[\pL_][\pL\pN_]*(?:\(\))?\.[\pL_][\pL\pN_]*$`)
	checksResult = regexp.MustCompile(`(?m)^[ \t]*(?:assert\b|self\.assert|with pytest\.raises)`)
)

// A row returns the value in a column, or nil.
type row func(column string) any

func (r row) text(column string) string {
	text, _ := r(column).(string)
	return text
}

// ReadTests returns the tests of a row. Value returns the row's cell in a column. An error says why the row has no
// usable tests.
func ReadTests(value func(column string) any) (*Tests, error) {
	r := row(value)
	tests, err := r.tests()
	if err != nil {
		return nil, err
	}
	if tests.Source != "" {
		tests.Entry = strings.TrimSpace(r.text("entry_point"))
		r.findPrompt(tests)
	}
	isMethod := tests.Source != "" && methodName.MatchString(tests.Entry)
	if tests.Entry != "" && !functionName.MatchString(tests.Entry) && !isMethod {
		return nil, fmt.Errorf("the tests' entry point %q is not the name of a function", clip(tests.Entry, maxQuotedText))
	}
	return tests, nil
}

// tests tries the layouts of the known data sets in turn.
func (r row) tests() (*Tests, error) {
	for _, column := range sourceColumns {
		source := asLines(r(column))
		if strings.TrimSpace(source) != "" {
			return &Tests{Source: source}, nil
		}
	}
	asserts := asLines(r("test_list")) // MBPP's column
	if strings.TrimSpace(asserts) != "" {
		parts := []string{asLines(r("test_imports")), asLines(r("test_setup_code")), asserts}
		return &Tests{Source: strings.Join(parts, "\n")}, nil
	}
	if r(splitColumns[0]) != nil || r(splitColumns[1]) != nil {
		return r.splitCases()
	}
	return r.testsInCaseColumns()
}

// testsInCaseColumns returns the tests in the first of caseColumns that holds JSON or, if no column does, in the
// first that holds asserts.
func (r row) testsInCaseColumns() (*Tests, error) {
	var source string
	for _, column := range caseColumns {
		value := r(column)
		object, isObject := value.(format.Object)
		if isObject && column == "reward_model" {
			value, _ = object.Get("ground_truth")
		}
		text := strings.TrimSpace(asJSON(value))
		if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
			tests, err := readCases(text, r.function())
			if err != nil {
				return nil, fmt.Errorf("no usable test cases in %q: %w", column, err)
			}
			return tests, nil
		}
		if source == "" && checksResult.MatchString(text) {
			source = text
		}
	}
	if source == "" {
		return nil, errors.New("no tests")
	}
	return &Tests{Source: source}, nil
}

// splitCases joins LiveCodeBench's public and private cases. It refuses a row whose private cases cannot
// be read, because the public cases are in the prompt, where a program could copy their answers.
func (r row) splitCases() (*Tests, error) {
	var all []testCase
	for _, column := range splitColumns {
		text, err := unpack(strings.TrimSpace(asJSON(r(column))))
		var cases []testCase
		if err == nil && json.Unmarshal([]byte(cmp.Or(text, "[]")), &cases) != nil {
			err = errNotCases
		}
		if err != nil {
			return nil, fmt.Errorf("no usable test cases in %q: %w", column, err)
		}
		all = append(all, cases...)
	}
	tests, err := fromCases(all, r.function())
	if err != nil {
		return nil, fmt.Errorf("no usable test cases in %q and %q: %w", splitColumns[0], splitColumns[1], err)
	}
	return tests, nil
}

// function returns the name of the function to call, if the row names it in a column other than its test cases.
func (r row) function() string {
	return cmp.Or(functionIn([]byte(asJSON(r("metadata")))), r.text("fn_name"), r.text("func_name"))
}

// findPrompt sets the Prompt or the Preamble of tests, which is code that the tests assume has already run.
func (r row) findPrompt(tests *Tests) {
	tests.Preamble = asLines(r("import_statement")) // ClassEval's column
	if tests.Entry == "" {
		return
	}
	for _, column := range promptColumns {
		text := r.text(column)
		if strings.Contains(text, "\n```") { // a request that quotes the code
			continue
		}
		if slices.Contains(definedNames(text), tests.function()) {
			tests.Prompt = text
			return
		}
		firstLine, _ := cutLine(strings.TrimSpace(text))
		if tests.Preamble == "" && importLine.MatchString(firstLine) {
			tests.Preamble = text
		}
	}
}

// asJSON returns a cell as JSON. Text is taken to be JSON already.
func asJSON(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	return string(format.AppendJSON(nil, value))
}

// asLines joins a list of lines, which CSV holds as JSON. Other text stays as it is.
func asLines(value any) string {
	var lines []string
	if json.Unmarshal([]byte(asJSON(value)), &lines) == nil {
		return strings.Join(lines, "\n")
	}
	text, _ := value.(string)
	return text
}
