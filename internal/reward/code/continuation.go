package code

import (
	"regexp"
	"slices"
	"strings"
)

var (
	importLine = regexp.MustCompile(`^(?:import [\w.]+(?: as \w+)?(?:, *[\w.]+)*\s*$|from [\w.]+ import )`)
	// binding captures the name that a statement defines or assigns, in its first or its second group.
	binding = regexp.MustCompile(`^(?:@.*\n)*(?:(?:def|class) +([\pL\pN_]+)|([\pL\pN_]+) *=[^=])`)
	// localAssignment captures a name that is assigned inside a function.
	localAssignment = regexp.MustCompile(`(?m)^[ \t]+([\pL\pN_]+) *=[^=]`)
	identifier      = regexp.MustCompile(`[\pL\pN_]+`)
)

// trimContinuation cleans up a reply that continues the prompt's function, which is called entry. A base model
// writes the body, and then goes on with examples, prose and other functions until it is cut off.
//
// It keeps the body, the imports, and the statements that the body uses. It returns "" if the token limit cut the
// reply off inside the body or inside a statement that the body uses.
func trimContinuation(continuation, entry string, cut bool) string {
	statements := topLevelStatements(continuation)
	last := len(statements) - 1
	needed := []int{0}                // indices of statements; the first is the function's body
	definitions := map[string][]int{} // for each name, the statements that define or assign it
	for i, statement := range statements {
		if importLine.MatchString(statement) && (!cut || i < last) {
			needed = append(needed, i)
			continue
		}
		name := boundName(statement)
		if name != "" {
			definitions[name] = append(definitions[name], i)
		}
	}
	delete(definitions, entry)
	// A variable that the body assigns is local, even if an example has a variable of the same name.
	for _, name := range firstGroups(localAssignment, statements[0]) {
		delete(definitions, name)
	}

	isExample := func(i int) bool {
		return definedNames(statements[i]) == nil && strings.Contains(statements[i], entry+"(")
	}
	// The list grows during this loop, as each needed statement may need others.
	for next := 0; next < len(needed); next++ {
		for _, name := range identifier.FindAllString(statements[needed[next]], -1) {
			needed = append(needed, slices.DeleteFunc(definitions[name], isExample)...)
			delete(definitions, name)
		}
	}
	if cut && slices.Contains(needed, last) {
		return ""
	}
	slices.Sort(needed)
	var kept strings.Builder
	for _, i := range needed {
		kept.WriteString(statements[i])
	}
	return kept.String()
}

// boundName returns the name that a top-level statement defines or assigns, or "".
func boundName(statement string) string {
	match := binding.FindStringSubmatch(statement)
	if match == nil {
		return ""
	}
	return match[1] + match[2]
}

// topLevelStatements splits code before each line that starts a statement in the first column. The first
// piece is what comes before any such line, and may be empty. A decorator stays with its definition.
func topLevelStatements(code string) []string {
	var statements []string
	var start, offset int
	var inString, afterDecorator bool
	for line := range strings.Lines(code) {
		startsStatement := !inString && !strings.ContainsAny(line[:1], " \t\r\n#)]}")
		if startsStatement {
			if !afterDecorator {
				statements = append(statements, code[start:offset])
				start = offset
			}
			afterDecorator = line[0] == '@'
		}
		if togglesString(line) {
			inString = !inString
		}
		offset += len(line)
	}
	return append(statements, code[start:])
}

// togglesString reports whether a line opens or closes a string in triple quotes.
func togglesString(line string) bool {
	return (strings.Count(line, `"""`)+strings.Count(line, "'''"))%2 == 1
}
