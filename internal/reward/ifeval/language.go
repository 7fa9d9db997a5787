package ifeval

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A language is known by its script. Those that share one are told apart by their commonest words,
// and by letters that the others seldom use.
type language struct {
	code    string // empty for one that IFEval never asks for, and that must not pass for another
	script  *unicode.RangeTable
	letters string
	words   string
}

var languages = []language{
	{"bn", unicode.Bengali, "", ""},
	{"gu", unicode.Gujarati, "", ""},
	{"he", unicode.Hebrew, "", ""},
	{"ja", unicode.Hiragana, "", ""},
	{"kn", unicode.Kannada, "", ""},
	{"ko", unicode.Hangul, "", ""},
	{"ml", unicode.Malayalam, "", ""},
	{"pa", unicode.Gurmukhi, "", ""},
	{"ta", unicode.Tamil, "", ""},
	{"te", unicode.Telugu, "", ""},
	{"th", unicode.Thai, "", ""},

	{"ar", unicode.Arabic, "ةيكىإأ", "في من على إلى أن هذا هذه التي الذي عن مع لا ما هو هي كان"},
	{"fa", unicode.Arabic, "پچژگیک", "در به از که این را با است برای آن یک خود می های شد هستند"},
	{"ur", unicode.Arabic, "پچژگیکٹڈڑںےہھ", "کے کی کا میں ہے ہیں اور سے کو نے پر یہ ایک کہ"},

	{"hi", unicode.Devanagari, "", "है हैं और के की का में से को ने पर यह वह एक नहीं था थे थी लिए भी कि हो आप हम मैं"},
	{"mr", unicode.Devanagari, "ळ", "आहे आहेत आणि या हे हा ही ते तो व एक नाही होते होता मध्ये साठी आपण मी तुम्ही आम्ही किंवा पण त्या काय खूप"},
	{"ne", unicode.Devanagari, "", "छ छन् छु र यो त्यो हो एक पनि लागि गर्न थियो भएको हुन्छ गर्छ छैन तपाईं हामी म मेरो धेरै तर मा एउटा गरेको"},

	{"ru", unicode.Cyrillic, "ыэёь", "и в не на что с как это по но из у за от он она я мы вы для его так все или был к"},
	{"uk", unicode.Cyrillic, "іїєґь", "і в не на що з як це та але у за від він вона я ми ви для його так або був до"},
	{"bg", unicode.Cyrillic, "ъ", "и в не на че с как това по но за от той тя аз ние да се е са ще като или който си"},

	{"en", unicode.Latin, "", "the a an and of to in is it that for you with on as are was this be at have has not or by from i we they he she " +
		"my your our their his her its but can will would what which who how there so if do no me all more s t am"},
	{"de", unicode.Latin, "äöüß", "der die das und ist nicht ein eine einen zu den dem des mit von sie ich es auf für im in auch sich wir sind werden wie oder aber was an so"},
	{"es", unicode.Latin, "ñáíóú", "el la los las de del que y en un una es por con para no se su al lo como más pero muy está son yo a me"},
	{"fi", unicode.Latin, "äö", "ja on ei se että hän oli ovat mutta kun niin myös tämä joka jos tai kuin ole voi minä sinä me he sen kanssa"},
	{"fr", unicode.Latin, "èêçœùûé", "le la les de des du et est un une que qui dans pour pas en sur avec ce il elle je vous nous au sont mais l d a on"},
	{"it", unicode.Latin, "àèìòù", "il lo la i gli le di del della che e è un una per non con in sono si da al più ma come questo nel anche a l"},
	{"pl", unicode.Latin, "ąćęłńśźż", "i w na z się nie to jest że do jak ale o po co tak od dla są przez czy a"},
	{"pt", unicode.Latin, "ãõçêáíóúé", "o a os as de do da dos das que e é em um uma para com não por no na se mais como mas você são seu sua eu"},
	{"sw", unicode.Latin, "", "na ya wa kwa ni za katika la cha kuwa kama hii huo hiyo yake lakini sana au ili pia kila watu wako yako mimi wewe kwamba hapa"},
	{"vi", unicode.Latin, "ăđơưạảấầẩẫậắằặẹẻẽếềểễệỉịọỏốồổỗộớờởợụủứừửữựỳỹ", "và là của có không một các những được trong cho người với này tôi bạn"},
	{"", unicode.Latin, "", "de het een en van ik je dat is niet op te zijn voor met ook maar in"},           // Dutch
	{"", unicode.Latin, "", "yang dan di ini itu dengan untuk tidak dari dalam akan saya adalah ke"},         // Indonesian
	{"", unicode.Latin, "åøæäö", "och og att at det som en är er på för til med inte ikke jag jeg av har i"}, // Scandinavian
	{"", unicode.Latin, "ğışöüç", "ve bir bu için ile çok da de ne ben daha gibi olarak"},                    // Turkish
	{"", unicode.Latin, "ășțî", "și în este cu nu pe la de un o care să"},                                    // Romanian
	{"", unicode.Latin, "ěřůčšž", "je se na že to v a s jako ale jsem"},                                      // Czech
}

// commonWords holds the words of each of languages.
var commonWords = func() (lists [][]string) {
	for _, l := range languages {
		lists = append(lists, strings.Fields(l.words))
	}
	return lists
}()

func knownLanguage(code string) bool {
	return slices.ContainsFunc(languages, func(l language) bool { return l.code == code })
}

// inLanguage reports whether most of text is in a language. Text without letters is in none.
func inLanguage(text, code string) bool {
	want := slices.IndexFunc(languages, func(l language) bool { return l.code == code })
	script := languages[want].script
	text = norm.NFC.String(strings.ToLower(text))
	if !mostlyIn(text, script) {
		return false
	}
	all := words(text)
	own := evidence(all, want)
	for i, rival := range languages {
		if i != want && rival.script == script && evidence(all, i) > own {
			return false
		}
	}
	// A few words of a shared script may hold no clue. Latin ones are then taken for English.
	return own > 0 || script != unicode.Latin || code == "en"
}

func mostlyIn(text string, script *unicode.RangeTable) bool {
	scripts := []*unicode.RangeTable{script}
	if script == unicode.Hiragana {
		// Without kana it is Chinese.
		if !strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Hiragana, unicode.Katakana) }) {
			return false
		}
		scripts = append(scripts, unicode.Katakana, unicode.Han)
	}
	lead := 0
	for _, r := range text {
		switch {
		case !unicode.In(r, unicode.Letter, unicode.Mark) || unicode.In(r, unicode.Common, unicode.Inherited):
		case unicode.In(r, scripts...):
			lead++
		default:
			lead--
		}
	}
	return lead > 0
}

// evidence counts the words that speak for a language: 2 for a common word, 1 for a telling letter.
func evidence(all []string, language int) int {
	total := 0
	for _, word := range all {
		if slices.Contains(commonWords[language], word) {
			total += 2
		} else if strings.ContainsAny(word, languages[language].letters) {
			total++
		}
	}
	return total
}
