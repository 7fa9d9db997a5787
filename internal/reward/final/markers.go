package final

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
)

// This file locates the markers of a reply: boxes, tags, JSON fields, "####" and answer phrases.

// These limits keep the work on a reply linear in its length. Both count from the end of the reply.
const (
	maxMarkers  = 256
	maxTriggers = 16 * maxMarkers // includes words such as "answer" that turn out not to be markers
)

// A marker is a place where a reply says that an answer follows.
type marker struct {
	Span       // covers a whole box, tag or field, but only the words of a phrase
	source     Source
	content    string // the text inside a box, tag or field
	incomplete bool   // the closing brace, tag or quote is missing
	isLabel    bool   // a label such as "Answer:", which any prose may follow, unlike "the answer is"
}

var answerTags = []delimiter{
	{"<answer>", "</answer>"},
	{"<final_answer>", "</final_answer>"},
	{"<solution>", "</solution>"},
	{"[answer]", "[/answer]"},
	{"<|begin_of_box|>", "<|end_of_box|>"},
	{"<|begin_of_solution|>", "<|end_of_solution|>"},
}

var (
	boxCommands = []string{`\boxed`, `\fbox`, `\framebox`}
	fieldNames  = []string{`"answer"`, `"final_answer"`, `"finalanswer"`, `"final answer"`, `'answer'`, `'final_answer'`}
)

// A trigger is lower-case text that may start a marker. Its read function returns the marker, if one really starts
// there.
type trigger struct {
	word string
	read func(text, lower string, start int) (m marker, found bool)
}

// triggers indexes all triggers by their first two bytes, so that one pass over a reply finds all markers.
var triggers = sync.OnceValue(func() *[1 << 16]*[]trigger {
	all := []trigger{
		{"####", func(text, _ string, start int) (marker, bool) { return readHashes(text, start) }},
		{"a:", func(text, _ string, start int) (marker, bool) { return readInitial(text, start) }},
	}
	for _, command := range boxCommands {
		all = append(all, trigger{command, func(text, _ string, start int) (marker, bool) {
			return readBox(text, start, start+len(command)), true
		}})
	}
	for _, tags := range answerTags {
		all = append(all, trigger{tags.open, func(text, lower string, start int) (marker, bool) {
			return readTag(text, lower, start, tags)
		}})
	}
	for _, name := range fieldNames {
		all = append(all, trigger{name, func(text, _ string, start int) (marker, bool) {
			return readField(text, start, start+len(name))
		}})
	}
	for _, p := range phrases {
		all = append(all, trigger{p.word, func(text, _ string, start int) (marker, bool) {
			return p.read(text, start)
		}})
	}
	var table [1 << 16]*[]trigger
	for _, t := range all {
		key := pairAt(t.word, 0)
		if table[key] == nil {
			table[key] = new([]trigger)
		}
		*table[key] = append(*table[key], t)
	}
	return &table
})

func pairAt(text string, at int) uint16 { return uint16(text[at])<<8 | uint16(text[at+1]) }

// findMarkers returns the last maxMarkers markers of text in order, leaving out markers nested in another marker.
// tooMany reports that the limit was reached.
func findMarkers(text string) (markers []marker, tooMany bool) {
	lower := lowerCase(text)
	table := triggers()
	tries := maxTriggers
	for at := len(lower) - 2; at >= 0 && tries > 0 && len(markers) < maxMarkers; at-- {
		candidates := table[pairAt(lower, at)]
		if candidates == nil {
			continue
		}
		for _, t := range *candidates {
			if !strings.HasPrefix(lower[at:], t.word) {
				continue
			}
			m, found := t.read(text, lower, at)
			if found {
				markers = append(markers, m)
			}
			tries--
		}
	}
	slices.Reverse(markers)
	return outermost(markers), len(markers) >= maxMarkers
}

// indexAll returns the position of each occurrence of word in text.
func indexAll(text, word string) (places []int) {
	for from := 0; word != ""; {
		at := strings.Index(text[from:], word)
		if at < 0 {
			break
		}
		places = append(places, from+at)
		from += at + len(word)
	}
	return places
}

// outermost drops the markers that lie inside another.
func outermost(markers []marker) []marker {
	kept := markers[:0]
	end := 0
	for _, m := range markers {
		if m.Start >= end {
			kept = append(kept, m)
			end = m.End
		}
	}
	return kept
}

// readBox reads the argument of a LaTeX command that ends at from: a group in braces, or one word.
func readBox(text string, start, from int) marker {
	rest := strings.TrimLeft(text[from:], " ")
	open := len(text) - len(rest)
	if !strings.HasPrefix(rest, "{") {
		length := strings.IndexAny(rest, " \t\r\n$")
		if length < 0 {
			length = len(rest)
		}
		return marker{Span: Span{start, open + length}, source: Box, content: rest[:length]}
	}
	depth := 0
	for at := open; at < len(text); at++ {
		switch text[at] {
		case '\\':
			at++ // \{ and \} are characters, and do not group
		case '{':
			depth++
		case '}':
			depth--
			if depth == 0 {
				return marker{Span: Span{start, at + 1}, source: Box, content: text[open+1 : at]}
			}
		}
	}
	return marker{Span: Span{start, open + 1}, source: Box, content: text[open+1:], incomplete: true}
}

var tagWords = NewVocabulary("tag, tags, and </, </")

// readTag reads an answer tag such as <answer>42</answer>. Lower is text in lower case.
func readTag(text, lower string, start int, tags delimiter) (marker, bool) {
	from := start + len(tags.open)
	const tagWordBytes = 16
	if tagWords.Starts(strings.TrimPrefix(text[from:min(len(text), from+tagWordBytes)], "`")) {
		return marker{}, false // The model is quoting its instructions: "in <answer> tags".
	}
	content, _, closed := strings.Cut(lower[from:], tags.close)
	if !closed || strings.Contains(content, tags.open) {
		// In square brackets, the word is more often a heading or a placeholder than a tag.
		return marker{Span: Span{start, from}, source: Tag, content: text[from:], incomplete: true}, tags.open[0] == '<'
	}
	end := from + len(content)
	return marker{Span: Span{start, end + len(tags.close)}, source: Tag, content: text[from:end]}, true
}

// readField reads the value of a key such as "answer", in JSON or in a Python dict.
func readField(text string, start, from int) (marker, bool) {
	rest, isKey := strings.CutPrefix(strings.TrimLeft(text[from:], " "), ":")
	if !isKey {
		return marker{}, false
	}
	rest = strings.TrimLeft(rest, " \r\n\t")
	valueStart := len(text) - len(rest)
	content, length := fieldValue(rest)
	after := strings.TrimSpace(rest[length:])
	if length == 0 || after == "" {
		content = strings.Trim(rest, `"'`)
		return marker{Span: Span{start, valueStart}, source: Field, content: content, incomplete: true}, true
	}
	return marker{Span: Span{start, valueStart + length}, source: Field, content: content}, true
}

// fieldValue reads the string, object, list or bare value that text starts with. The length is 0 if it never ends.
func fieldValue(text string) (value string, length int) {
	if text == "" {
		return "", 0
	}
	switch quote := text[0]; quote {
	case '"', '\'':
		for at := 1; at < len(text); at++ {
			switch text[at] {
			case '\\':
				at++
			case quote:
				return unescaped(text[1:at]), at + 1
			}
		}
		return "", 0
	case '[', '{':
		var raw json.RawMessage
		if json.NewDecoder(strings.NewReader(text)).Decode(&raw) != nil {
			return "", 0
		}
		return string(raw), len(raw)
	}
	length = max(0, strings.IndexAny(text, "}\n\"'"))
	return strings.TrimRight(text[:length], ", "), length
}

// unescaped decodes a JSON string. LaTeX that the model did not escape, such as \frac, stays as it is.
func unescaped(text string) string {
	var decoded string
	if json.Unmarshal([]byte(`"`+text+`"`), &decoded) != nil || strings.ContainsAny(decoded, "\f\b\t\r") {
		return text
	}
	return decoded
}

// readHashes reads GSM8K's "####", which is also how Markdown starts a heading.
func readHashes(text string, start int) (marker, bool) {
	if strings.HasSuffix(text[:start], "#") {
		return marker{}, false
	}
	rest := strings.TrimLeft(text[start:], "#")
	return marker{Span: Span{start, len(text) - len(rest)}, source: Hashes}, true
}

// readInitial reads the "A:" that answers a "Q:". If a later line starts with "B:", the "A:" is a multiple-choice
// option and not a marker.
func readInitial(text string, start int) (marker, bool) {
	m := marker{Span: Span{start, start + len("A:")}, source: Phrase, isLabel: true}
	if text[start] != 'A' || !startsLine(text, start) {
		return m, false
	}
	return m, !strings.Contains(text[start:], "\nB:")
}

// startsLine reports whether only spaces and the marks of a heading or of emphasis precede a position on its line.
func startsLine(text string, at int) bool {
	before := strings.TrimRight(text[:at], " \t*_#")
	return before == "" || strings.HasSuffix(before, "\n")
}
