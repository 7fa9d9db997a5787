// Package shell reads, edits and quotes bash source with mvdan.cc/sh. It never runs a command.
package shell

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A Word is one argument of a command in a script.
type Word struct {
	Source string // the word as it is written in the script, with its quotes
	Value  string // what the command receives, or "" if that is known only when the script runs
}

// Literals returns words that stand for exactly these values.
func Literals(values ...string) []Word {
	var words []Word
	for _, value := range values {
		words = append(words, Word{Source: Quote(value), Value: value})
	}
	return words
}

// Source joins the source of the words with spaces.
func Source(words []Word) string {
	var sources []string
	for _, word := range words {
		sources = append(sources, word.Source)
	}
	return strings.Join(sources, " ")
}

// Values returns the value of each word.
func Values(words []Word) []string {
	var values []string
	for _, word := range words {
		values = append(values, word.Value)
	}
	return values
}

// Quote returns the bash source for one argument with this value. It adds quotes only if they are needed.
func Quote(value string) string {
	if isPlain(value) {
		return value
	}
	quoted, err := syntax.Quote(value, syntax.LangBash)
	if err != nil {
		panic(err) // Only a NUL byte cannot be quoted, and no command line can hold one.
	}
	return quoted
}

// isPlain reports whether text needs no quotes as an argument. It hides "=" from syntax.Quote, which would quote that
// character although it is special only in the first word of a command.
func isPlain(text string) bool {
	withoutEquals := strings.ReplaceAll(text, "=", "_")
	quoted, err := syntax.Quote(withoutEquals, syntax.LangBash)
	return err == nil && quoted == withoutEquals
}

// Join quotes each value, and puts spaces between them.
func Join(values ...string) string {
	return Source(Literals(values...))
}

// Split cuts text into words at white space, with the shell's rules for quotes and backslashes. No other character
// is special, so nothing is expanded or run. The caller prefixes an error with a name: "X_ARGS ends in a backslash".
func Split(text string) ([]string, error) {
	// This sentinel detects a trailing backslash, which would escape the space and join the sentinel to the text.
	const lastWord = "end"
	input := hidePunctuation(text) + " " + lastWord

	var words []string
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(input)) {
		if err != nil {
			return nil, errors.New("has a quote that is not closed")
		}
		fields, err := expand.Fields(&expand.Config{}, word)
		if err != nil {
			return nil, err
		}
		value, err := url.PathUnescape(strings.Join(fields, ""))
		if err != nil {
			return nil, err
		}
		words = append(words, value)
	}
	last := len(words) - 1
	if words[last] != lastWord {
		return nil, errors.New("ends in a backslash")
	}
	return words[:last], nil
}

// hidePunctuation percent-encodes all but white space, quotes and backslashes, so that the parser takes characters
// such as $, ; and # for ordinary text.
func hidePunctuation(text string) string {
	const visible = " \t\r\n'\"\\"
	var hidden strings.Builder
	for _, b := range []byte(text) {
		if strings.IndexByte(visible, b) >= 0 {
			hidden.WriteByte(b)
		} else {
			fmt.Fprintf(&hidden, "%%%02x", b)
		}
	}
	return hidden.String()
}
