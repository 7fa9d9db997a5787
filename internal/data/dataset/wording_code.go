package dataset

// This file writes the requests for programming tasks. A model must be told the names that the tests call, and must
// not see the results that they expect.

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const askForCode = "\n\nReply with Python in a code block."

func codeBlock(code string) string { return "```python\n" + strings.Trim(code, "\n") + "\n```" }

// requestFunction writes the request for a task whose column entry_point names the function that its tests call.
func requestFunction(r row, question string, raw bool) string {
	name := r.text("entry_point")
	class, method, isMethod := strings.Cut(name, "().") // LeetCodeDataset has Solution().twoSum
	if isMethod {
		name = method
	}
	hasSignature := strings.Contains(question, "def "+name)
	switch {
	case hasSignature && (raw || strings.Contains(question, "```")): // code to continue, or a finished request
		return question
	case hasSignature:
		return "Complete this Python function. Reply with the whole function in a code block.\n\n" + codeBlock(question)
	case r.has("starter_code"):
		return withStarterCode(question, r.text("starter_code"))
	case isMethod:
		return question + askForCode + " Define the class `" + class + "` with the method `" + method + "`."
	case raw || strings.Contains(question, name+"("):
		return question
	}
	return withNamesToDefine(question, name)
}

// requestWithExampleTest shows the first test, from which the model learns the function's name.
// It never shows all of the tests, because a lookup table of their results would then pass.
func requestWithExampleTest(r row, question string, raw bool) string {
	tests, _ := scalarTexts(r.value("test_list"))
	switch len(tests) {
	case 0:
		return question
	case 1:
		question = withNamesToDefine(question, calledNames(tests[0])...)
	default:
		question += "\nIt should pass tests such as this one:\n\n" + codeBlock(tests[0])
	}
	if raw {
		question += "\n\nSolution:\n"
	}
	return question
}

// requestProgram writes the request for a contest problem, whose test cases either call a function or feed standard
// input.
func requestProgram(r row, question string, _ bool) string {
	if r.has("starter_code") {
		return withStarterCode(question, r.text("starter_code"))
	}
	function := functionOfTestCases(r)
	if function != "" {
		return withNamesToDefine(question, function)
	}
	return question + "\n\nReply with a Python program in a code block. " +
		"It must read standard input and write standard output."
}

// requestForTestFile tells the model which names a file of tests needs, and shows none of the tests.
func requestForTestFile(r row, question string, raw bool) string {
	declarations := declaredFunctions(r)
	// KodCode declares a class's methods without the class, whose name only the tests have.
	hasMethods := strings.Contains(declarations, "(self")
	if declarations != "" && !hasMethods {
		return question + askForCode + " Define:\n\n" + codeBlock(declarations)
	}
	tests := testSource(r)
	if r.has("starter_code") || tests == "" {
		return requestProgram(r, question, raw)
	}
	names := importedNames(tests)
	if names == nil {
		names = calledNames(tests)
	}
	question = withNamesToDefine(question, names...)
	if hasMethods {
		question += " The tests use:\n\n" + codeBlock(declarations)
	}
	return question
}

// declaredFunctions returns the signatures in KodCode's column test_info, one on each line.
func declaredFunctions(r row) string {
	var lines []string
	functions, _ := r.value("test_info").([]any)
	for _, function := range functions {
		declaration, _ := member(function, "function_declaration").(string)
		if declaration != "" {
			lines = append(lines, strings.TrimSpace(declaration))
		}
	}
	return strings.Join(lines, "\n")
}

func withStarterCode(question, code string) string {
	if strings.Contains(question, strings.TrimSpace(code)) {
		return question
	}
	return question + "\n\nReply with a Python solution in a code block, starting from this:\n\n" + codeBlock(code)
}

// withNamesToDefine asks for code that defines names. With no names it returns the question unchanged.
func withNamesToDefine(question string, names ...string) string {
	if len(names) == 0 {
		return question
	}
	return question + askForCode + " Define `" + strings.Join(names, "` and `") + "`."
}

// functionNameKey captures the value of fn_name or func_name. It searches text, because data sets put that key at
// different depths, and nest JSON inside JSON strings.
var functionNameKey = regexp.MustCompile(`(?:fn|func)_name\\*["']:\s*\\*["'](\w+)`)

// functionOfTestCases returns the function that a row's test cases call, or "" if they use standard input.
func functionOfTestCases(r row) string {
	for _, column := range append([]string{"metadata"}, testCaseColumns...) {
		text := r.text(column)
		if !strings.Contains(text, "_name") { // tests can take megabytes, and this is much faster than the pattern
			continue
		}
		match := functionNameKey.FindStringSubmatch(text)
		if match != nil {
			return match[1]
		}
	}
	return cmp.Or(r.text("fn_name"), r.text("func_name"))
}

var (
	// solutionImport captures the names in "from solution import ...", with brackets or without.
	solutionImport = regexp.MustCompile(`(?m)^\s*from solution import (?:\(([^)]*)\)|([^#\n]*))`)
	importedName   = regexp.MustCompile(`(\w+)(?:\s+as\s+\w+)?`)
	// plainCall captures f in f(...), but not in x.f(...).
	plainCall = regexp.MustCompile(`(?:^|[^\w.])([A-Za-z_]\w*)\(`)
	// definedOrImported captures the names that the tests bind themselves.
	definedOrImported = regexp.MustCompile(`(?m)\b(?:def|class) (\w+)|^\s*from \S+ import (.*)`)
	stringOrComment   = regexp.MustCompile(`(?s:""".*?""")|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|#.*`)
)

// pythonBuiltins are the built-in functions and keywords that may stand before a bracket in a test.
var pythonBuiltins = strings.Fields(`
	abs all and any assert bool bytes callable chr complex dict enumerate filter float frozenset getattr hasattr
	hash id if in int is isinstance issubclass iter len list map max min next not object open or ord pow print
	range repr return reversed round set sorted str sum super tuple type zip`)

// importedNames returns what tests import from the module solution.
func importedNames(tests string) []string {
	var names []string
	for _, statement := range solutionImport.FindAllStringSubmatch(tests, -1) {
		for _, match := range importedName.FindAllStringSubmatch(statement[1]+statement[2], -1) {
			if !slices.Contains(names, match[1]) {
				names = append(names, match[1])
			}
		}
	}
	return names
}

// calledNames returns the functions that tests call but do not define or import.
func calledNames(tests string) []string {
	code := stringOrComment.ReplaceAllString(tests, `""`)
	known := slices.Clone(pythonBuiltins)
	for _, match := range definedOrImported.FindAllStringSubmatch(code, -1) {
		bound := strings.ReplaceAll(match[1]+match[2], ",", " ")
		known = append(known, strings.Fields(bound)...)
	}
	// In f(g(x)) the matches for f and g both need the first bracket, and matches cannot overlap. So each opening
	// bracket is doubled.
	code = strings.ReplaceAll(code, "(", "((")
	var names []string
	for _, match := range plainCall.FindAllStringSubmatch(code, -1) {
		name := match[1]
		isException := strings.HasSuffix(name, "Error")
		if !isException && !slices.Contains(known, name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
