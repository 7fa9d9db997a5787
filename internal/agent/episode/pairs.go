package episode

// This file reads arguments that have tags around each key and value, as Qwen3.5 writes them.

import (
	"encoding/json"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
)

// readPairs reads the tagged keys and values of one call, and returns the text after them. Such values have no
// quotes, so only the tool's schema says whether 12 is a number or a string.
// A value that is never closed takes the rest of the turn, and makes the call malformed.
func (s *callSyntax) readPairs(text, tool, tools string) (call env.Call, rest string) {
	schemas, isOffered := parameterSchemas(tool, tools)
	arguments := format.Object{}
	for {
		at := s.nextKey.FindStringSubmatchIndex(text)
		if at == nil || at[2] < 0 { // no key comes before the next call
			return env.Call{Name: tool, Arguments: format.AppendJSON(nil, arguments)}, text
		}
		key := text[at[2]:at[3]]
		text = text[at[1]:]
		end := s.valueClose.FindStringIndex(text)
		if end == nil {
			return env.Call{}, ""
		}
		written := text[:end[0]]
		var value any = written
		if isOffered {
			value = schemas[key].valueOf(written)
		}
		arguments = append(arguments, format.Field{Name: key, Value: value})
		text = text[end[1]:]
	}
}

// A parameterSchema is the JSON schema of one parameter.
type parameterSchema struct {
	Type  any // a string, or a list of them
	AnyOf []parameterSchema
}

// types lists the types that a value may have.
func (p parameterSchema) types() []any {
	types, isList := p.Type.([]any)
	if !isList && p.Type != nil {
		types = []any{p.Type}
	}
	for _, choice := range p.AnyOf {
		types = slices.Concat(types, choice.types())
	}
	return types
}

// valueOf returns the value that a text stands for. Templates write true and null as JSON does, or as Python does.
func (p parameterSchema) valueOf(written string) any {
	value, isLiteral := parseLiteral(written)
	types := p.types()
	isNull := isLiteral && value == nil && slices.Contains(types, "null")
	isOtherType := func(t any) bool { return t != "string" && t != "null" }
	mustBeString := len(types) > 0 && !slices.ContainsFunc(types, isOtherType)
	if !isLiteral || mustBeString && !isNull {
		return written
	}
	return value
}

func parameterSchemas(tool, tools string) (byName map[string]parameterSchema, isOffered bool) {
	var schemas []struct {
		Function struct {
			Name       string
			Parameters struct{ Properties map[string]parameterSchema }
		}
	}
	_ = json.Unmarshal([]byte(tools), &schemas) // a schema of another form names no types
	for _, schema := range schemas {
		if schema.Function.Name == tool {
			return schema.Function.Parameters.Properties, true
		}
	}
	return nil, false
}
