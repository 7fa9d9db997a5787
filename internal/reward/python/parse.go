package python

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

// A Function is the name of a reward function, and keyword arguments for it.
type Function struct {
	Name     string                     `json:"name"`
	Keywords map[string]json.RawMessage `json:"keywords"`
}

const identifier = `[\pL_][\pL\pN_]*`

var (
	// functionPattern captures FILE, FUNC and the keywords. The file's name may have colons of its own.
	functionPattern = regexp.MustCompile(`(?s)^(.+?):(` + identifier + `)(?::(` + identifier + `=.*))?$`)
	keywordPattern  = regexp.MustCompile(`^\s*(` + identifier + `)=`)
	// numberPattern also matches the forms that Python has and JSON lacks: .5, 5., +5 and 1_000.
	numberPattern = regexp.MustCompile(`^[-+]?(\.\d+|(0|[1-9](_?\d)*)(\.\d*)?)([eE][-+]?\d+)?$`)
	// pythonConstants has the JSON of the unquoted words that stand for constants and not for strings.
	pythonConstants = map[string]string{
		"True": "true", "False": "false", "None": "null",
		"inf": "1e999", "-inf": "-1e999", // too large for a float, so Python reads it as infinity
	}
)

// Parse reads FILE:FUNC[:key=value,...], and returns FILE as source.
func Parse(text string) (source string, function Function, err error) {
	match := functionPattern.FindStringSubmatch(text)
	if match == nil {
		return "", Function{}, fmt.Errorf(
			"python takes FILE:FUNC[:key=value,...], such as rewards.py:accuracy, not %q", text)
	}
	function.Name = match[2]
	function.Keywords, err = parseKeywords(match[3])
	if err != nil {
		return "", Function{}, fmt.Errorf("%s: %w", function.Name, err)
	}
	return match[1], function, nil
}

// parseKeywords reads key=value,key=value, and returns each value as JSON.
func parseKeywords(text string) (map[string]json.RawMessage, error) {
	keywords := map[string]json.RawMessage{}
	for text != "" {
		match := keywordPattern.FindStringSubmatch(text)
		if match == nil {
			return nil, fmt.Errorf("%q is not key=value; a text with commas needs quotes", text)
		}
		name := match[1]
		if keywords[name] != nil {
			return nil, fmt.Errorf("the keyword argument %s is given twice", name)
		}
		value, rest, err := cutValue(text[len(match[0]):])
		if err != nil {
			return nil, fmt.Errorf("the keyword argument %s: %w", name, err)
		}
		if rest != "" && rest[0] != ',' {
			return nil, fmt.Errorf("the keyword argument %s: %q follows its value", name, rest)
		}
		keywords[name] = value
		text = strings.TrimPrefix(rest, ",")
	}
	return keywords, nil
}

// cutValue returns, as JSON, the value that text starts with.
func cutValue(text string) (value json.RawMessage, rest string, err error) {
	if method.IsQuoted(text) {
		quoted, rest, err := method.CutQuoted(text)
		return jsonString(quoted), rest, err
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

// bareValue returns the JSON of a word without quotes: a constant or a number if it is one, and otherwise text.
func bareValue(word string) json.RawMessage {
	if constant, found := pythonConstants[word]; found {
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
	return jsonString(word)
}

func jsonString(text string) json.RawMessage {
	encoded, _ := json.Marshal(text) // any string can be encoded
	return encoded
}
