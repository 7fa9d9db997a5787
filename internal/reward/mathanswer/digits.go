package mathanswer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// foldDigits writes the decimal digits of every script in ASCII, and so the marks that go with them.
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

// digitValue relies on Unicode's rule that decimal digits come in unbroken runs from 0 to 9.
func digitValue(digit rune) rune {
	first := digit
	for unicode.IsDigit(first - 1) {
		first--
	}
	return (digit - first) % 10
}
