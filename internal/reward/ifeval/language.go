package ifeval

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A language is recognised by its script. Languages that share a script are distinguished by their most
// common words, and by letters that the other languages seldom use.
type language struct {
	code    string // empty for a language that is listed only so that it is not mistaken for one of IFEval's
	script  *unicode.RangeTable
	letters string // the letters that are typical of the language
	words   string // the most common words, separated by spaces
}

var languages = []language{
	{code: "bn", script: unicode.Bengali},
	{code: "gu", script: unicode.Gujarati},
	{code: "he", script: unicode.Hebrew},
	{code: "ja", script: unicode.Hiragana},
	{code: "kn", script: unicode.Kannada},
	{code: "ko", script: unicode.Hangul},
	{code: "ml", script: unicode.Malayalam},
	{code: "pa", script: unicode.Gurmukhi},
	{code: "ta", script: unicode.Tamil},
	{code: "te", script: unicode.Telugu},
	{code: "th", script: unicode.Thai},

	{
		code:    "ar",
		script:  unicode.Arabic,
		letters: "ةيكىإأ",
		words:   "في من على إلى أن هذا هذه التي الذي عن مع لا ما هو هي كان",
	},
	{
		code:    "fa",
		script:  unicode.Arabic,
		letters: "پچژگیک",
		words:   "در به از که این را با است برای آن یک خود می های شد هستند",
	},
	{
		code:    "ur",
		script:  unicode.Arabic,
		letters: "پچژگیکٹڈڑںےہھ",
		words:   "کے کی کا میں ہے ہیں اور سے کو نے پر یہ ایک کہ",
	},

	{
		code:   "hi",
		script: unicode.Devanagari,
		words:  "है हैं और के की का में से को ने पर यह वह एक नहीं था थे थी लिए भी कि हो आप हम मैं",
	},
	{
		code:    "mr",
		script:  unicode.Devanagari,
		letters: "ळ",
		words: "आहे आहेत आणि या हे हा ही ते तो व एक नाही होते होता मध्ये साठी आपण मी तुम्ही आम्ही किंवा पण " +
			"त्या काय खूप",
	},
	{
		code:   "ne",
		script: unicode.Devanagari,
		words: "छ छन् छु र यो त्यो हो एक पनि लागि गर्न थियो भएको हुन्छ गर्छ छैन तपाईं हामी म मेरो धेरै तर " +
			"मा एउटा गरेको",
	},

	{
		code:    "ru",
		script:  unicode.Cyrillic,
		letters: "ыэёь",
		words:   "и в не на что с как это по но из у за от он она я мы вы для его так все или был к",
	},
	{
		code:    "uk",
		script:  unicode.Cyrillic,
		letters: "іїєґь",
		words:   "і в не на що з як це та але у за від він вона я ми ви для його так або був до",
	},
	{
		code:    "bg",
		script:  unicode.Cyrillic,
		letters: "ъ",
		words:   "и в не на че с как това по но за от той тя аз ние да се е са ще като или който си",
	},

	{
		code:   "en",
		script: unicode.Latin,
		words: "the a an and of to in is it that for you with on as are was this be at have has not or by " +
			"from i we they he she my your our their his her its but can will would what which who how " +
			"there so if do no me all more s t am",
	},
	{
		code:    "de",
		script:  unicode.Latin,
		letters: "äöüß",
		words: "der die das und ist nicht ein eine einen zu den dem des mit von sie ich es auf für im in " +
			"auch sich wir sind werden wie oder aber was an so",
	},
	{
		code:    "es",
		script:  unicode.Latin,
		letters: "ñáíóú",
		words: "el la los las de del que y en un una es por con para no se su al lo como más pero muy está " +
			"son yo a me",
	},
	{
		code:    "fi",
		script:  unicode.Latin,
		letters: "äö",
		words: "ja on ei se että hän oli ovat mutta kun niin myös tämä joka jos tai kuin ole voi minä sinä " +
			"me he sen kanssa",
	},
	{
		code:    "fr",
		script:  unicode.Latin,
		letters: "èêçœùûé",
		words: "le la les de des du et est un une que qui dans pour pas en sur avec ce il elle je vous " +
			"nous au sont mais l d a on",
	},
	{
		code:    "it",
		script:  unicode.Latin,
		letters: "àèìòù",
		words: "il lo la i gli le di del della che e è un una per non con in sono si da al più ma come " +
			"questo nel anche a l",
	},
	{
		code:    "pl",
		script:  unicode.Latin,
		letters: "ąćęłńśźż",
		words:   "i w na z się nie to jest że do jak ale o po co tak od dla są przez czy a",
	},
	{
		code:    "pt",
		script:  unicode.Latin,
		letters: "ãõçêáíóúé",
		words: "o a os as de do da dos das que e é em um uma para com não por no na se mais como mas você " +
			"são seu sua eu",
	},
	{
		code:   "sw",
		script: unicode.Latin,
		words: "na ya wa kwa ni za katika la cha kuwa kama hii huo hiyo yake lakini sana au ili pia kila " +
			"watu wako yako mimi wewe kwamba hapa",
	},
	{
		code:    "vi",
		script:  unicode.Latin,
		letters: "ăđơưạảấầẩẫậắằặẹẻẽếềểễệỉịọỏốồổỗộớờởợụủứừửữựỳỹ",
		words:   "và là của có không một các những được trong cho người với này tôi bạn",
	},
	{ // Dutch
		script: unicode.Latin,
		words:  "de het een en van ik je dat is niet op te zijn voor met ook maar in",
	},
	{ // Indonesian
		script: unicode.Latin,
		words:  "yang dan di ini itu dengan untuk tidak dari dalam akan saya adalah ke",
	},
	{ // Scandinavian
		script:  unicode.Latin,
		letters: "åøæäö",
		words:   "och og att at det som en är er på för til med inte ikke jag jeg av har i",
	},
	{ // Turkish
		script:  unicode.Latin,
		letters: "ğışöüç",
		words:   "ve bir bu için ile çok da de ne ben daha gibi olarak",
	},
	{ // Romanian
		script:  unicode.Latin,
		letters: "ășțî",
		words:   "și în este cu nu pe la de un o care să",
	},
	{ // Czech
		script:  unicode.Latin,
		letters: "ěřůčšž",
		words:   "je se na že to v a s jako ale jsem",
	},
}

// commonWords holds the words of each entry of languages, as a list.
var commonWords = func() (lists [][]string) {
	for _, l := range languages {
		lists = append(lists, strings.Fields(l.words))
	}
	return lists
}()

// findLanguage returns the index of a language in languages, or -1.
func findLanguage(code string) int {
	return slices.IndexFunc(languages, func(l language) bool { return l.code == code })
}

// inLanguage reports whether most of text is in a language. Text without letters is in no language.
func inLanguage(text, code string) bool {
	want := findLanguage(code)
	script := languages[want].script
	text = norm.NFC.String(strings.ToLower(text))
	if !mostlyIn(text, script) {
		return false
	}
	textWords := words(text)
	own := evidence(textWords, want)
	for i, rival := range languages {
		if i != want && rival.script == script && evidence(textWords, i) > own {
			return false
		}
	}
	// A short text may have no evidence for any language. In the Latin script, such a text counts as English.
	return own > 0 || script != unicode.Latin || code == "en"
}

// mostlyIn reports whether more than half of the letters in text belong to a script.
func mostlyIn(text string, script *unicode.RangeTable) bool {
	scripts := []*unicode.RangeTable{script}
	if script == unicode.Hiragana {
		// Japanese mixes three scripts. A text with only Han characters is Chinese.
		isKana := func(r rune) bool { return unicode.In(r, unicode.Hiragana, unicode.Katakana) }
		if !strings.ContainsFunc(text, isKana) {
			return false
		}
		scripts = append(scripts, unicode.Katakana, unicode.Han)
	}
	inside, outside := 0, 0
	for _, r := range text {
		hasScript := unicode.In(r, unicode.Letter, unicode.Mark) && !unicode.In(r, unicode.Common, unicode.Inherited)
		if !hasScript {
			continue
		}
		if unicode.In(r, scripts...) {
			inside++
		} else {
			outside++
		}
	}
	return inside > outside
}

// evidence scores words for the language at an index: 2 for each common word, and 1 for each other word
// that has one of its typical letters.
func evidence(textWords []string, language int) int {
	total := 0
	for _, word := range textWords {
		if slices.Contains(commonWords[language], word) {
			total += 2
		} else if strings.ContainsAny(word, languages[language].letters) {
			total++
		}
	}
	return total
}
