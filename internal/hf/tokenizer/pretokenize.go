package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// A preTokenizer cuts a span into smaller spans. BPE never merges across such a cut.
type preTokenizer func(s span, emit func(span))

// byteLevelPattern is the split that ByteLevel makes when use_regex is set.
const byteLevelPattern = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

// preTokenize runs the steps one after another, and emits the words that come out of the last.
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
		emit(span{text: s.text[start:end], startsInput: s.startsInput && start == 0})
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
		return newSplit(pattern, s.Behavior, s.Invert)
	}
	return nil, unsupported("pre-tokenizer", s.Type)
}

// newDigits returns a step that makes a span of each run of digits, or of each single digit if individual is set.
func newDigits(individual bool) preTokenizer {
	return func(s span, emit func(span)) {
		start := 0
		afterDigit := false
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

// newMetaspace returns SentencePiece's step, which replaces spaces with a mark such as ▁ and may split before each
// mark.
func newMetaspace(spec *stepSpec) (preTokenizer, error) {
	mark := spec.Replacement
	scheme := spec.prependScheme()
	if utf8.RuneCountInString(mark) != 1 {
		return nil, unsupported("Metaspace replacement", mark)
	}
	if scheme != "always" && scheme != "first" && scheme != "never" {
		return nil, unsupported("Metaspace prepend_scheme", scheme)
	}
	return func(s span, emit func(span)) {
		s.text = strings.ReplaceAll(s.text, " ", mark)
		if (scheme == "always" || scheme == "first" && s.startsInput) && !strings.HasPrefix(s.text, mark) {
			s.text = mark + s.text
		}
		start := 0
		if isTrueOrAbsent(spec.Split) {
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

// newByteLevel returns GPT-2's step, which may split into words, and then spells each byte as a character.
func newByteLevel(spec *stepSpec) (preTokenizer, error) {
	split := func(s span, emit func(span)) { emit(s) }
	if isTrueOrAbsent(spec.UseRegex) {
		var err error
		const invert = false
		split, err = newSplit(byteLevelPattern, "Isolated", invert)
		if err != nil {
			return nil, err
		}
	}
	return func(s span, emit func(span)) {
		if isTrueOrAbsent(spec.AddPrefixSpace) && !strings.HasPrefix(s.text, " ") {
			s.text = " " + s.text
		}
		split(s, func(word span) {
			var spelled strings.Builder
			spelled.Grow(2 * len(word.text))
			for i := range len(word.text) {
				spelled.WriteRune(runeOfByte[word.text[i]])
			}
			emit(span{text: spelled.String(), startsInput: word.startsInput})
		})
	}, nil
}

var runeOfByte, byteOfRune = byteLevelAlphabet()

// byteLevelAlphabet returns how a byte-level vocabulary spells each byte as a visible character: as itself if it is
// a visible character in Latin-1, and otherwise as the next free character from U+0100 on.
func byteLevelAlphabet() (runes [256]rune, bytes map[rune]byte) {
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
}
