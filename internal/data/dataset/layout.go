package dataset

import (
	"regexp"
	"slices"
	"strings"
)

// The verifiers that the converter can choose for a row.
const (
	mathVerifier      = "math"
	codeVerifier      = "code"
	choiceVerifier    = "choice"
	aliasVerifier     = "exact:ignore=style"
	countdownVerifier = "countdown"
	sequenceVerifier  = "sequence"
	ifevalVerifier    = "ifeval"
	noVerifier        = "none"
)

// A layout is a family of data sets that can be recognised by its columns.
// The zero value stands for a data set of no known family.
type layout struct {
	name     string
	matches  func(row) bool
	verifier string
	// hasTests says that rows bring their own checks, and need no gold.
	hasTests bool
	// questionColumns are tried before the usual columns.
	questionColumns []string
	// request, if set, turns the row's question into the full request to the model. Raw is the value of --raw.
	request func(r row, question string, raw bool) string
}

// layouts are tried in order, so a layout must come before any layout that needs only some of its columns.
var layouts = []layout{
	codeLayout("LeetCodeDataset", isLeetCode, requestFunction, "query", "problem_description"),
	codeLayout("BigCodeBench", hasColumns("entry_point", "test", "instruct_prompt"), requestFunction, "instruct_prompt"),
	codeLayout("HumanEval", hasColumns("entry_point", "test"), requestFunction),
	codeLayout("MBPP", hasColumns("test_list"), requestWithExampleTest),
	codeLayout("APPS", hasColumns("input_output"), requestProgram),
	codeLayout("LiveCodeBench", hasColumns("public_test_cases"), requestProgram),
	codeLayout("KodCode", hasTestFile, requestForTestFile),
	codeLayout("test cases", hasTestCases, requestProgram),
	{
		name:     "IFEval",
		matches:  hasColumns("instruction_id_list"),
		verifier: ifevalVerifier,
		hasTests: true,
		request:  requestUnchanged,
	},
	{name: "Countdown", matches: hasColumns("nums", "target"), verifier: countdownVerifier},
	{name: "verl's programs", matches: isVerlCode, verifier: codeVerifier},
	{name: "verl", matches: hasColumns("data_source", "reward_model"), verifier: mathVerifier},
	{name: "MATH", matches: hasColumns("problem", "solution"), verifier: mathVerifier},
}

// codeLayout returns the layout of a programming data set whose rows have tests.
func codeLayout(name string, matches func(row) bool, request func(row, string, bool) string, columns ...string) layout {
	return layout{
		name:            name,
		matches:         matches,
		verifier:        codeVerifier,
		hasTests:        true,
		questionColumns: columns,
		request:         request,
	}
}

func detectLayout(r row) layout {
	for _, l := range layouts {
		if l.matches(r) {
			return l
		}
	}
	return layout{}
}

// hasColumns returns a function that reports whether a row has a value in all of these columns.
func hasColumns(columns ...string) func(row) bool {
	return func(r row) bool { return r.hasAll(columns...) }
}

func isLeetCode(r row) bool {
	return r.hasAll("entry_point", "test") && (r.has("query") || r.has("problem_description"))
}

// verlCodeSources are the values of data_source that verl scores by test cases.
var verlCodeSources = []string{"codecontests", "apps", "codeforces", "taco"}

func isVerlCode(r row) bool {
	isCode := slices.Contains(verlCodeSources, r.text("data_source")) || strings.EqualFold(r.text("ability"), "code")
	return isCode && r.has("reward_model")
}

var (
	// testSourceColumns may hold tests in Python: a whole file, or a list of asserts.
	testSourceColumns = []string{"test", "test_code", "test_cases", "tests", "unit_tests"}
	// testCaseColumns may hold a program's inputs and expected outputs.
	testCaseColumns = []string{"input_output", "test_cases", "tests", "unit_tests", "verification_info"}

	pythonTest = regexp.MustCompile(`(?m)^\s*(?:assert\b|def test|class \w+\((?:unittest\.)?TestCase\))`)
)

// testSource returns the row's tests if they are Python code, and otherwise "".
func testSource(r row) string {
	for _, column := range testSourceColumns {
		value := r.value(column)
		source, _ := value.(string)
		if lines, ok := scalarTexts(value); ok {
			source = strings.Join(lines, "\n")
		}
		if source != "" && pythonTest.MatchString(source) {
			return source
		}
	}
	return ""
}

func hasTestFile(r row) bool { return r.hasAll("test", "test_info") || testSource(r) != "" }

func hasTestCases(r row) bool {
	for _, column := range testCaseColumns {
		value := r.value(column)
		nested := decodeLiteral(member(value, "test_cases")) // Open R1 nests its test cases under this key
		if isTestCases(value) || isTestCases(nested) {
			return true
		}
	}
	return false
}

// isTestCases recognises {"inputs": [...], "outputs": [...]} and [{"input": ..., "output": ...}].
func isTestCases(value any) bool {
	cases, _ := value.([]any)
	if len(cases) > 0 {
		return member(cases[0], "input") != nil && member(cases[0], "output") != nil
	}
	return !isScalar(member(value, "inputs")) && !isScalar(member(value, "outputs"))
}
