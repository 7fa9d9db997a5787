package code

import (
	"regexp"
	"slices"
	"strings"
)

// MaxCompletion is the size in bytes beyond which a completion is not searched for a program.
const MaxCompletion = 1 << 20

var (
	definition   = regexp.MustCompile(`(?m)^[ \t]*(?:async[ \t]+)?(?:def|class)[ \t]+([\pL\pN_]+)`)
	readsInput   = regexp.MustCompile(`\binput\b|\bstdin\b|\bopen\(0|\bread\(0`)
	startsInBody = regexp.MustCompile(`^(?:[ \t]*\r?\n)*(?:\t|  )[ \t]*\S`)
	startsCode   = regexp.MustCompile(`(?m)^[ \t]*(?:import|from|def|class)\b`)
	callee       = regexp.MustCompile(`([\pL\pN_]+)[ \t]*\(`)
)

// Extract returns the program in a reply, or "" if there is none. The reply must be without its reasoning.
//
// Cut says that the completion reached its token limit. The program must then be visibly complete: a closed
// block that no unfinished attempt follows, or a function that another top-level statement follows.
func Extract(reply string, cut bool, tests *Tests) string {
	lead, blocks := splitBlocks(reply)
	if len(blocks) == 0 {
		return tests.complete(lead, cut)
	}
	last := blocks[len(blocks)-1]
	if !cut || last.closed {
		return tests.choose(lead, blocks)
	}
	program := tests.choose(lead, blocks[:len(blocks)-1])
	solves := tests.solutionDetector()
	if !solves(program) || tests.mayReplace(last, program) {
		return ""
	}
	return program
}

// choose returns the program, given complete blocks and lead, the text before the first block.
func (t *Tests) choose(lead string, blocks []block) string {
	solves := t.solutionDetector()
	blocks = candidates(blocks, solves)
	// A later block often only shows how to call the solution.
	for _, b := range slices.Backward(blocks) {
		if solves(b.code) {
			return withoutLeadingSpace(b.code)
		}
	}
	const cut = false // neither the lead nor a complete block was cut off
	leadSolves := t.continuesPrompt(lead) || (!t.onStdin() && solves(lead))
	if len(blocks) == 0 || leadSolves {
		return t.complete(lead, cut)
	}
	return t.complete(blocks[len(blocks)-1].code, cut)
}

// complete turns code from a reply into a whole program. If the code is only the body of the prompt's
// function, the prompt is put before it.
func (t *Tests) complete(code string, cut bool) string {
	switch {
	case strings.TrimSpace(code) == "":
		return ""
	case t.continuesPrompt(code):
		body := trimContinuation(code, t.function(), cut)
		if body == "" {
			return ""
		}
		return strings.TrimRight(t.Prompt, " \t\n") + "\n" + body
	case cut:
		return t.withoutLastStatement(withoutLeadingSpace(code))
	}
	return withoutLeadingSpace(code)
}

func (t *Tests) continuesPrompt(code string) bool {
	return t.Prompt != "" && startsInBody.MatchString(code)
}

// withoutLeadingSpace removes the single space with which many tokenizers start a reply. It keeps an indent.
func withoutLeadingSpace(code string) string {
	if strings.HasPrefix(code, "  ") {
		return code
	}
	return strings.TrimPrefix(code, " ")
}

// withoutLastStatement drops the last statement of code, which the token limit cut off. It returns "" unless the
// remaining code is a solution by itself. For a program that reads stdin it always returns "", since the dropped
// statement could have printed.
func (t *Tests) withoutLastStatement(code string) string {
	statements := topLevelStatements(code)
	last := statements[len(statements)-1]
	before := strings.TrimSuffix(code, last)
	solves := t.solutionDetector()
	if t.onStdin() || !solves(before) || solves(last) {
		return ""
	}
	isUsedBefore := slices.Contains(identifier.FindAllString(before, -1), boundName(last))
	if isUsedBefore {
		return ""
	}
	return before
}

// mayReplace reports whether a block that was cut off may be a new attempt, meant to replace the program.
// It returns false if the block is clearly something else: sample output, another language, or an example that calls
// the program.
func (t *Tests) mayReplace(unfinished block, program string) bool {
	solves := t.solutionDetector()
	switch {
	case unfinished.empty():
		return true
	case !unfinished.namesPython() && unfinished.language != "":
		return false
	case solves(unfinished.code):
		return true
	case !unfinished.namesPython() && !unfinished.tagged && !startsCode.MatchString(unfinished.code):
		return false
	}
	defined := definedNames(program)
	isInProgram := func(name string) bool { return slices.Contains(defined, name) }
	redefines := slices.ContainsFunc(definedNames(unfinished.code), isInProgram)
	calls := slices.ContainsFunc(calledNames(unfinished.code), isInProgram)
	return redefines || !calls
}

// solutionDetector returns a function that reports whether code looks like a solution: it defines something
// that these tests call or, for tests on stdin, it reads its input.
func (t *Tests) solutionDetector() func(code string) bool {
	if t.onStdin() {
		return readsInput.MatchString
	}
	wanted := map[string]bool{t.function(): true}
	if t.Entry == "" {
		for _, name := range calledNames(t.Source) {
			wanted[name] = true
		}
		// A reply may bring tests of its own, with the same names as the row's tests.
		for _, name := range definedNames(t.Source) {
			delete(wanted, name)
		}
	}
	return func(code string) bool {
		return slices.ContainsFunc(definedNames(code), func(name string) bool { return wanted[name] })
	}
}

func definedNames(code string) []string { return firstGroups(definition, code) }

func calledNames(code string) []string { return firstGroups(callee, code) }

func firstGroups(pattern *regexp.Regexp, text string) []string {
	var groups []string
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}
