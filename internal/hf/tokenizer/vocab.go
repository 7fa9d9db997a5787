package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// This file reads the two large tables of tokenizer.json, which are nearly all of the file. It picks the strings
// out of JSON that is already known to be valid. That way the tokens share one allocation, and need no reflection.

// parseVocab reads {"token": id, ...}.
func parseVocab(raw json.RawMessage) (map[string]int32, error) {
	text := string(raw)
	if !strings.HasPrefix(text, "{") {
		return nil, errors.New("the model has no table of tokens under \"vocab\"")
	}
	vocab := make(map[string]int32, strings.Count(text, `":`))
	for {
		token, rest, ok := nextString(text)
		if !ok {
			return vocab, nil
		}
		start := strings.IndexByte(rest, ':') + 1
		end := strings.IndexAny(rest, ",}")
		id, err := strconv.Atoi(strings.TrimSpace(rest[start:end]))
		if err != nil || id < 0 || id > maxID {
			return nil, fmt.Errorf("the id of %q is not between 0 and %d", token, maxID)
		}
		vocab[token] = int32(id)
		text = rest[end:]
	}
}

// parseMerges calls onMerge for every merge, in order. It reads both layouts: ["a b", ...] and [["a", "b"], ...].
func parseMerges(raw json.RawMessage, onMerge func(left, right string) error) error {
	text := string(raw)
	paired := strings.HasPrefix(strings.TrimSpace(strings.TrimPrefix(text, "[")), "[")
	for {
		first, rest, ok := nextString(text)
		if !ok {
			return nil
		}
		var left, right string
		if paired {
			left = first
			right, rest, ok = nextString(rest)
		} else {
			left, right, ok = strings.Cut(first, " ")
		}
		if !ok {
			return fmt.Errorf("the merge %q is not a pair of tokens", first)
		}
		if err := onMerge(left, right); err != nil {
			return err
		}
		text = rest
	}
}

// nextString returns the next JSON string in text, and what follows it.
func nextString(text string) (value, rest string, ok bool) {
	start := strings.IndexByte(text, '"')
	if start < 0 {
		return "", "", false
	}
	end := start + 1
	escaped := false
	for ; text[end] != '"'; end++ {
		if text[end] == '\\' {
			end++
			escaped = true
		}
	}
	if !escaped {
		return text[start+1 : end], text[end+1:], true
	}
	var unescaped string
	err := json.Unmarshal([]byte(text[start:end+1]), &unescaped)
	return unescaped, text[end+1:], err == nil
}
