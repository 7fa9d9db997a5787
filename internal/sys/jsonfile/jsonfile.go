// Package jsonfile reads JSON files that users may have edited, and words its errors in the file's terms, not Go's.
package jsonfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
)

// Read decodes the file at path into the value that into points to.
func Read(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Unmarshal is json.Unmarshal with a plain error for a value of the wrong type.
func Unmarshal(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	wrong, isTypeError := errors.AsType[*json.UnmarshalTypeError](err)
	if !isTypeError {
		return err
	}
	if wrong.Field == "" {
		return fmt.Errorf("it holds a JSON %s, not an object", wrong.Value)
	}
	key := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
	return fmt.Errorf("%s is a JSON %s, and must be %s", key, wrong.Value, describe(wrong.Type.Kind()))
}

func describe(kind reflect.Kind) string {
	switch kind {
	case reflect.Int:
		return "a whole number with no point"
	case reflect.Float64:
		return "a number"
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "text"
	case reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}
