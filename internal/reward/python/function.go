package python

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/method"
)

// A Function is the name of a reward function, and keyword arguments for it.
type Function struct {
	Name     string                     `json:"name"`
	Keywords map[string]json.RawMessage `json:"keywords"`
}

const identifier = `[\pL_][\pL\pN_]*`

var (
	// The file's name may have colons of its own.
	functionPattern = regexp.MustCompile(`(?s)^(.+?):(` + identifier + `)(?::(` + identifier + `=.*))?$`)
	keywordPattern  = regexp.MustCompile(`^\s*(` + identifier + `)=`)
	// Python's ways to write a number that JSON lacks: .5, 5., +5 and 1_000.
	numberPattern = regexp.MustCompile(`^[-+]?(\.\d+|(0|[1-9](_?\d)*)(\.\d*)?)([eE][-+]?\d+)?$`)
	constants     = map[string]string{
		"True": "true", "False": "false", "None": "null",
		"inf": "1e999", "-inf": "-1e999", // too large for a float, so Python reads it as infinity
	}
)

// Parse reads FILE:FUNC[:key=value,...].
func Parse(text string) (source string, function Function, err error) {
	parts := functionPattern.FindStringSubmatch(text)
	if parts == nil {
		return "", Function{}, fmt.Errorf(
			"python takes FILE:FUNC[:key=value,...], such as rewards.py:accuracy, not %q", text)
	}
	function = Function{Name: parts[2], Keywords: map[string]json.RawMessage{}}
	for rest := parts[3]; rest != ""; rest = strings.TrimPrefix(rest, ",") {
		key := keywordPattern.FindStringSubmatch(rest)
		if key == nil {
			return "", Function{}, fmt.Errorf(
				"%s: %q is not key=value; a text with commas needs quotes", function.Name, rest)
		}
		name := key[1]
		if function.Keywords[name] != nil {
			return "", Function{}, fmt.Errorf("%s: the keyword argument %s is given twice", function.Name, name)
		}
		function.Keywords[name], rest, err = cutValue(rest[len(key[0]):])
		if err == nil && rest != "" && rest[0] != ',' {
			err = fmt.Errorf("%q follows its value", rest)
		}
		if err != nil {
			return "", Function{}, fmt.Errorf("%s: the keyword argument %s: %w", function.Name, name, err)
		}
	}
	return parts[1], function, nil
}

// cutValue returns, as JSON, the value that text starts with.
func cutValue(text string) (value json.RawMessage, rest string, err error) {
	if method.IsQuoted(text) {
		quoted, rest, err := method.CutQuoted(text)
		return jsonText(quoted), rest, err
	}
	if strings.IndexAny(text, "[{(") == 0 {
		decoder := json.NewDecoder(strings.NewReader(text))
		if decoder.Decode(&value) != nil {
			return nil, "", errors.New(`write a list or a dict as JSON, such as ["a",1], and a text in quotes`)
		}
		return value, text[decoder.InputOffset():], nil
	}
	word, _, _ := strings.Cut(text, ",")
	return bareValue(strings.TrimSpace(word)), text[len(word):], nil
}

func bareValue(word string) json.RawMessage {
	if constant, found := constants[word]; found {
		return json.RawMessage(constant)
	}
	if json.Valid([]byte(word)) {
		return json.RawMessage(word)
	}
	if numberPattern.MatchString(word) {
		digits := strings.TrimPrefix(strings.ReplaceAll(word, "_", ""), "+")
		if json.Valid([]byte(digits)) {
			return json.RawMessage(digits)
		}
		if number, err := strconv.ParseFloat(digits, 64); err == nil {
			return strconv.AppendFloat(nil, number, 'e', -1, 64)
		}
	}
	return jsonText(word)
}

func jsonText(text string) json.RawMessage {
	encoded, _ := json.Marshal(text) // any string can be encoded
	return encoded
}
