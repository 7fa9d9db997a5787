package final

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file finds the answer of a reply that was asked for JSON.

var errSeveralValues = errors.New("it offers several values")

// BareJSON returns the text of a reply that must be JSON and nothing else.
func BareJSON(reply Reply) (string, error) {
	text := strings.TrimSpace(reply.Text)
	switch {
	case text == "":
		return "", ErrNoAnswer
	case reply.Cut && !strings.ContainsAny(text[len(text)-1:], `}]"`): // A number may have had more digits.
		return "", ErrCut
	}
	return text, nil
}

// FindJSON returns the text that should be JSON: the whole reply, or else the last value in its tags, its code fences
// or its prose. If there is no such text, the error says why.
func FindJSON(reply Reply) (string, error) {
	if json.Valid([]byte(reply.Text)) {
		return BareJSON(reply)
	}
	blocks := jsonBlocks(reply.Text)
	if len(blocks) == 0 {
		return BareJSON(reply)
	}
	s := search{Reply: reply, reader: jsonReader{}}
	for _, block := range blocks[max(0, len(blocks)-maxMarkers):] {
		c := s.candidate(block.Span, singleAnswer(block.content, block.source), rankEnclosed)
		c.incomplete = block.incomplete
		s.consider(c)
	}
	if len(s.kept) == 0 && s.unclosed == nil {
		return "", ErrWithdrawn
	}
	answer, err := s.conclude()
	if err != nil {
		return "", err
	}
	last := answer.Parts[len(answer.Parts)-1].Text
	if slices.ContainsFunc(answer.Parts, func(part Part) bool { return !sameJSON(part.Text, last) }) {
		return "", errSeveralValues
	}
	return last, nil
}

const (
	fence Source = "code fence"
	prose Source = "value in prose"
)

// jsonFence matches a code fence. Its groups are the language, the content, and the closing fence, if there is one.
var jsonFence = lazy.Regexp("(?s)```([\\w+-]*)(.*?)(```[ \t\r]*(?:\n|$)|$)")

// jsonBlocks returns the places that should hold JSON: the answer tags, or else the code fences, or else the values.
func jsonBlocks(text string) []marker {
	markers, _ := findMarkers(text)
	tags := slices.DeleteFunc(markers, func(m marker) bool { return m.source != Tag })
	for i, tag := range tags {
		tags[i].content = strings.TrimSpace(tag.content)
		inner := jsonFences(tag.content)
		if len(inner) == 1 && !json.Valid([]byte(tag.content)) {
			tags[i].content = inner[0].content
		}
	}
	if len(tags) > 0 {
		return tags
	}
	fences := jsonFences(text)
	if len(fences) > 0 {
		return fences
	}
	return valuesInProse(text)
}

func jsonFences(text string) (fences []marker) {
	for _, at := range jsonFence().FindAllStringSubmatchIndex(text, -1) {
		language := text[at[2]:at[3]]
		content := text[at[4]:at[5]]
		if json.Valid([]byte(language + content)) { // What looks like a language is the value, as in ```42```.
			content = language + content
			language = ""
		}
		content = strings.TrimSpace(content)
		if content == "" || language != "" && !strings.HasPrefix(strings.ToLower(language), "json") {
			continue
		}
		// A stop sequence may have removed the closing fence, so a complete object or list also counts as closed.
		isClosed := at[6] < at[7] || json.Valid([]byte(content)) && strings.ContainsAny(content[:1], "{[")
		fences = append(fences, marker{Span: Span{at[0], at[1]}, source: fence, content: content, incomplete: !isClosed})
	}
	return fences
}

// valuesInProse returns the objects and lists in a text. It stops at a malformed value, so that nothing nested in that
// value is mistaken for the answer.
func valuesInProse(text string) (values []marker) {
	for from := 0; ; {
		at := strings.IndexAny(text[from:], "{[")
		if at < 0 {
			return values
		}
		start := from + at
		value, length := fieldValue(text[start:])
		if length == 0 {
			rest := strings.TrimSpace(text[start+1:])
			if rest == "" || strings.ContainsAny(rest[:1], `"'{[-0123456789`) {
				broken := marker{Span: Span{start, len(text)}, source: prose, content: text[start:], incomplete: true}
				return append(values, broken)
			}
			from = start + 1
			continue
		}
		from = start + length
		// "[1]" inside a sentence is a reference.
		before := strings.TrimRight(text[:start], " `*")
		isSetApart := before == "" || strings.ContainsAny(before[len(before)-1:], ":\n")
		endsText := strings.Trim(text[from:], " .`*\n") == ""
		if text[start] == '{' || isSetApart || endsText {
			values = append(values, marker{Span: Span{start, from}, source: prose, content: value})
		}
	}
}

// sameJSON compares two texts as JSON values, or as text where they are not valid.
func sameJSON(a, b string) bool {
	decode := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&value) != nil {
			return text
		}
		return value
	}
	return a == b || reflect.DeepEqual(decode(a), decode(b))
}

// jsonReader is the [Reader] for JSON. [jsonBlocks] has found the candidates, so it only reads rivals.
type jsonReader struct{}

func (jsonReader) Stated(string) string { return "" }

func (jsonReader) Unmarked(string) (string, Source) { return "", "" }

func (jsonReader) Rival(text string) string {
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return ""
	}
	value, _ := fieldValue(text)
	return value
}
