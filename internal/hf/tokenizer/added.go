package tokenizer

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An addedToken is matched in the text as a whole, before BPE sees it.
type addedToken struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"` // the token does not match inside a word
	LStrip     bool   `json:"lstrip"`      // the token absorbs the white space before it
	RStrip     bool   `json:"rstrip"`      // the token absorbs the white space after it
	Normalized bool   `json:"normalized"`  // the token is matched after normalization
	Special    bool   `json:"special"`     // decoding can skip the token
}

// addedTokens is a set of added tokens. Where several match, the leftmost wins, and then the longest.
type addedTokens struct {
	byContent map[string]addedToken
	lengths   [256][]int // for each first byte, the lengths of the tokens that start with it, longest first
}

func (a *addedTokens) add(token addedToken) {
	if token.Content == "" {
		return
	}
	if a.byContent == nil {
		a.byContent = map[string]addedToken{}
	}
	a.byContent[token.Content] = token
	lengths := &a.lengths[token.Content[0]]
	longestFirst := func(x, y int) int { return cmp.Compare(y, x) }
	i, found := slices.BinarySearchFunc(*lengths, len(token.Content), longestFirst)
	if !found {
		*lengths = slices.Insert(*lengths, i, len(token.Content))
	}
}

// split calls onToken for each added token in s, and onText for the text between them, in order.
func (a *addedTokens) split(s span, onToken func(int32), onText func(span)) {
	done := 0 // the text before this offset has been passed to onToken or onText
	for at := 0; at < len(s.text); {
		token, ok := a.prefixOf(s.text[at:])
		if !ok {
			at++
			continue
		}
		start := at
		end := at + len(token.Content)
		at = end
		if token.SingleWord && touchesWord(s.text[:start], s.text[end:]) {
			continue
		}
		if token.LStrip && done < start {
			start = done + len(strings.TrimRightFunc(s.text[done:start], unicode.IsSpace))
		}
		if token.RStrip {
			end = len(s.text) - len(strings.TrimLeftFunc(s.text[max(end, done):], unicode.IsSpace))
		}
		s.emitPart(done, start, onText)
		onToken(token.ID)
		done = end
	}
	s.emitPart(done, len(s.text), onText)
}

// prefixOf returns the longest token that text starts with.
func (a *addedTokens) prefixOf(text string) (addedToken, bool) {
	for _, n := range a.lengths[text[0]] {
		if n <= len(text) {
			if token, ok := a.byContent[text[:n]]; ok {
				return token, true
			}
		}
	}
	return addedToken{}, false
}

// wordCharacters is \w as Unicode defines it.
var wordCharacters = []*unicode.RangeTable{
	unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic, unicode.Join_Control,
}

func touchesWord(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	next, _ := utf8.DecodeRuneInString(after)
	return unicode.In(last, wordCharacters...) || unicode.In(next, wordCharacters...)
}
