package mathanswer

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file classifies characters, and converts the digits of other scripts.

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// isNumeral is like isDigit, but also accepts the digits of other scripts, and characters such as ½.
func isNumeral(r rune) bool { return unicode.IsDigit(r) || isVulgarFraction(r) }

func isVulgarFraction(r rune) bool { return '¼' <= r && r <= '¾' || '⅐' <= r && r <= '⅞' }

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsMark(r) }

// isUnspaced reports whether r belongs to a script, such as Chinese, in which a space need not follow a word.
func isUnspaced(r rune) bool {
	const firstThai = 0x0e00 // The other scripts lie above it, so most characters need no table.
	return r >= firstThai && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// leadingLetters counts the ASCII letters that text starts with.
func leadingLetters(text string) int { return len(text) - len(strings.TrimLeftFunc(text, isLetter)) }

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// foldDigits converts the decimal digits of every script to ASCII, along with their separators and percent signs.
func foldDigits(text string) string {
	if isASCII(text) {
		return text
	}
	afterDigit := false
	return strings.Map(func(r rune) rune {
		switch {
		case r < utf8.RuneSelf:
		case r == '٫', r == '．' && afterDigit:
			r = '.'
		case r == '٬':
			r = ','
		case r == '٪':
			r = '%'
		case unicode.IsDigit(r):
			r = '0' + digitValue(r)
		}
		afterDigit = isDigit(r)
		return r
	}, text)
}

// digitValue returns the value of a decimal digit. Unicode keeps such digits in unbroken runs from 0 to 9.
func digitValue(digit rune) rune {
	first := digit
	for unicode.IsDigit(first - 1) {
		first--
	}
	return (digit - first) % 10
}
