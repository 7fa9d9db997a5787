package chat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
)

// parseJSON converts JSON to a template's value. As in Python, keys keep their order, and 1 differs from 1.0.
func parseJSON(data []byte) (jinja.Value, error) {
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return jinja.None(), fmt.Errorf("not valid JSON: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return parseValue(decoder, 0)
}

func parseValue(decoder *json.Decoder, depth int) (jinja.Value, error) {
	token, err := decoder.Token()
	if err != nil {
		return jinja.None(), err
	}
	if number, ok := token.(json.Number); ok {
		return parseNumber(number), nil
	}
	if _, ok := token.(json.Delim); !ok {
		return jinja.FromGoValue(token), nil
	}
	if depth == maxDepth {
		return jinja.None(), fmt.Errorf("JSON nests more than %d deep", maxDepth)
	}
	var items []jinja.Value
	for decoder.More() {
		item, err := parseValue(decoder, depth+1)
		if err != nil {
			return item, err
		}
		items = append(items, item)
	}
	if _, err := decoder.Token(); err != nil { // the closing bracket
		return jinja.None(), err
	}
	if token == json.Delim('[') {
		return jinja.NewList(items), nil
	}
	// The items of an object are its keys and values in turn.
	dict := jinja.NewDict()
	for entry := range slices.Chunk(items, 2) {
		dict.AsDict().Set(entry[0].AsString(), entry[1])
	}
	return dict, nil
}

func parseNumber(number json.Number) jinja.Value {
	if n, err := number.Int64(); err == nil {
		return jinja.NewInt(n)
	}
	if !strings.ContainsAny(number.String(), ".eE") {
		// The engine has no integer this large. A callable prints as its name, so the digits survive.
		return jinja.NewCallable(number.String(), nil)
	}
	f, _ := number.Float64() // A number that is out of range gives an infinity, as in Python.
	return jinja.NewFloat(f)
}
