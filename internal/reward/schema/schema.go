// Package schema reads JSON within limits, and checks it against a JSON Schema that has no external references.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of a JSON value. The validator does exact arithmetic, which a number such as 1e999999 would make slow.
const (
	maxBytes       = 1 << 20
	maxDepth       = 128
	maxNumberBytes = 1024
	maxExponent    = 4096
)

// Parse reads one JSON value within the limits above. It refuses a repeated key, which could carry two answers.
func Parse(text string) (any, error) {
	if len(text) > maxBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxBytes)
	}
	// Unmarshal checks the whole text first, since the decoder would accept text after the value.
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset := max(0, min(int(syntax.Offset)-1, len(text)))
		return nil, fmt.Errorf("line %d: %w", 1+strings.Count(text[:offset], "\n"), err)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decode(decoder, 0)
}

// decode reads the next value, which is nested in depth lists and objects.
func decode(decoder *json.Decoder, depth int) (any, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case json.Number:
		return token, checkNumber(token.String())
	case json.Delim:
		if depth == maxDepth {
			return nil, fmt.Errorf("it is nested more than %d deep", maxDepth)
		}
		if token == '{' {
			return decodeObject(decoder, depth+1)
		}
		return decodeList(decoder, depth+1)
	default:
		return token, nil
	}
}

// decodeList reads the items after an opening bracket, and the closing bracket.
func decodeList(decoder *json.Decoder, depth int) ([]any, error) {
	list := []any{}
	for decoder.More() {
		item, err := decode(decoder, depth)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	_, err := decoder.Token()
	return list, err
}

// decodeObject reads the fields after an opening brace, and the closing brace.
func decodeObject(decoder *json.Decoder, depth int) (map[string]any, error) {
	object := map[string]any{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string) // the decoder allows nothing else here
		value, err := decode(decoder, depth)
		if err != nil {
			return nil, err
		}
		if _, ok := object[key]; ok {
			return nil, fmt.Errorf("the key %.40q occurs twice", key)
		}
		object[key] = value
	}
	_, err := decoder.Token()
	return object, err
}

func checkNumber(number string) error {
	if len(number) > maxNumberBytes {
		return fmt.Errorf("a number is longer than %d bytes", maxNumberBytes)
	}
	_, digits, hasExponent := strings.Cut(strings.ToLower(number), "e")
	if !hasExponent {
		return nil
	}
	exponent, err := strconv.Atoi(digits)
	if err != nil || exponent > maxExponent || exponent < -maxExponent {
		return fmt.Errorf("an exponent is beyond ±%d", maxExponent)
	}
	return nil
}

// A Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct{ compiled *jsonschema.Schema }

// refusingLoader keeps a schema, which may come from a data set, from reading a file or a URL through $ref.
type refusingLoader struct{}

func (refusingLoader) Load(string) (any, error) {
	return nil, errors.New("a schema may refer only to its own parts")
}

// compile makes a Schema of a value from Parse. It opens no file and no connection.
func compile(document any) (*Schema, error) {
	const location = "rlpipe:///schema"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(refusingLoader{})
	compiler.AssertFormat()
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, errors.New(oneLine(strings.ReplaceAll(err.Error(), location, "")))
	}
	return &Schema{compiled}, nil
}

// FromText reads a schema from its JSON.
func FromText(text string) (*Schema, error) {
	document, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return compile(document)
}

// ForValue returns a schema that accepts only the JSON value in text.
func ForValue(text string) (*Schema, error) {
	value, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return compile(map[string]any{"const": value})
}

// FromFile reads a schema in UTF-8, or in the encoding that a byte order mark names.
func FromFile(path string) (*Schema, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) <= maxBytes && !utf8.Valid(data) {
		return nil, fmt.Errorf("%s: it is not UTF-8; save it in that encoding", path)
	}
	schema, err := FromText(string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return schema, nil
}

// Validate returns the first way in which a value from [Parse] breaks the schema, as an error of one line.
func (s *Schema) Validate(value any) error {
	err := s.compiled.Validate(value)
	if err == nil {
		return nil
	}
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok || len(invalid.Causes) == 0 {
		return errors.New(oneLine(err.Error()))
	}
	return errors.New(firstFault(invalid))
}

// firstFault returns the alphabetically first of an error's causes. The library visits an object's keys
// in no fixed order, and a row's reason must be the same in every run.
func firstFault(invalid *jsonschema.ValidationError) string {
	if len(invalid.Causes) == 0 {
		if extra, ok := invalid.ErrorKind.(*kind.AdditionalProperties); ok {
			slices.Sort(extra.Properties)
		}
		return oneLine(invalid.Error())
	}
	faults := make([]string, len(invalid.Causes))
	for i, cause := range invalid.Causes {
		faults[i] = firstFault(cause)
	}
	return slices.Min(faults)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
