package mathanswer

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file distinguishes two kinds of words beside a number. Nouns only say what it counts ("9 apples"). Qualifiers
// change it ("9 squared"), deny it ("not 9") or make it indefinite ("9 or more").

// hedgeWords deny a value or leave it open.
const hedgeWords = `or|not|never|nor|neither|either|between|than|least|most|except|unless|maybe|wrong|incorrect`

var hedge = regexp.MustCompile(`(?i)\b(?:` + hedgeWords + `)\b|n['’]t\b`)

// wordSet returns a set of words, which is built at its first use.
func wordSet(words string) func() map[string]bool {
	return sync.OnceValue(func() map[string]bool {
		set := map[string]bool{}
		for word := range strings.FieldsSeq(words) {
			set[word] = true
		}
		return set
	})
}

// arithmeticWords change the value of a number beside them, or make it indefinite.
var arithmeticWords = wordSet(strings.ReplaceAll(hedgeWords, "|", " ") + `
	and plus minus negative over under above below divided twice double triple squared cubed
	root sqrt power factorial log ln exp sin cos tan mod base
	pi tau theta alpha beta infinity point one two three four five six seven eight nine ten
	half halves third thirds quarter quarters fourth fourths fifth fifths sixth sixths
	seventh sevenths eighth eighths ninth ninths tenth tenths hundredth hundredths thousandth thousandths
	dozen dozens hundred hundreds thousand thousands`)

// changesValue reports whether English words beside a number change its value or make it indefinite.
func changesValue(words string) bool {
	words = strings.ToLower(words)
	for word := range strings.FieldsFuncSeq(words, func(r rune) bool { return !isLetter(r) }) {
		if arithmeticWords()[word] || strings.HasSuffix(word, "illion") || strings.HasSuffix(word, "illions") {
			return true
		}
	}
	return strings.Contains(words, "n't") || strings.Contains(words, "n’t")
}

// qualifyingWords are qualifiers in a label or a unit. In a whole sentence, many of them would be harmless.
var qualifyingWords = wordSet(`
	no non nope none nothing cannot false untrue invalid impossible mistake mistaken error
	rejected extraneous excluded excluding
	possibly perhaps probably likely unlikely presumably guess guessing unsure uncertain unknown
	might could may ish
	if when whenever provided assuming otherwise else but however instead alternatively alternative versus without
	candidate example etc others tops gross raised
	bound onward onwards upwards beyond through till until exceeds exceeding almost nearly
	reciprocal inverse negated opposite doubled halved tripled multiplied modulo choose radical
	binary octal hex hexadecimal
	sinh cosh tanh cot csc arcsin arccos arctan gamma delta epsilon lambda sigma omega phi rho
	oder nicht kein keine nie niemals mindestens höchstens vielleicht wahrscheinlich falsch
	mehr weniger bis zwischen und außer wurzel hoch halb halbe drittel viertel
	ou pas non jamais moins peut être faux fausse entre sauf et environ racine demi tiers
	menos más mais quizá quizás tal talvez acaso não nunca falso incorrecto incorreto errado errada
	excepto exceto hasta até
	mínimo máximo raíz raiz medio meio tercios oppure forse almeno meno più sbagliato
	или либо не нет ни неверно неправильно более менее больше меньше минимум максимум
	возможно наверное может кроме между
	до от плюс минус корень корня корней половиной степени
	या अथवा नहीं अधिक कम शायद गलत বা অথবা নয় না বেশি কম أو او ليس لا أكثر أقل الأقل الأكثر ربما خطأ یا نیست
	veya değil atau bukan tidak lebih kurang hoặc không lub albo nie niet`)

// qualifyingSigns are qualifiers in scripts without spaces, where they count wherever they occur.
var qualifyingSigns = strings.Fields(`
	或 不 非 没 未 无 否 错 误 以上 以下 以内 以外 之间 左右 上下 至 到 最多 最少 起码 多 余 几 半 可能 也许 大概 吗 吧 超 大于 小于 高于 低于 少于
	加 减 乘 除 负 方 根 幂 分之 成 折 割 等等 倒数 相反 和 与 及 零 一 二 两 三 四 五 六 七 八 九 十 百 千 万 亿
	または もしくは あるいは ない なく ません 未満 くらい ぐらい かも たぶん 違 誤 弱 強 以降 から まで 乗
	또는 혹은 이상 이하 미만 초과 아니 아님 아닙 아닌 않 정도 쯤 아마 최소한 적어도 หรือ ไม่`)

// harmlessWords removes ordinary words that contain such a sign, as 千米 (kilometre) contains 千 (thousand).
var harmlessWords = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer("平方单位", "", "立方单位", "",
		"平方米", "", "平方厘米", "", "平方分米", "", "平方千米", "", "平方公里", "",
		"平方メートル", "", "立方米", "", "立方厘米", "", "立方分米", "", "千米", "", "千克", "", "千瓦", "", "千焦", "", "方法", "", "方案", "",
		"方式", "", "方形", "", "三角形", "", "四边形", "", "半径", "", "一共", "", "成本", "", "成员", "", "个根", "", "实根", "")
})

var qualifyingPhrase = lazy.Regexp(
	`(?i)\b(?:up to|at (?:best|worst|max|min)|i (?:think|believe)|give or take|o (?:más|menos|no))\b`)

// hasQualifyingPhrase finds the qualifiers that are not single words: phrases such as "up to", and qualifyingSigns.
func hasQualifyingPhrase(text string) bool {
	text = strings.ReplaceAll(text, upright, "")
	if strings.Count(strings.TrimSpace(text), " ") > 0 && qualifyingPhrase().MatchString(text) {
		return true
	}
	if isASCII(text) {
		return false
	}
	text = harmlessWords().Replace(strings.TrimSpace(text))
	if text == "根" { // Alone, it is the counter for sticks, and not "root".
		return false
	}
	isLeftOpen := strings.HasSuffix(text, "か") || text == "等"
	return isLeftOpen || containsAny(text, qualifyingSigns...)
}

func isQualifyingWord(word string) bool {
	word = strings.ToLower(word)
	_, isScale := suffixes()[word]
	isNumber := spelledNumber(word) != nil && word != "first" && word != "second"
	return isScale || isNumber || qualifyingWords()[word] || isASCII(word) && changesValue(word)
}

// isQualified reports whether the words before a value contain a qualifier, as "at least" does and "total" does not.
func isQualified(words string) bool {
	// "The least value" is a name, and "at least" a bound.
	if !strings.Contains(strings.ToLower(words), "at ") {
		words = strings.ReplaceAll(words, "least", "")
	}
	words = strings.NewReplacer("roots", "", "Roots", "", "point", "", "Point", "", "和", "").Replace(words)
	return hasQualifyingPhrase(words) || slices.ContainsFunc(strings.Fields(words), isQualifyingWord)
}

// fillers may stand among the nouns after a number, and name nothing themselves.
var fillers = wordSet(`a an at by in is of on to he it up de the total all each altogether exactly approximately approx
	です 입니다 है`)

// directions maps words such as "more" and "gain" to the first of their group.
// Two numbers with different directions never match, so a 20% increase is not a 20% decrease.
var directions = sync.OnceValue(func() map[string]string {
	all := map[string]string{}
	for _, group := range []string{
		"increase more gain profit rise higher greater larger longer up upward faster later",
		"decrease less fewer loss fall drop lower smaller shorter down downward slower earlier",
		"north", "south", "east", "west", "northeast", "northwest", "southeast", "southwest", "right",
		"clockwise", "counterclockwise anticlockwise",
	} {
		words := strings.Fields(group)
		for _, word := range words {
			all[word] = words[0]
		}
	}
	return all
})

// isNoun reports whether a word that is not a unit may follow a number without changing its value.
// The word is attached if no space comes between the two.
func isNoun(word string, isUpright, isAttached bool) bool {
	first, _ := utf8.DecodeRuneInString(word)
	length := utf8.RuneCountInString(word)
	switch {
	case isUnspaced(first):
		return !strings.ContainsFunc(word, isLetter)
	case isAttached, isQualifyingWord(word):
		return false
	case fillers()[strings.ToLower(word)]:
		return true
	case unicode.In(first, unicode.Greek, unicode.Common) || strings.ContainsRune(word, 'π'):
		return length > 3 && unicode.Is(unicode.Greek, first)
	case !isASCII(word):
		return length > 1
	}
	return length > 2 && (isUpright || !looksLikeVariables(word))
}

// looksLikeVariables reports whether a run of letters is a product, as xyz, abc and mgh are.
func looksLikeVariables(word string) bool {
	stem := strings.TrimSuffix(word, "s")
	if word == "pts" || word == "pcs" || stem != word && stem == strings.ToUpper(stem) { // CDs
		return false
	}
	if word == strings.ToUpper(word) && len(word) <= 3 {
		return true
	}
	word = strings.ToLower(word)
	isWord := strings.ContainsAny(word, "aeiou") || strings.HasSuffix(word, "y") && !strings.Contains(word, "x")
	isShortRun := len(word) <= 4 && containsAny(word, "xy", "def")
	return !isWord || strings.Contains(word, "bc") || isShortRun
}
