package mathanswer

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
)

// This file reads numbers that are spelled out in English.

var (
	numberWords = strings.Fields(`zero one two three four five six seven eight nine ten
		eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty`)
	tensWords    = strings.Fields("twenty thirty forty fifty sixty seventy eighty ninety")
	ordinalWords = strings.Fields(`zeroth first second third fourth fifth sixth seventh eighth ninth tenth
		eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth`)
	largeWords = map[string]int64{"thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
	// partWords are the names of fractions that ordinalWords lacks. "Halve" is "halves" without its s.
	partWords = map[string]int64{"half": 2, "halve": 2, "quarter": 4, "hundredth": 100, "thousandth": 1000}
)

// spelledNumber reads a number in English words: "forty-two", "two thirds", "minus one point five",
// "three hundred and six". It is nil for anything else.
func spelledNumber(text string) *big.Rat {
	const maxBytes = 160
	if text == "" || len(text) > maxBytes || !isLetter(rune(text[0])) {
		return nil
	}
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ' ' || r == '-' })
	if words[0] != "minus" && words[0] != "negative" {
		return unsignedWords(words)
	}
	value := unsignedWords(words[1:])
	if value == nil {
		return nil
	}
	return value.Neg(value)
}

// unsignedWords is spelledNumber for the words after the sign.
func unsignedWords(words []string) *big.Rat {
	if len(words) == 0 {
		return nil
	}
	if whole, ok := wholeWords(words); ok {
		return big.NewRat(whole, 1)
	}
	if fraction := fractionWords(words); fraction != nil {
		return fraction
	}
	last := words[len(words)-1]
	if len(words) == 1 && slices.Contains(ordinalWords, last) {
		return big.NewRat(int64(slices.Index(ordinalWords, last)), 1)
	}
	if last == "dozen" || largeWords[last] != 0 { // "two point five million"
		value := unsignedWords(words[:len(words)-1])
		if len(words) == 2 && words[0] == "a" {
			value = big.NewRat(1, 1)
		}
		if value == nil || value.IsInt() && last != "dozen" {
			return nil
		}
		const dozen = 12
		return value.Mul(value, big.NewRat(cmp.Or(largeWords[last], dozen), 1))
	}
	return twoPartWords(words)
}

// twoPartWords reads "three and a half", "three point one four" and "three over four".
func twoPartWords(words []string) *big.Rat {
	for i := len(words) - 2; i > 0; i-- {
		whole, ok := wholeWords(words[:i])
		if !ok {
			continue
		}
		value := big.NewRat(whole, 1)
		rest := words[i+1:]
		switch words[i] {
		case "and":
			if part := fractionWords(rest); part != nil {
				return value.Add(value, part)
			}
		case "over":
			if bottom, ok := wholeWords(rest); ok {
				return divide(value, big.NewRat(bottom, 1))
			}
		case "point":
			digits := "."
			for _, word := range rest {
				digit := slices.Index(numberWords[:10], word)
				if digit < 0 {
					return nil
				}
				digits += string(rune('0' + digit))
			}
			return value.Add(value, decimal(digits))
		}
	}
	return nil
}

// fractionWords reads "half", "a third" and "two thirds". It returns nil for anything else.
func fractionWords(words []string) *big.Rat {
	if len(words) == 1 && words[0] == "half" {
		return big.NewRat(1, 2)
	}
	if len(words) < 2 {
		return nil
	}
	name, isPlural := strings.CutSuffix(words[len(words)-1], "s")
	parts := max(partWords[name], int64(slices.Index(ordinalWords, name)))
	count, ok := wholeWords(words[:len(words)-1])
	if len(words) == 2 && words[0] == "a" {
		count = 1
		ok = true
	}
	// "Twenty third" is 23rd, and "two seconds" a time.
	if !ok || parts < 2 || name == "second" || !isPlural && count >= 20 {
		return nil
	}
	return big.NewRat(count, parts)
}

// wholeWords reads an integer such as "two million three hundred and six". Each scale must be smaller than the last.
func wholeWords(words []string) (value int64, ok bool) {
	if len(words) == 1 && words[0] == "zero" {
		return 0, true
	}
	previousScale := int64(math.MaxInt64)
	for len(words) > 0 {
		scale := int64(1)
		group := words
		words = nil
		end := slices.IndexFunc(group, func(word string) bool { return largeWords[word] != 0 })
		if end >= 0 {
			scale = largeWords[group[end]]
			words = group[end+1:]
			group = group[:end]
		}
		n := groupWords(group, value == 0 && scale > 1)
		if n == 0 || scale >= previousScale {
			return 0, false
		}
		value += n * scale
		previousScale = scale
		if len(words) > 1 && words[0] == "and" {
			words = words[1:]
		}
	}
	return value, value > 0
}

// groupWords reads the number before or after a word such as "thousand". It returns 0 for anything else.
// With mayBeArticle, "a" is 1.
func groupWords(words []string, mayBeArticle bool) int64 {
	at := slices.Index(words, "hundred")
	if at < 0 {
		if mayBeArticle && len(words) == 1 && words[0] == "a" {
			return 1
		}
		return smallWords(words)
	}
	hundreds := groupWords(words[:at], true)
	rest := words[at+1:]
	if len(rest) > 1 && rest[0] == "and" {
		rest = rest[1:]
	}
	if hundreds == 0 || len(rest) > 0 && smallWords(rest) == 0 {
		return 0
	}
	return 100*hundreds + smallWords(rest)
}

// smallWords reads 1 to 99. It is 0 for anything else.
func smallWords(words []string) int64 {
	if len(words) == 0 || len(words) > 2 {
		return 0
	}
	tens := slices.Index(tensWords, words[0])
	ones := slices.Index(numberWords, words[len(words)-1])
	switch {
	case len(words) == 1 && tens >= 0:
		return int64(20 + 10*tens)
	case len(words) == 1:
		return int64(max(ones, 0))
	case tens >= 0 && ones >= 1 && ones <= 9:
		return int64(20 + 10*tens + ones)
	}
	return 0
}

// spelledQuantity reads a spelled number and its unit. It refuses other nouns, as "Two Towers" may be a name.
func spelledQuantity(text string) *quantity {
	if text == "" || !isLetter(rune(text[0])) {
		return nil
	}
	if value := spelledNumber(text); value != nil {
		return &quantity{value: value}
	}
	at := strings.LastIndexByte(text, ' ')
	if at < 0 {
		return nil
	}
	value := spelledNumber(text[:at])
	if value == nil {
		return nil
	}
	measured := parseQuantity("1" + text[at:])
	if measured == nil || measured.unit.name == anyNoun || measured.unit.letters != "" || measured.isScaled {
		return nil
	}
	return &quantity{value: value, unit: measured.unit}
}
