package mathanswer

import (
	"math/big"
	"slices"
	"strings"
)

var (
	numberWords = strings.Fields(`zero one two three four five six seven eight nine ten
		eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty`)
	tensWords    = strings.Fields("twenty thirty forty fifty sixty seventy eighty ninety")
	ordinalWords = strings.Fields(`zeroth first second third fourth fifth sixth seventh eighth ninth tenth
		eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth`)
	largeWords = map[string]int64{"thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
	// What one of so many parts is called, where that is not the ordinal.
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
		return value.Mul(value, big.NewRat(max(largeWords[last], 12), 1))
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
		value, rest := big.NewRat(whole, 1), words[i+1:]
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
		count, ok = 1, true
	}
	// "Twenty third" is 23rd, and "two seconds" a time.
	if !ok || parts < 2 || name == "second" || !isPlural && count >= 20 {
		return nil
	}
	return big.NewRat(count, parts)
}

// wholeWords reads groups below a thousand, each with a smaller scale than the last.
func wholeWords(words []string) (value int64, ok bool) {
	if len(words) == 1 && words[0] == "zero" {
		return 0, true
	}
	previous := int64(1e15)
	for len(words) > 0 {
		end := slices.IndexFunc(words, func(word string) bool { return largeWords[word] != 0 })
		scale, group, rest := int64(1), words, []string(nil)
		if end >= 0 {
			scale, group, rest = largeWords[words[end]], words[:end], words[end+1:]
		}
		n := groupWords(group, value == 0 && scale > 1)
		if n == 0 || scale >= previous {
			return 0, false
		}
		value += n * scale
		previous, words = scale, rest
		if len(words) > 1 && words[0] == "and" {
			words = words[1:]
		}
	}
	return value, value > 0
}

// groupWords reads a number before or after "thousand" and its like. It is 0 for anything else.
func groupWords(words []string, mayBeArticle bool) int64 {
	at := slices.Index(words, "hundred")
	if at < 0 {
		if mayBeArticle && len(words) == 1 && words[0] == "a" {
			return 1
		}
		return smallWords(words)
	}
	hundreds, rest := groupWords(words[:at], true), words[at+1:]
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

// spelledQuantity also reads a unit after the words. Other nouns may make a name, as in "Two Towers".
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
	if measured == nil || measured.unit.name == someThings || measured.unit.letters != "" || measured.isScaled {
		return nil
	}
	return &quantity{value: value, unit: measured.unit}
}
