// Package schema reads JSON within limits, and checks it against a JSON Schema that stands alone.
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

// The library does exact arithmetic, which a number such as 1e999999 would make slow.
const (
	maxBytes       = 1 << 20
	maxDepth       = 128
	maxNumberBytes = 1024
	maxExponent    = 4096
)

// Parse reads one JSON value. It refuses a repeated key, which could carry two answers.
func Parse(text string) (any, error) {
	if len(text) > maxBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxBytes)
	}
	var syntax *json.SyntaxError
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); errors.As(err, &syntax) {
		line := 1 + strings.Count(text[:max(0, min(int(syntax.Offset)-1, len(text)))], "\n")
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decode(decoder, 0)
}

func decode(decoder *json.Decoder, depth int) (any, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	if number, ok := token.(json.Number); ok {
		return number, checkNumber(number.String())
	}
	opening, nests := token.(json.Delim)
	if !nests {
		return token, nil
	}
	if depth == maxDepth {
		return nil, fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	list, object := []any{}, map[string]any{}
	for decoder.More() {
		var key json.Token
		if opening == '{' {
			if key, err = decoder.Token(); err != nil {
				return nil, err
			}
		}
		value, err := decode(decoder, depth+1)
		if err != nil {
			return nil, err
		}
		name, named := key.(string)
		if !named {
			list = append(list, value)
			continue
		}
		if _, repeated := object[name]; repeated {
			return nil, fmt.Errorf("the key %.40q occurs twice", name)
		}
		object[name] = value
	}
	_, err = decoder.Token()
	if opening == '{' {
		return object, err
	}
	return list, err
}

func checkNumber(number string) error {
	if len(number) > maxNumberBytes {
		return fmt.Errorf("a number is longer than %d bytes", maxNumberBytes)
	}
	if _, exponent, found := strings.Cut(strings.ToLower(number), "e"); found {
		if n, err := strconv.Atoi(exponent); err != nil || n > maxExponent || n < -maxExponent {
			return fmt.Errorf("an exponent is beyond ±%d", maxExponent)
		}
	}
	return nil
}

// A Schema is safe for concurrent use.
type Schema struct{ compiled *jsonschema.Schema }

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a schema may refer only to its own parts")
}

// Compile makes a Schema of a value from Parse. It opens no file and no connection.
func Compile(document any) (*Schema, error) {
	const location = "rlpipe:///schema"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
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

// FromText is Parse and then Compile.
func FromText(text string) (*Schema, error) {
	document, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return Compile(document)
}

// FromFile reads a schema in UTF-8, or in the encoding that a byte order mark names.
func FromFile(path string) (*Schema, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxBytes+1))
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

// Fault returns the first way in which a value from Parse breaks the schema, or "" if there is none.
func (s *Schema) Fault(value any) string {
	err := s.compiled.Validate(value)
	if err == nil {
		return ""
	}
	var invalid *jsonschema.ValidationError
	if !errors.As(err, &invalid) || len(invalid.Causes) == 0 {
		return oneLine(err.Error())
	}
	return firstFault(invalid)
}

// firstFault sorts, since the library visits an object's keys in no fixed order.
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
