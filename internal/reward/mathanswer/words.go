package mathanswer

import (
	"slices"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file compares answers that are words.

var (
	wordSeparator = lazy.Regexp(` *(?:, *and\b|[,、]|\band\b) *`)
	// ACD: several options of a multiple-choice question
	severalChoices = lazy.Regexp(`^A?B?C?D?E?F?$`)
	// "Yes, it is possible" and "Alice wins". The groups are the yes, the words after it, and the winner.
	yesNoOrWinner = lazy.Regexp(`^(?:(?i:(yes|no)), +((?:it|there|they|such) [a-z ]+)|` +
		`([A-Z][a-z]*) (?:wins|can (?:always )?win|has an? winning strategy))$`)
	anotherVerdict = lazy.Regexp(`\b(?:yes|but)\b`)
	article        = lazy.Regexp(`^(?i:an?|the) ([a-z]{3})`)
)

// synonyms maps words, in lower case and without spaces, to the first of their group.
var synonyms = sync.OnceValue(func() map[string]string {
	all := map[string]string{}
	for _, group := range []string{
		"yes true 是 对 正确 はい да", "no false 否 不是 错 错误 いいえ нет",
		"doesnotexist dne thelimitdoesnotexist limitdoesnotexist nonexistent 不存在",
		"converges convergent", "diverges divergent",
		"quadranti firstquadrant 第一象限", "quadrantii secondquadrant 第二象限",
		"quadrantiii thirdquadrant 第三象限", "quadrantiv fourthquadrant 第四象限",
	} {
		words := strings.Fields(group)
		for _, word := range words {
			all[word] = words[0]
		}
	}
	return all
})

// sameWords reports whether two answers in words are equal. It matches "true" with "yes", "A, C" with the options AC,
// and words that "and" joins in any order.
func sameWords(got, gold string) bool {
	if circled := circledIn(got); circled != nil {
		return slices.Equal(circled, circledIn(gold))
	}
	isSign := func(r rune) bool { return !isWordRune(r) && !strings.ContainsRune(" ,$、", r) }
	if strings.ContainsFunc(got+gold, isSign) {
		return false
	}
	m := yesNoOrWinner().FindStringSubmatch(got)
	if m != nil && !hedge.MatchString(m[2]) && !anotherVerdict().MatchString(m[2]) {
		got = m[1] + m[3]
	}
	gotItems := wordItems(got)
	goldItems := wordItems(gold)
	// A longer list keeps its order unless the gold has an "and": "Sue, Ann and Tom" is not "Tom, Ann, Sue".
	isPair := len(goldItems) == 2
	areOptions := isPair && len(goldItems[0]) == 1 && slices.IsSorted(goldItems) && strings.Contains(got, ",")
	if areOptions || isPair && strings.Contains(got, " and ") || strings.Contains(gold, " and ") {
		slices.Sort(gotItems)
		slices.Sort(goldItems)
	}
	return slices.Equal(gotItems, goldItems)
}

// wordItems splits a list of words, and gives each item without its article and as the first of its synonyms.
func wordItems(text string) (items []string) {
	text = strings.Trim(text, "$ ")
	if severalChoices().MatchString(text) {
		return strings.Split(text, "")
	}
	for _, item := range wordSeparator().Split(text, -1) {
		if strings.Count(item, " ") <= 2 {
			item = article().ReplaceAllString(item, "$1")
		}
		item = asText(item)
		if synonyms()[item] != "" {
			item = synonyms()[item]
		}
		items = append(items, item)
	}
	return items
}

var circledCommand = lazy.Regexp(`\\textcircled\{([1-9])\}`)

// circledIn returns the sorted numbers of a text such as ①③, by which Chinese examinations list true statements.
// It returns nil for any other text.
func circledIn(text string) (numbers []rune) {
	if strings.Contains(text, `\textcircled`) {
		text = circledCommand().ReplaceAllStringFunc(text, func(command string) string {
			return string('①' + rune(command[len(command)-2]-'1'))
		})
	}
	for _, r := range text {
		if '①' <= r && r <= '⑨' {
			numbers = append(numbers, r)
		} else if !strings.ContainsRune(" ,、$", r) {
			return nil
		}
	}
	slices.Sort(numbers)
	return numbers
}

// isText reports whether an answer has only letters and the punctuation of words, so that it may be a word,
// a name or a string. Such answers keep their order: "dog" is not "god".
func isText(text string) bool {
	text = strings.Trim(text, "$ ")
	isSign := func(r rune) bool { return !isLetter(r) && !strings.ContainsRune(" ,'-", r) }
	if text == "" || !isLetter(rune(text[0])) || strings.ContainsFunc(text, isSign) {
		return false
	}
	if strings.Contains(text, "-") { // "red-hot" is text, and "mn-m" is a formula.
		return !slices.ContainsFunc(strings.Split(text, "-"), func(part string) bool {
			return len(part) < 2 || !strings.ContainsAny(part, "aeiou") || strings.TrimSpace(part) != part
		})
	}
	return true
}

// isUsualProduct reports whether text is two letters, such as xy, that are nearly always variables.
func isUsualProduct(text string) bool {
	letters := []byte(strings.NewReplacer(" ", "", "$", "", ",", "").Replace(text))
	slices.Sort(letters)
	return slices.Contains([]string{"xy", "xz", "yz", "mn", "kn", "km", "pq", "uv"}, string(letters))
}
