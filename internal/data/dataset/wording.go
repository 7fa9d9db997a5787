package dataset

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// The requests do not depend on the gold, so they do not tell how many options are right.
const (
	askForLetter = "\n\nEnd your reply with \"Answer:\" and the letter of each correct option."
	askForPhrase = "\n\nEnd your reply with \"Answer:\" and the answer in as few words as you can."
	askForCode   = "\n\nReply with Python in a code block."
	cueAnswer    = "\nAnswer:" // for a base model to continue
)

// passageColumns hold the text that a question is about, in SQuAD, RACE and the like.
var passageColumns = []string{"context", "passage", "article"}

// word adds to a question what a model needs to answer it. It reports whether the prompt is now a
// request of ours. With a template, the user words questions that have options or aliases.
func (a *Adapter) word(r row, p prompt, from field, problem *problem, hasTemplate bool) (prompt, bool) {
	switch {
	case problem.layout.word != nil && p.turns == nil:
		return prompt{text: problem.layout.word(r, p.text, a.options.Raw)}, true
	case hasTemplate:
		return p, false
	case problem.options != nil && problem.options.shownIn(p.question()) && (p.turns != nil || isRaw(from)):
		return p, false
	case problem.options != nil:
		return p.withQuestion(a.ask(r, withOptions(p.question(), problem.options), askForLetter)), true
	case problem.gold.verifier == aliasVerifier && p.turns == nil && !isRaw(from) && !r.has(format.Verifier.Name()):
		return prompt{text: a.ask(r, p.text, askForPhrase)}, true
	}
	return p, false
}

// isRaw reports whether text in this column is a finished prompt.
func isRaw(from field) bool { return from.usual == format.Prompt.Name() }

// ask puts the row's passage before a question, and a request after it.
func (a *Adapter) ask(r row, question, request string) string {
	for _, name := range passageColumns {
		passage, _ := r.value(name).(string)
		passage = strings.TrimSpace(passage)
		if !strings.Contains(question, passage) {
			question = passage + "\n\n" + question
			break
		}
	}
	if a.options.Raw {
		return question + cueAnswer
	}
	return question + request
}

func withOptions(question string, options *optionList) string {
	if options.shownIn(question) {
		return question
	}
	return strings.TrimSpace(question) + "\n\n" + options.String()
}

func asItIs(_ row, text string, _ bool) string { return text }

func fenced(code string) string { return "```python\n" + strings.Trim(code, "\n") + "\n```" }

// wordFunction leaves raw code for the model to continue. A question in words gets the name that the tests call.
func wordFunction(r row, text string, raw bool) string {
	class, method, isMethod := strings.Cut(r.text("entry_point"), "().") // LeetCodeDataset has Solution().twoSum
	name := class
	if isMethod {
		name = method
	}
	defines := strings.Contains(text, "def "+name)
	switch {
	case defines && (raw || strings.Contains(text, "```")):
		return text
	case defines:
		return "Complete this Python function. Reply with the whole function in a code block.\n\n" + fenced(text)
	case r.has("starter_code"):
		return withStarter(text, r.text("starter_code"))
	case isMethod:
		return text + askForCode + " Define the class `" + class + "` with the method `" + method + "`."
	case raw || strings.Contains(text, name+"("):
		return text
	}
	return withNames(text, []string{name})
}

func withStarter(text, code string) string {
	if strings.Contains(text, strings.TrimSpace(code)) {
		return text
	}
	return text + "\n\nReply with a Python solution in a code block, starting from this:\n\n" + fenced(code)
}

func withNames(text string, names []string) string {
	return text + askForCode + " Define `" + strings.Join(names, "` and `") + "`."
}

// wordTask shows one test, for the function's name. With all of them, a table of their results would pass.
func wordTask(r row, text string, raw bool) string {
	tests, _ := scalarTexts(r.value("test_list"))
	switch len(tests) {
	case 0:
		return text
	case 1:
		text = withCall(text, tests[0])
	default:
		text += "\nIt should pass tests such as this one:\n\n" + fenced(tests[0])
	}
	if raw {
		text += "\n\nSolution:\n"
	}
	return text
}

// withCall names the function that a test calls, and does not show the result that it expects.
func withCall(text, test string) string {
	if names := calledNames(test); names != nil {
		return withNames(text, names)
	}
	return text
}

func wordContest(r row, text string, _ bool) string {
	if r.has("starter_code") {
		return withStarter(text, r.text("starter_code"))
	}
	if name := functionOfCases(r); name != "" {
		return withNames(text, []string{name})
	}
	return text + "\n\nReply with a Python program in a code block. It must read standard input and write standard output."
}

// Data sets name the function once for all cases or in each, and nest JSON in JSON.
var functionKey = regexp.MustCompile(`(?:fn|func)_name\\*["']:\s*\\*["'](\w+)`)

// functionOfCases returns the function that a row's test cases call, or "" if they use stdin.
func functionOfCases(r row) string {
	for _, column := range append([]string{"metadata"}, caseColumns...) {
		stored := r.text(column)
		if !strings.Contains(stored, "_name") { // tests can take megabytes, and most name no function
			continue
		}
		if match := functionKey.FindStringSubmatch(stored); match != nil {
			return match[1]
		}
	}
	return cmp.Or(r.text("fn_name"), r.text("func_name"))
}

// wordTestFile names what a file of tests needs, and shows none of the tests.
func wordTestFile(r row, text string, raw bool) string {
	var declarations []string
	functions, _ := r.value("test_info").([]any)
	for _, function := range functions {
		if declaration, _ := member(function, "function_declaration").(string); declaration != "" {
			declarations = append(declarations, strings.TrimSpace(declaration))
		}
	}
	tests := testSource(r)
	imported := importedNames(tests)
	// KodCode declares a class's methods without the class, whose name only the tests have.
	hasMethods := slices.ContainsFunc(declarations, func(d string) bool { return strings.Contains(d, "(self") })
	switch {
	case declarations != nil && !hasMethods:
		return text + askForCode + " Define:\n\n" + fenced(strings.Join(declarations, "\n"))
	case r.has("starter_code") || tests == "":
		return wordContest(r, text, raw)
	case imported != nil:
		text = withNames(text, imported)
	default:
		text = withCall(text, tests)
	}
	if declarations != nil {
		text += " The tests use:\n\n" + fenced(strings.Join(declarations, "\n"))
	}
	return text
}

var (
	solutionImport = regexp.MustCompile(`(?m)^\s*from solution import (?:\(([^)]*)\)|([^#\n]*))`)
	importedName   = regexp.MustCompile(`(\w+)(?:\s+as\s+\w+)?`)
	// A call of a plain name, and a name that the tests bind themselves.
	plainCall = regexp.MustCompile(`(?:^|[^\w.])([A-Za-z_]\w*)\(`)
	boundName = regexp.MustCompile(`(?m)\b(?:def|class) (\w+)|^\s*from \S+ import (.*)`)
	// Strings and comments may hold anything.
	pythonProse = regexp.MustCompile(`(?s:""".*?""")|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|#.*`)
	// What tests call that no solution defines.
	pythonBuiltIns = strings.Fields(`abs all and any assert bool bytes callable chr complex dict enumerate filter float
		frozenset getattr hasattr hash id if in int is isinstance issubclass iter len list map max min next not object open or
		ord pow print range repr return reversed round set sorted str sum super tuple type zip`)
)

func importedNames(tests string) (names []string) {
	for _, statement := range solutionImport.FindAllStringSubmatch(tests, -1) {
		for _, name := range importedName.FindAllStringSubmatch(statement[1]+statement[2], -1) {
			if !slices.Contains(names, name[1]) {
				names = append(names, name[1])
			}
		}
	}
	return names
}

// calledNames returns what tests call and do not define or import.
func calledNames(tests string) (names []string) {
	tests = pythonProse.ReplaceAllString(tests, `""`)
	known := slices.Clone(pythonBuiltIns)
	for _, bound := range boundName.FindAllStringSubmatch(tests, -1) {
		known = append(known, strings.Fields(strings.ReplaceAll(bound[1]+bound[2], ",", " "))...)
	}
	// Matches may not overlap, so in f(g(x)) the bracket is doubled for g to follow one.
	for _, call := range plainCall.FindAllStringSubmatch(strings.ReplaceAll(tests, "(", "(("), -1) {
		name := call[1]
		if !slices.Contains(known, name) && !slices.Contains(names, name) && !strings.HasSuffix(name, "Error") {
			names = append(names, name)
		}
	}
	return names
}
