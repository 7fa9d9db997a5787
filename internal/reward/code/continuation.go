package code

import (
	"regexp"
	"slices"
	"strings"
)

var (
	importLine = regexp.MustCompile(`^(?:import [\w.]+(?: as \w+)?(?:, *[\w.]+)*\s*$|from [\w.]+ import )`)
	binding    = regexp.MustCompile(`^(?:@.*\n)*(?:(?:def|class) +([\pL\pN_]+)|([\pL\pN_]+) *=[^=])`)
	assigned   = regexp.MustCompile(`(?m)^[ \t]+([\pL\pN_]+) *=[^=]`)
	word       = regexp.MustCompile(`[\pL\pN_]+`)
)

// withoutAfterthoughts keeps a function's body and, of the statements that follow, the imports and what
// the body uses. A base model goes on with examples, prose and other functions until it is cut off.
// If it was cut off in the body, or in something that the body uses, nothing is left.
func withoutAfterthoughts(continuation, entry string, cut bool) string {
	statements := topLevel(continuation)
	last := len(statements) - 1
	binds := map[string][]int{}
	needed := []int{0}
	for i, statement := range statements {
		if importLine.MatchString(statement) && (!cut || i < last) {
			needed = append(needed, i)
		} else if match := binding.FindStringSubmatch(statement); match != nil {
			binds[match[1]+match[2]] = append(binds[match[1]+match[2]], i)
		}
	}
	delete(binds, entry)
	// What the body assigns is its own, whatever an example calls its variables.
	for _, match := range assigned.FindAllStringSubmatch(statements[0], -1) {
		delete(binds, match[1])
	}
	for at := 0; at < len(needed); at++ {
		for _, name := range word.FindAllString(statements[needed[at]], -1) {
			// A statement that calls the function is an example.
			needed = append(needed, slices.DeleteFunc(binds[name], func(i int) bool {
				return definedNames(statements[i]) == nil && strings.Contains(statements[i], entry+"(")
			})...)
			delete(binds, name)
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

// topLevel cuts code before each line that starts a statement in the first column.
func topLevel(code string) []string {
	var statements []string
	start, at := 0, 0
	inString, decorated := false, false
	for line := range strings.Lines(code) {
		if !inString && !strings.ContainsAny(line[:1], " \t\r\n#)]}") {
			if !decorated {
				statements, start = append(statements, code[start:at]), at
			}
			decorated = line[0] == '@'
		}
		if togglesString(line) {
			inString = !inString
		}
		at += len(line)
	}
	return append(statements, code[start:])
}

// togglesString reports whether a line opens or closes a string in triple quotes.
func togglesString(line string) bool {
	return (strings.Count(line, `"""`)+strings.Count(line, "'''"))%2 == 1
}
