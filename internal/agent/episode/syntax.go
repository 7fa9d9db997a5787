package episode

// This file learns from a chat template how its model writes a tool call.

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// A callSyntax is the way in which a model writes a tool call. There are these styles:
//
//	jsonObject    <tool_call>{"name": "add", "arguments": {"n": 2}}
//	nameThenJSON  [TOOL_CALLS]add[ARGS]{"n": 2}
//	taggedPairs   <tool_call><function=add><parameter=n>2</parameter>
//	pythonCalls   <|tool_call_start|>[add(n=2), add(n=3)]
//	gemmaObject   <|tool_call>call:add{n:2,unit:<|"|>cm<|"|>}
//	harmony       to=functions.add<|channel|>commentary json<|message|>{"n": 2}
type callSyntax struct {
	style   callStyle
	opening string         // the text before each call; if it is empty, a call is a whole turn
	name    *regexp.Regexp // captures the tool's name, up to the arguments; for nameThenJSON and taggedPairs

	// These are for taggedPairs.
	nextKey    *regexp.Regexp // captures a key, up to its value, or else matches the opening of the next call
	valueClose *regexp.Regexp

	unsupported bool // the template has a style that is none of these
}

type callStyle int

const (
	jsonObject callStyle = iota
	nameThenJSON
	taggedPairs
	pythonCalls
	gemmaObject
	harmony
)

// learnCallSyntax infers the syntax from an example, and checks it by reading that example back.
func (f *ChatFormat) learnCallSyntax() *callSyntax {
	if f.toolSupport().none {
		return &callSyntax{style: jsonObject, opening: callOpen}
	}
	example := f.renderExampleCall()
	syntax := inferCallSyntax(example)
	syntax.unsupported = syntax.unsupported || !syntax.readsExample(example)
	return syntax
}

func (s *callSyntax) readsExample(example string) bool {
	if s.style == harmony {
		example = strings.TrimPrefix(example, "<|end|>") // of the message with the text before the call
	}
	calls := s.parse(example, "")
	if len(calls) != 1 || calls[0].Name != exampleTool {
		return false
	}
	var arguments map[string]string
	err := json.Unmarshal(calls[0].Arguments, &arguments)
	return err == nil &&
		arguments[exampleFirstKey] == exampleFirstValue &&
		arguments[exampleSecondKey] == exampleSecondValue
}

// renderExampleCall returns what the model writes to make the example call, or "" if the template fails.
func (f *ChatFormat) renderExampleCall() string {
	prompt, err := f.renderWithTools([]format.Message{exampleQuestion}, exampleTools, withGenerationPrompt)
	if err != nil {
		return ""
	}
	// Text before the call shows exactly where the call starts. Some templates allow no text there, so the second
	// try has none.
	for _, content := range []string{exampleText, ""} {
		call := exampleCall(callID(0), exampleTool, exampleSecondValue)
		turn := withToolCalls(format.Message{Role: "assistant", Content: content}, call)
		whole, err := f.renderWithTools([]format.Message{exampleQuestion, turn}, exampleTools, withoutGenerationPrompt)
		nameAt := strings.Index(whole, exampleTool)
		if err != nil || nameAt < 0 {
			continue
		}
		start := min(sharedPrefixLength(prompt, whole), nameAt)
		textAt := strings.Index(whole[:nameAt], exampleText)
		if textAt >= 0 {
			start = textAt + len(exampleText)
		}
		fromName, _ := f.cutAtStop(whole[nameAt:])
		return whole[start:nameAt] + fromName
	}
	return ""
}

// exampleParts captures the text before each of the first four placeholders of an example call.
var exampleParts = regexp.MustCompile(`(?s)^(.*?)` + exampleTool + `(.*?)` + exampleFirstKey + `(.*?)` +
	exampleFirstValue + `(.*?)` + exampleSecondKey + `.*?` + exampleSecondValue)

// identifier captures the name of a tool or of a parameter.
const identifier = `([\w.-]+)`

// inferCallSyntax infers the style from the text between the placeholders of an example call.
func inferCallSyntax(example string) *callSyntax {
	parts := exampleParts.FindStringSubmatch(example)
	if parts == nil {
		return &callSyntax{style: jsonObject, unsupported: true}
	}
	beforeName := parts[1]
	afterName := parts[2]
	afterKey := parts[3]
	afterValue := parts[4]

	beforeObject, _, nameIsInObject := strings.Cut(beforeName, "{")
	if nameIsInObject {
		opening := strings.TrimSuffix(strings.TrimSpace(beforeObject), "[") // a [ only begins a list of calls
		return &callSyntax{style: jsonObject, opening: strings.Trim(opening, " \n")}
	}
	opening := strings.TrimSpace(beforeName)
	switch {
	case strings.HasSuffix(opening, "to="+harmonyFunctions):
		return &callSyntax{style: harmony}
	case afterName == "(":
		return &callSyntax{style: pythonCalls, opening: strings.TrimSuffix(opening, "[")}
	case afterKey == ":"+gemmaQuote:
		return &callSyntax{style: gemmaObject, opening: opening}
	case strings.HasSuffix(afterName, `{"`):
		name := regexp.MustCompile(`^\s*` + identifier + `[^{]*`)
		return &callSyntax{style: nameThenJSON, opening: opening, name: name}
	}
	// The tag that opens a key stands before both keys.
	keyOpen := commonSuffix(afterName, afterValue)
	valueClose := strings.TrimSuffix(afterValue, keyOpen)
	key := tagPattern(keyOpen) + identifier + tagPattern(afterKey)
	return &callSyntax{
		style:      taggedPairs,
		opening:    opening,
		name:       regexp.MustCompile(`^\s*` + identifier),
		nextKey:    regexp.MustCompile(key + `|` + regexp.QuoteMeta(opening)),
		valueClose: regexp.MustCompile(tagPattern(valueClose)),
	}
}

var whiteSpace = regexp.MustCompile(`\s`)

// tagPattern returns a pattern that matches tag with or without its white space.
func tagPattern(tag string) string { return whiteSpace.ReplaceAllString(regexp.QuoteMeta(tag), `\s?`) }

func commonSuffix(a, b string) string {
	for !strings.HasSuffix(b, a) {
		a = a[1:]
	}
	return strings.ToValidUTF8(a, "")
}
