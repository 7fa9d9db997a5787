package tokenizer

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// A preTokenizer cuts a span into smaller ones, across which nothing merges.
type preTokenizer func(s span, emit func(span))

// byteLevelPattern is the split that ByteLevel makes when use_regex is set.
const byteLevelPattern = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

func preTokenize(steps []preTokenizer, s span, emit func(span)) {
	if len(steps) == 0 {
		emit(s)
		return
	}
	steps[0](s, func(part span) { preTokenize(steps[1:], part, emit) })
}

// emitPart emits s[start:end], unless that is empty.
func (s span) emitPart(start, end int, emit func(span)) {
	if start < end {
		emit(span{s.text[start:end], s.first && start == 0})
	}
}

func newPreTokenizer(s *stepSpec) (preTokenizer, error) {
	switch s.Type {
	case "ByteLevel":
		return newByteLevel(s)
	case "Digits":
		return newDigits(s.IndividualDigits), nil
	case "Metaspace":
		return newMetaspace(s)
	case "Split":
		pattern := s.Pattern.Regex
		if pattern == "" {
			pattern = regexp2.Escape(s.Pattern.String)
		}
		if s.Behavior != "Isolated" && (s.Behavior != "Removed" || !s.Invert) {
			return nil, unsupported("Split behavior", s.Behavior)
		}
		return newSplit(pattern, s.Behavior == "Isolated")
	}
	return nil, unsupported("pre-tokenizer", s.Type)
}

func newSplit(pattern string, keepGaps bool) (preTokenizer, error) {
	re, err := regexp2.Compile(pattern, regexp2.OptionMaxBacktrackingStackSize(-1))
	if err != nil {
		return nil, fmt.Errorf("the Split pattern %q is not supported", pattern)
	}
	return func(s span, emit func(span)) {
		matches, _ := re.FindAllStringIndex(s.text, -1) // fails only on a limit, and none is set
		done := 0
		for _, m := range matches {
			if keepGaps {
				s.emitPart(done, m[0], emit)
			}
			s.emitPart(m[0], m[1], emit)
			done = m[1]
		}
		if keepGaps {
			s.emitPart(done, len(s.text), emit)
		}
	}, nil
}

func newDigits(individual bool) preTokenizer {
	return func(s span, emit func(span)) {
		start, afterDigit := 0, false
		for i, r := range s.text {
			digit := unicode.IsNumber(r)
			if digit != afterDigit || digit && individual {
				s.emitPart(start, i, emit)
				start = i
			}
			afterDigit = digit
		}
		s.emitPart(start, len(s.text), emit)
	}
}

func newMetaspace(spec *stepSpec) (preTokenizer, error) {
	mark, scheme := spec.Replacement, spec.prependScheme()
	if utf8.RuneCountInString(mark) != 1 {
		return nil, unsupported("Metaspace replacement", mark)
	}
	if scheme != "always" && scheme != "first" && scheme != "never" {
		return nil, unsupported("Metaspace prepend_scheme", scheme)
	}
	return func(s span, emit func(span)) {
		s.text = strings.ReplaceAll(s.text, " ", mark)
		if (scheme == "always" || scheme == "first" && s.first) && !strings.HasPrefix(s.text, mark) {
			s.text = mark + s.text
		}
		start := 0
		if isOn(spec.Split) {
			for i := range s.text {
				if strings.HasPrefix(s.text[i:], mark) {
					s.emitPart(start, i, emit)
					start = i
				}
			}
		}
		s.emitPart(start, len(s.text), emit)
	}, nil
}

func newByteLevel(spec *stepSpec) (preTokenizer, error) {
	split := func(s span, emit func(span)) { emit(s) }
	if isOn(spec.UseRegex) {
		var err error
		if split, err = newSplit(byteLevelPattern, true); err != nil {
			return nil, err
		}
	}
	return func(s span, emit func(span)) {
		if isOn(spec.AddPrefixSpace) && !strings.HasPrefix(s.text, " ") {
			s.text = " " + s.text
		}
		split(s, func(word span) {
			var spelled strings.Builder
			spelled.Grow(2 * len(word.text))
			for i := range len(word.text) {
				spelled.WriteRune(runeOfByte[word.text[i]])
			}
			emit(span{spelled.String(), word.first})
		})
	}, nil
}

// A byte-level vocabulary spells each byte as a visible character: itself
// where Latin-1 has one, and otherwise the next free one from U+0100.
var runeOfByte, byteOfRune = func() (runes [256]rune, bytes map[rune]byte) {
	bytes = map[rune]byte{}
	free := rune(0x100)
	for b := range rune(256) {
		runes[b] = b
		if b == ' ' || !unicode.IsPrint(b) {
			runes[b] = free
			free++
		}
		bytes[runes[b]] = byte(b)
	}
	return runes, bytes
}()
