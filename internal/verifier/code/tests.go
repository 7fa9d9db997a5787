package code

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// Tests are Python in Source, or else pairs of Inputs and Outputs: the arguments and results of the
// function Entry or, without one, the program's stdin and stdout.
type Tests struct {
	Source          string
	Entry           string
	Prompt          string // code that ends in the opening of Entry
	Inputs, Outputs []json.RawMessage
}

func (t *Tests) onStdin() bool { return t.Source == "" && t.Entry == "" }

// caseColumns may hold inputs and outputs. In verl's data they are in reward_model.ground_truth.
var caseColumns = []string{"input_output", "test_cases", "tests", "answer", "ground_truth", "reward_model"}

// Columns are those in which a row may have its tests.
var Columns = append([]string{"test", "test_list"}, caseColumns...)

var identifier = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// ReadTests returns the tests of a row.
func ReadTests(rows *format.Batch, row int) (*Tests, error) {
	tests, err := readTests(func(name string) any { return rows.Value(name, row) })
	if err == nil && tests.Entry != "" && !identifier.MatchString(tests.Entry) {
		return nil, fmt.Errorf("the tests' entry point %q is not the name of a function", clip(tests.Entry, 60))
	}
	return tests, err
}

func readTests(column func(name string) any) (*Tests, error) {
	source := asLines(column("test"))
	if asserts := asLines(column("test_list")); strings.TrimSpace(source) == "" && asserts != "" {
		source = strings.Join([]string{asLines(column("test_imports")), asLines(column("test_setup_code")), asserts}, "\n")
	}
	if strings.TrimSpace(source) != "" {
		tests := &Tests{Source: source}
		tests.Entry, _ = column("entry_point").(string)
		// prompts keeps the code as data_prompt when it words a request around it.
		for _, name := range []string{"data_prompt", "prompt"} {
			if text, _ := column(name).(string); tests.Prompt == "" && slices.Contains(definedNames(text), tests.Entry) {
				tests.Prompt = text
			}
		}
		return tests, nil
	}
	for _, name := range caseColumns {
		value := column(name)
		if object, ok := value.(format.Object); ok && name == "reward_model" {
			value, _ = object.Get("ground_truth")
		}
		if text := strings.TrimSpace(asJSON(value)); strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
			tests, err := readCases(text)
			if err != nil {
				return nil, fmt.Errorf("no usable test cases in %q: %w", name, err)
			}
			return tests, nil
		}
	}
	return nil, errors.New("no tests")
}

// readCases reads {"inputs": [...], "outputs": [...], "fn_name": ...} or [{"input": ..., "output": ...}].
func readCases(text string) (*Tests, error) {
	var cases struct {
		Inputs, Outputs []json.RawMessage
		Function        string `json:"fn_name"`
	}
	var pairs []struct{ Input, Output json.RawMessage }
	var into any = &cases
	if text[0] == '[' {
		into = &pairs
	}
	if err := json.Unmarshal([]byte(text), into); err != nil {
		return nil, errors.New("it is not JSON with lists of inputs and outputs")
	}
	for _, pair := range pairs {
		if pair.Input == nil || pair.Output == nil {
			return nil, errors.New("a case lacks its input or its output")
		}
		cases.Inputs, cases.Outputs = append(cases.Inputs, pair.Input), append(cases.Outputs, pair.Output)
	}
	if len(cases.Inputs) == 0 || len(cases.Inputs) != len(cases.Outputs) {
		return nil, fmt.Errorf("it has %d inputs and %d outputs", len(cases.Inputs), len(cases.Outputs))
	}
	tests := &Tests{Entry: cases.Function, Inputs: cases.Inputs, Outputs: cases.Outputs}
	if tests.onStdin() && !slices.ContainsFunc(tests.Outputs, func(o json.RawMessage) bool { return strings.TrimSpace(caseText(o)) != "" }) {
		return nil, errors.New("every output is empty, so a program that does nothing would pass")
	}
	return tests, nil
}

// asJSON takes text to be JSON already.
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
