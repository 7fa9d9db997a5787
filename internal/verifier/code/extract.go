package code

import (
	"regexp"
	"slices"
	"strings"
)

// MaxCompletion is the size in bytes beyond which a completion is not searched.
const MaxCompletion = 1 << 20

var (
	// A fence may follow other text on its line only if it names Python.
	openingFence = regexp.MustCompile("(?i)^([ \t]*)(?:```+|~~~+)[ \t]*([\\w+#-]*)[^`]*$|```(python3?|py)\\s*$")
	closingFence = regexp.MustCompile("^[ \t]*(?:```|~~~+\\s*$)")
	definition   = regexp.MustCompile(`(?m)^[ \t]*(?:async[ \t]+)?(?:def|class)[ \t]+([\pL\pN_]+)`)
	readsInput   = regexp.MustCompile(`\binput\b|\bstdin\b|\bopen\(0|\bread\(0`)
	startsInBody = regexp.MustCompile(`^(?:[ \t]*\r?\n)*(?:\t|  )[ \t]*\S`)
	word         = regexp.MustCompile(`[\pL\pN_]+`)
	callee       = regexp.MustCompile(`([\pL\pN_]+)[ \t]*\(`)
)

// Extract returns the program in a completion, or nothing.
func Extract(completion string, tests *Tests) string {
	if at := strings.LastIndex(completion, "</think>"); at >= 0 {
		completion = completion[at+len("</think>"):]
	} else if strings.HasPrefix(strings.TrimSpace(completion), "<think>") {
		return "" // a draft is no answer
	}
	lead, blocks := fencedBlocks(completion)
	solves := tests.solvedBy()
	// A later block often only shows how to call the solution.
	for _, block := range slices.Backward(blocks) {
		if solves(block) {
			return block
		}
	}
	continues := func(text string) bool { return tests.Prompt != "" && startsInBody.MatchString(text) }
	program := lead
	if len(blocks) > 0 && !continues(lead) && (tests.onStdin() || !solves(lead)) {
		program = blocks[len(blocks)-1]
	}
	if continues(program) {
		return strings.TrimRight(tests.Prompt, " \t\n") + "\n" + withoutAfterthoughts(program, tests.Entry)
	}
	if strings.TrimSpace(program) == "" {
		return ""
	}
	return strings.TrimPrefix(program, " ") // many tokenizers start a reply with one
}

// solvedBy returns a test of whether code has what these tests will use.
func (t *Tests) solvedBy() func(code string) bool {
	if t.onStdin() {
		return readsInput.MatchString
	}
	wanted := map[string]bool{t.Entry: true}
	if t.Entry == "" {
		for _, match := range callee.FindAllStringSubmatch(t.Source, -1) {
			wanted[match[1]] = true
		}
	}
	return func(code string) bool {
		return slices.ContainsFunc(definedNames(code), func(name string) bool { return wanted[name] })
	}
}

func definedNames(code string) []string {
	var names []string
	for _, match := range definition.FindAllStringSubmatch(code, -1) {
		names = append(names, match[1])
	}
	return names
}

// fencedBlocks returns the text before the first fence, and the blocks that name Python or, if none
// does, no language. The last may be open, since a stop sequence can take its fence.
func fencedBlocks(text string) (lead string, blocks []string) {
	lines := slices.Collect(strings.Lines(text))
	lead = text
	var unnamed []string
	for i, first := 0, true; i < len(lines); i++ {
		fence := openingFence.FindStringSubmatch(lines[i])
		if fence == nil {
			continue
		}
		if first {
			lead, first = strings.Join(lines[:i], ""), false
		}
		var block strings.Builder
		for i++; i < len(lines) && !closingFence.MatchString(lines[i]); i++ {
			line := strings.TrimPrefix(lines[i], fence[1])
			if code, closed := strings.CutSuffix(strings.TrimRight(line, " \t\r\n"), "```"); closed {
				block.WriteString(code + "\n")
				break
			}
			block.WriteString(line)
		}
		switch language := strings.ToLower(fence[2] + fence[3]); {
		case strings.TrimSpace(block.String()) == "":
		case language == "python" || language == "python3" || language == "py":
			blocks = append(blocks, block.String())
		case language == "":
			unnamed = append(unnamed, block.String())
		}
	}
	if blocks == nil {
		return lead, unnamed
	}
	return lead, blocks
}

var (
	importLine = regexp.MustCompile(`^(?:import [\w.]+(?: as \w+)?(?:, *[\w.]+)*\s*$|from [\w.]+ import )`)
	binding    = regexp.MustCompile(`^(?:@.*\n)*(?:(?:def|class) +([\pL\pN_]+)|([\pL\pN_]+) *=[^=])`)
)

// withoutAfterthoughts keeps a function's body and, of the statements that follow, the imports and what
// the body uses. A base model goes on with examples, prose and other functions until it is cut off.
func withoutAfterthoughts(continuation, entry string) string {
	statements := topLevel(continuation)
	binds := map[string][]int{}
	needed := []int{0}
	for i, statement := range statements {
		if importLine.MatchString(statement) {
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
	slices.Sort(needed)
	var kept strings.Builder
	for _, i := range needed {
		kept.WriteString(statements[i])
	}
	return kept.String()
}

var assigned = regexp.MustCompile(`(?m)^[ \t]+([\pL\pN_]+) *=[^=]`)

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
		if (strings.Count(line, `"""`)+strings.Count(line, "'''"))%2 == 1 {
			inString = !inString
		}
		at += len(line)
	}
	return append(statements, code[start:])
}
