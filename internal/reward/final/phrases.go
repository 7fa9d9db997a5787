package final

import "strings"

// This file recognises answer phrases, such as "The answer is" and "答案是", in many languages.

// A phrase is a language's word for "answer", and the verbs that may come between that word and the answer. In every
// language, a colon may take the place of the verb.
type phrase struct {
	word  string
	verbs Vocabulary
	alone bool // the word includes its verb, as 故选 ("so choose") does
}

func noun(word, verbs string) phrase { return phrase{word: word, verbs: NewVocabulary(verbs)} }

const englishVerbs = `is, are, equals, must be, should be, will be, has to be, would be,
	becomes, remains, comes out to, seems to be`

var phrases = []phrase{
	noun("answer", englishVerbs),
	noun("answers", englishVerbs),
	noun("final result", englishVerbs),
	noun("correct value", englishVerbs),
	noun("correct result", englishVerbs),
	noun("correct option", englishVerbs),
	noun("correct options", englishVerbs),
	noun("correct choice", englishVerbs),
	noun("correct choices", englishVerbs),
	noun("right option", englishVerbs),
	noun("right choice", englishVerbs),
	noun("best option", englishVerbs),
	noun("best choice", englishVerbs),
	noun("final choice", englishVerbs),
	noun("my choice", englishVerbs),
	noun("答案", "是, 为, 為, 就是, 应是, 应为, 应该是, 应该为, 选, 应选, 等于, 】"),
	noun("答", "】"),
	noun("正确选项", "是, 为"),
	noun("最终结果", "是, 为"),
	{word: "故选", alone: true},
	{word: "应选", alone: true},
	{word: "所以选", alone: true},
	{word: "因此选", alone: true},
	noun("答え", "は"),
	noun("正解", "は"),
	noun("답", "은"),
	noun("ответ", "—, –, равен, это, будет"),
	noun("відповідь", "—, –"),
	noun("antwort", "ist, lautet"),
	noun("antwoord", "is"),
	noun("réponse", "est, finale est, correcte est, finale :"),
	noun("respuesta", "es, final es, correcta es, final:, correcta:"),
	noun("resposta", "é, final é, correta é, final:, correta:"),
	noun("risposta", "è, finale è, corretta è, finale:"),
	noun("odpowiedź", "to, brzmi"),
	noun("cevap", "şudur"),
	noun("jawaban", "adalah, akhir:"),
	noun("jawabannya", "adalah"),
	noun("jibu", "ni"),
	noun("đáp án", "là, đúng là"),
	noun("đáp số", "là"),
	noun("उत्तर", "है"),
	noun("উত্তর", "হল, হলো, হচ্ছে"),
	noun("సమాధానం", "అంటే"),
	noun("คำตอบ", "คือ"),
	noun("الجواب", "هو"),
	noun("الإجابة", "هي, النهائية هي"),
}

var (
	// subjects may stand between "answer" and its verb.
	subjects = NewVocabulary(`to the question, to this question, to your question, to the problem, to this problem,
		to the puzzle, here, therefore, then, thus, choice, option, letter`)
	// inspections precede an "answer:" that introduces a check, as in "Verify the answer:".
	inspections = NewVocabulary(`check, checking, verify, verifying, confirm, confirming, test, testing,
		explain, justify`)
	// notOwnAnswer come before an "answer" that is not the reply's own.
	notOwnAnswer = NewVocabulary(`incorrect, wrong, other, remaining, 错误, 其他`)
	determiners  = NewVocabulary(`the, our, this, my, that, final`)
)

// read returns the marker of the phrase whose word is at start. The marker ends where the answer begins.
func (p phrase) read(text string, start int) (marker, bool) {
	end := start + len(p.word)
	if !isBoundary(text, start) || !isBoundary(text, end) {
		return marker{}, false
	}
	const reach = 64 // bytes on either side of the word
	before := text[max(0, start-reach):start]
	if inspections.Ends(determiners.TrimRight(before)) || notOwnAnswer.Ends(before) || isQuoted(before) {
		return marker{}, false
	}
	line, _, endsInBreak := strings.Cut(text[end:min(len(text), end+reach)], "\n")
	// Written solutions start with "**Answer.** 123".
	if strings.HasPrefix(line, ".**") && isHeadingWord(text, start) {
		return marker{Span: Span{start, end + len(".**")}, source: Phrase, isLabel: true}, true
	}
	rest := subjects.TrimLeft(strings.TrimLeft(line, "*_}"))
	rest, hasVerb := p.verbs.CutPrefix(rest)
	rest = strings.TrimLeft(rest, "*_} \r")
	afterColon, hasColon := colons.CutPrefix(rest)
	// A colon may already have been trimmed along with a subject, as in "Answer choice: C".
	trimmed := line[:len(line)-len(rest)]
	hasColon = hasColon || strings.HasSuffix(strings.TrimRight(trimmed, "*_} "), ":")
	isHeading := rest == "" && endsInBreak && isHeadingWord(text, start)
	m := marker{Span: Span{start, end + len(line) - len(afterColon)}, source: Phrase, isLabel: !hasVerb && !p.alone}
	return m, hasVerb || hasColon || isHeading || p.alone
}

var reportingVerbs = NewVocabulary("says, said, states, reads, lists, gives, shows, wrote, claims")

// isQuoted reports whether the text before a phrase makes the phrase a quotation, as in: the key says "Answer: C".
func isQuoted(before string) bool {
	unquoted := strings.TrimRight(determiners.TrimRight(before), `"“ `)
	return strings.ContainsAny(before[len(unquoted):], `"“`) && reportingVerbs.Ends(strings.TrimRight(unquoted, ":,"))
}

var colons = NewVocabulary(":, ：, =")

// isHeadingWord reports whether only a word such as "Final", and marks such as ## or **, precede the word on its line.
func isHeadingWord(text string, start int) bool {
	const reach = 32
	before := text[max(0, start-reach):start]
	before = before[strings.LastIndex(before, "\n")+1:]
	before = strings.TrimSuffix(determiners.TrimRight(before), "最终")
	return !hasWord(before)
}
