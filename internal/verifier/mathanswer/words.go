package mathanswer

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
)

var (
	numberWords = strings.Fields("zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty")
	tensWords   = strings.Fields("twenty thirty forty fifty sixty seventy eighty ninety")
)

// spelledNumber reads "seven", "forty-two" or "three million". It is nil for anything else.
func spelledNumber(text string) *big.Rat {
	if len(text) > 32 {
		return nil
	}
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ' ' || r == '-' })
	if len(words) == 0 || text[0] == '-' {
		return nil
	}
	scale := int64(1)
	if last := len(words) - 1; last > 0 && scaleOf[words[last]] != 0 {
		scale, words = scaleOf[words[last]], words[:last]
	}
	n, tens := slices.Index(numberWords, words[len(words)-1]), slices.Index(tensWords, words[0])
	switch {
	case len(words) == 1 && tens >= 0:
		n = 20 + 10*tens
	case len(words) == 2 && tens >= 0 && n >= 1 && n <= 9:
		n += 20 + 10*tens
	case len(words) > 1 || n < 0:
		return nil
	}
	return big.NewRat(int64(n)*scale, 1)
}

var (
	wordSeparator  = regexp.MustCompile(` *(?:, *and\b|,|\band\b) *`)
	severalChoice  = regexp.MustCompile(`^A?B?C?D?E?F?$`)
	verdict        = regexp.MustCompile(`^(?:(?i:(yes|no)), +((?:it|there|they|such) [a-z ]+)|([A-Z][a-z]*) (?:wins|has an? winning strategy))$`)
	anotherVerdict = regexp.MustCompile(`\b(?:yes|but)\b`)
	circled        = regexp.MustCompile(`^[①-⑨ ,、$]+$`) // statements that are numbered, as in Chinese examinations
	synonyms       = map[string]string{"true": "yes", "false": "no"}
)

// sameWords takes true for yes, "A, C" for the choices AC, and words that "and" joins in any order.
func sameWords(got, gold string) bool {
	if m := verdict.FindStringSubmatch(got); m != nil && !hedge.MatchString(m[2]) && !anotherVerdict.MatchString(m[2]) {
		got = m[1] + m[3]
	}
	if circled.MatchString(got) && circled.MatchString(gold) {
		return slices.Equal(circledIn(got), circledIn(gold))
	}
	if strings.ContainsFunc(got+gold, func(r rune) bool { return !isLetter(r) && !strings.ContainsRune(" ,$", r) }) {
		return false
	}
	items := func(text string) (all []string) {
		for _, item := range wordSeparator.Split(text, -1) {
			if item = asText(item); synonyms[item] != "" {
				item = synonyms[item]
			}
			all = append(all, item)
		}
		if len(all) == 1 && severalChoice.MatchString(strings.Trim(text, "$ ")) {
			return strings.Split(strings.Trim(text, "$ "), "")
		}
		if strings.Contains(got+gold, " and ") {
			slices.Sort(all)
		}
		return all
	}
	return slices.Equal(items(got), items(gold))
}

func circledIn(text string) []rune {
	return slices.Sorted(slices.Values(slices.DeleteFunc([]rune(text), func(r rune) bool { return r < '①' || r > '⑨' })))
}
