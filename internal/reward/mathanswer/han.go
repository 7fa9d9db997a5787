package mathanswer

import (
	"math/big"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file reads the numerals that Chinese, Japanese and Korean share.

var (
	hanDigits = map[rune]int64{
		'零': 0, '〇': 0, '一': 1, '壹': 1, '二': 2, '两': 2, '兩': 2, '贰': 2, '三': 3, '叁': 3, '四': 4, '肆': 4,
		'五': 5, '伍': 5, '六': 6, '陆': 6, '七': 7, '柒': 7, '八': 8, '捌': 8, '九': 9, '玖': 9,
		'일': 1, '이': 2, '삼': 3, '사': 4, '오': 5, '육': 6, '칠': 7, '팔': 8, '구': 9,
	}
	hanScales = map[rune]int64{
		'十': 10, '拾': 10, '百': 100, '佰': 100, '千': 1e3, '仟': 1e3, '万': 1e4, '萬': 1e4, '亿': 1e8, '億': 1e8,
		'십': 10, '백': 100, '천': 1e3, '만': 1e4, '억': 1e8,
	}
)

func isHanNumeral(r rune) bool {
	_, isHanDigit := hanDigits[r]
	return isHanDigit || hanScales[r] != 0
}

// afterHanNumeral matches what shows that a numeral has ended: another script, a word that joins numbers, or a
// counter such as 个. Any other character may make it part of a word, as the 三 (three) of 三角形 (triangle) is.
var afterHanNumeral = lazy.Regexp(`^(?:$|[^\p{Han}\p{Hangul}]|` +
	`分之|分の|분의|又|或|和|且|与|倍根号|` +
	`[个個只本人名次种種条张件位支块棵辆头台道岁倍点개명번]|입니다)`)

// withoutHanNumerals rewrites numerals in digits: 十八 as 18, 三万五千 and 3万5千 as 35000, 三点五 as 3.5.
func withoutHanNumerals(text string) string {
	var out strings.Builder
	for text != "" {
		length := hanNumeralAt(text)
		if length == 0 {
			_, length = utf8.DecodeRuneInString(text)
			out.WriteString(text[:length])
			text = text[length:]
			continue
		}
		numeral := text[:length]
		rest := text[length:]
		previous, _ := utf8.DecodeLastRuneInString(out.String())
		value := hanValue(numeral)
		isInWord := unicode.Is(unicode.Hangul, previous) && !strings.ContainsFunc(numeral, isDigit)
		if value != nil && !isInWord && endsHanNumeral(rest) {
			places, _ := value.FloatPrec()
			numeral = value.FloatString(places)
		}
		out.WriteString(numeral)
		text = rest
	}
	return out.String()
}

// endsHanNumeral reports whether rest, the text after a numeral, shows that the numeral is not part of a word.
func endsHanNumeral(rest string) bool {
	return afterHanNumeral().MatchString(rest) || meaningOfUnit(leadingWord(rest)) != ""
}

// hanNumeralAt returns the length of the run of digits and numerals that text starts with.
func hanNumeralAt(text string) (length int) {
	for i, r := range text {
		rest := text[i+utf8.RuneLen(r):]
		next, _ := utf8.DecodeRuneInString(rest)
		previous, _ := utf8.DecodeLastRuneInString(text[:i])
		switch {
		case r == utf8.RuneError, startsWithPrefixedUnit(text[i:]):
			return length
		case isDigit(r), isHanNumeral(r):
			length = len(text) - len(rest)
		case i > 0 && (r == '.' && isDigit(next) || r == '点' && isHanNumeral(next)): // a decimal point
		case r == ' ' && hanScales[previous] != 0 && unicode.Is(unicode.Hangul, previous): // 3만 5천
		default:
			return length
		}
	}
	return length
}

// hanValue returns the value of a numeral. It returns nil for plain digits, which need no rewriting,
// and for what is not one number, such as 三四 ("three or four").
func hanValue(numeral string) *big.Rat {
	first, size := utf8.DecodeRuneInString(numeral)
	isLoneWord := size == len(numeral) && unicode.Is(unicode.Hangul, first) // 이 is also "this"
	if isASCII(numeral) || isLoneWord {
		return nil
	}
	return hanNumber(strings.ReplaceAll(numeral, " ", ""))
}

// hanNumber splits a numeral at its largest scale, and reads both sides.
func hanNumber(numeral string) *big.Rat {
	for _, scale := range []int64{1e8, 1e4, 1e3, 100, 10} {
		at := strings.LastIndexFunc(numeral, func(r rune) bool { return hanScales[r] == scale })
		if at >= 0 {
			return hanSum(numeral[:at], scale, numeral[at+len("十"):])
		}
	}
	return hanPositional(numeral)
}

// hanSum returns count × scale + rest, or nil if the parts do not make one number.
func hanSum(count string, scale int64, rest string) *big.Rat {
	part := func(numeral string, ifEmpty int64) *big.Rat {
		if numeral == "" {
			return big.NewRat(ifEmpty, 1)
		}
		return hanNumber(numeral)
	}
	high := part(count, 1)
	low := part(strings.TrimLeft(rest, "零〇"), 0)
	if high == nil || low == nil || low.Cmp(big.NewRat(scale, 1)) >= 0 {
		return nil
	}
	if scale < 1e4 && !isASCII(count) && high.Cmp(big.NewRat(10, 1)) >= 0 { // 十四十五 is two numbers
		return nil
	}
	last, size := utf8.DecodeRuneInString(rest)
	if size == len(rest) && size > 0 && !unicode.Is(unicode.Hangul, last) && scale > 10 {
		low.Mul(low, big.NewRat(scale/10, 1)) // 三万五 is 35000, and 三万零五 30005
	}
	return high.Add(high.Mul(high, big.NewRat(scale, 1)), low)
}

// hanPositional reads digit by digit, as in the year 二〇二四 and after a decimal point.
func hanPositional(numeral string) *big.Rat {
	whole, _, _ := strings.Cut(numeral, "点")
	isRange := utf8.RuneCountInString(whole) == 2 && !isASCII(whole) && !strings.ContainsAny(whole, "零〇")
	if isRange || !isASCII(numeral) && strings.ContainsFunc(numeral, isDigit) {
		return nil
	}
	return decimal(strings.Map(func(r rune) rune {
		if r == '点' {
			return '.'
		}
		if r < utf8.RuneSelf {
			return r
		}
		return '0' + rune(hanDigits[r])
	}, numeral))
}
