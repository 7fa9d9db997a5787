package mathanswer

import (
	"slices"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

var (
	wordSeparator = lazy.Regexp(` *(?:, *and\b|[,、]|\band\b) *`)
	severalChoice = lazy.Regexp(`^A?B?C?D?E?F?$`)
	verdict       = lazy.Regexp(`^(?:(?i:(yes|no)), +((?:it|there|they|such) [a-z ]+)|` +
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

// sameWords takes true for yes, "A, C" for the choices AC, and words that "and" joins in any order.
func sameWords(got, gold string) bool {
	if mine := circledIn(got); mine != nil {
		return slices.Equal(mine, circledIn(gold))
	}
	if strings.ContainsFunc(got+gold, func(r rune) bool { return !isWordRune(r) && !strings.ContainsRune(" ,$、", r) }) {
		return false
	}
	if m := verdict().FindStringSubmatch(got); m != nil && !hedge.MatchString(m[2]) && !anotherVerdict().MatchString(m[2]) {
		got = m[1] + m[3]
	}
	mine, theirs := wordItems(got), wordItems(gold)
	// "Sue, Ann and Tom" does not pass for the order "Tom, Ann, Sue".
	areChoices := len(theirs) == 2 && len(theirs[0]) == 1 && slices.IsSorted(theirs) && strings.Contains(got, ",")
	isPair := areChoices || len(theirs) == 2 && strings.Contains(got, " and ")
	if isPair || strings.Contains(gold, " and ") {
		slices.Sort(mine)
		slices.Sort(theirs)
	}
	return slices.Equal(mine, theirs)
}

func wordItems(text string) (items []string) {
	text = strings.Trim(text, "$ ")
	if severalChoice().MatchString(text) {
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

// circledIn is nil unless text only lists numbered statements, as in Chinese examinations: ①③.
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

// isText reports whether an answer has nothing of a formula but letters, so that it may be words,
// a name or a string. Two such answers keep their order: "dog" is not "god".
func isText(text string) bool {
	text = strings.Trim(text, "$ ")
	isSign := func(r rune) bool { return !isLetter(r) && !strings.ContainsRune(" ,'-", r) }
	if text == "" || !isLetter(rune(text[0])) || strings.ContainsFunc(text, isSign) {
		return false
	}
	if strings.Contains(text, "-") { // "red-hot", and not "mn-m"
		return !slices.ContainsFunc(strings.Split(text, "-"), func(part string) bool {
			return len(part) < 2 || !strings.ContainsAny(part, "aeiou") || strings.TrimSpace(part) != part
		})
	}
	return true
}

// isUsualProduct reports whether text is two letters that hardly spell anything but a product or a pair.
func isUsualProduct(text string) bool {
	letters := []byte(strings.NewReplacer(" ", "", "$", "", ",", "").Replace(text))
	slices.Sort(letters)
	return slices.Contains([]string{"xy", "xz", "yz", "mn", "kn", "km", "pq", "uv"}, string(letters))
}
