package dataset

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// The verifiers that rows are given.
const (
	mathVerifier      = "math"
	codeVerifier      = "code"
	choiceVerifier    = "choice"
	aliasVerifier     = "exact:ignore=style"
	countdownVerifier = "countdown"
	sequenceVerifier  = "sequence"
	noVerifier        = "none"
)

// A layout is a kind of data set that its columns give away. The zero value is any other.
type layout struct {
	name, verifier string
	fits           func(row) bool
	tested         bool     // rows bring their own checks, and need no answer
	questions      []string // columns that hold the question, before the usual ones
	// word makes a request of the row's text, which then is a user message unless it is raw.
	word func(r row, text string, raw bool) string
}

// verlCode lists the values of data_source that verl scores by test cases.
var verlCode = []string{"codecontests", "apps", "codeforces", "taco"}

// layouts are tried in order.
var layouts = []layout{
	{
		name: "LeetCodeDataset", verifier: codeVerifier, tested: true, word: wordFunction,
		questions: []string{"query", "problem_description"},
		fits: func(r row) bool {
			return having("entry_point", "test")(r) && (r.has("query") || r.has("problem_description"))
		},
	},
	{
		name: "BigCodeBench", verifier: codeVerifier, tested: true, word: wordFunction,
		questions: []string{"instruct_prompt"},
		fits:      having("entry_point", "test", "instruct_prompt"),
	},
	{name: "HumanEval", verifier: codeVerifier, tested: true, word: wordFunction, fits: having("entry_point", "test")},
	{name: "MBPP", verifier: codeVerifier, tested: true, word: wordTask, fits: having("test_list")},
	{name: "APPS", verifier: codeVerifier, tested: true, word: wordContest, fits: having("input_output")},
	{name: "LiveCodeBench", verifier: codeVerifier, tested: true, word: wordContest, fits: having("public_test_cases")},
	{name: "KodCode", verifier: codeVerifier, tested: true, word: wordTestFile, fits: hasTestFile},
	{name: "test cases", verifier: codeVerifier, tested: true, word: wordContest, fits: hasTestCases},
	{name: "IFEval", verifier: "ifeval", tested: true, word: asItIs, fits: having("instruction_id_list")},
	{name: "Countdown", verifier: countdownVerifier, fits: having("nums", "target")},
	{name: "verl's programs", verifier: codeVerifier, fits: func(r row) bool {
		isCode := slices.Contains(verlCode, r.text("data_source")) || strings.EqualFold(r.text("ability"), "code")
		return isCode && r.has("reward_model")
	}},
	{name: "verl", verifier: mathVerifier, fits: having("data_source", "reward_model")},
	{name: "MATH", verifier: mathVerifier, fits: having("problem", "solution")},
}

func layoutOf(r row) layout {
	for _, l := range layouts {
		if l.fits(r) {
			return l
		}
	}
	return layout{}
}

var pythonTest = regexp.MustCompile(`(?m)^\s*(?:assert\b|def test|class \w+\((?:unittest\.)?TestCase\))`)

var (
	// sourceColumns may hold tests in Python: a file, or a list of asserts.
	sourceColumns = []string{"test", "test_code", "test_cases", "tests", "unit_tests"}
	// caseColumns may hold a program's inputs and outputs.
	caseColumns = []string{"input_output", "test_cases", "tests", "unit_tests", "verification_info"}
)

// testSource returns the row's tests, if they are Python.
func testSource(r row) string {
	for _, name := range sourceColumns {
		value := r.value(name)
		source, _ := value.(string)
		if lines, isList := scalarTexts(value); isList {
			source = strings.Join(lines, "\n")
		}
		if source != "" && pythonTest.MatchString(source) {
			return source
		}
	}
	return ""
}

func hasTestFile(r row) bool { return having("test", "test_info")(r) || testSource(r) != "" }

func hasTestCases(r row) bool {
	return slices.ContainsFunc(caseColumns, func(name string) bool {
		value := r.value(name)
		return isTestCases(value) || isTestCases(decoded(member(value, "test_cases"))) // as Open R1 has them
	})
}

// isTestCases knows {"inputs": [...], "outputs": [...]} and [{"input": ..., "output": ...}].
func isTestCases(v any) bool {
	if cases, isList := v.([]any); isList && len(cases) > 0 {
		return member(cases[0], "input") != nil && member(cases[0], "output") != nil
	}
	return !isScalar(member(v, "inputs")) && !isScalar(member(v, "outputs"))
}

type row struct {
	data *format.Batch
	at   int
}

func (r row) text(name string) string { return template.AsText(r.data.Value(name, r.at)) }

// value decodes a list or an object that is stored as text.
func (r row) value(name string) any { return decoded(r.data.Value(name, r.at)) }

// question returns the text of the first of the usual columns that the row has.
func (r row) question() string {
	for _, name := range questionColumns {
		for _, own := range r.data.Names() {
			if strings.EqualFold(own, name) && r.has(own) {
				return r.text(own)
			}
		}
	}
	return ""
}

// has is false for an empty cell, as a mixed data set leaves in the columns of other rows.
func (r row) has(name string) bool {
	switch value := r.data.Value(name, r.at).(type) {
	case string:
		value = strings.TrimSpace(value)
		return value != "" && value != "[]"
	case []any:
		return len(value) > 0
	default:
		return value != nil
	}
}

func having(names ...string) func(row) bool {
	return func(r row) bool { return !slices.ContainsFunc(names, func(name string) bool { return !r.has(name) }) }
}
