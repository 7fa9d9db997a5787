package formula

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file has the parts of the lexer and the parser that read the words before a value.

// shortWords are English words that would otherwise be read as products of variables.
var shortWords = strings.Fields("the is are of for all not but if its was has sum may can too per any")

// isShortWord reports whether up to three letters outside a text command are a word, or a name as in "Ada: 4".
func (l *lexer) isShortWord(run string) bool {
	if slices.Contains(shortWords, strings.ToLower(run)) && run != strings.ToUpper(run) {
		return true
	}
	isName := unicode.IsUpper(rune(run[0])) && run[1:] == strings.ToLower(run[1:])
	return isName && strings.HasPrefix(l.rest, ": ")
}

// isProse reports whether r can only be part of a word: it has an accent, or its script is not used for variables.
func isProse(r rune) bool {
	return r >= utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsMark(r)) &&
		!unicode.In(r, unicode.Greek, unicode.Common) && r != 'º'
}

// label reads the words before a value, such as "Area =", "Player A:" or "the minimum is", and leaves
// an equals sign as the next token. It returns nil if there are no such words.
func (p *parser) label() *node {
	isWord := func(t token) bool {
		return t.kind == wordToken || t.kind == functionToken && (t.text == "min" || t.text == "max")
	}
	if !isWord(p.peek()) {
		return nil
	}
	var words []string
	for i := 0; ; i++ {
		t := p.at(i)
		isVerb := t.kind == wordToken && (t.text == "is" || t.text == "are" || t.text == "equals")
		// The 1 of "Player 1: 5" belongs to the label, but that of "ratio 1:5" does not.
		isNumbering := t.kind == numberToken && p.at(i+1).isOneOf(":") && p.at(i+2).spaced
		switch {
		case i > 0 && (isVerb || t.isOneOf("=", ":", "≈")):
			if p.vocabulary.IsLabel == nil || !p.vocabulary.IsLabel(strings.Join(words, " ")) {
				p.fail()
			}
			if isVerb && p.at(i+1).isOneOf(":") {
				i++
			}
			p.tokens = p.tokens[i:]
			p.tokens[0] = token{kind: symbolToken, text: "="}
			return newNode(label, labelName(words))
		case isWord(t), t.kind == variableToken && i > 0, isNumbering:
			words = append(words, t.text)
		default:
			return nil
		}
	}
}

var labelSynonyms = table(`
minimum min minimal smallest least lowest 最小值 最小
maximum max maximal largest greatest highest 最大值 最大`)

// labelName returns a text that is equal for labels that mean the same, such as "the least value" and "min".
func labelName(words []string) string {
	var kept []string
	for _, word := range words {
		word = strings.ToLower(word)
		if labelSynonyms[word] != "" {
			word = labelSynonyms[word]
		}
		if word != "the" && word != "value" && word != "possible" {
			kept = append(kept, word)
		}
	}
	return strings.Join(kept, " ")
}
