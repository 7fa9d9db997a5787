package final

import (
	"strings"
	"unicode"
)

// This file distinguishes the sentences that lead to an unmarked answer from remarks, which only comment on it.

var (
	// explanationOpeners start the reasons for an answer that came first.
	explanationOpeners = NewVocabulary(`this follows, this is because, because, indeed, explanation, proof,
		solution, reason, reasoning, derivation, why, here is why, here's why, to see this, by symmetry,
		how i got, how we got, working, steps, 解析, 理由, 证明`)
	// backReferences start a sentence about the working itself.
	backReferences = NewVocabulary(`this took, that took, it took, this uses, this used, this matches,
		this agrees, this is consistent`)
	// asideCues mark a sentence as a remark, unless the sentence starts with a conclusion such as "So".
	asideCues = NewVocabulary(`such as, for example, for instance, there is no, are discarded, is discarded,
		if you, you would, would have been, equality holds, equality occurs, is attained, is achieved`)
	// attributions make what follows them in a sentence someone else's answer.
	attributions = NewVocabulary(`many people, some people, most people, people often, many students,
		some students, students often, some solutions, some sources, some books, some textbooks, some say,
		some would, many would, often read, often see, often hear, often quoted, have seen, answer key,
		the key says, key gives, key lists, marking scheme, textbook says, book says, your friend,
		your classmate, frequent slip, common slip, frequent mistake, frequent error, common misconception,
		不少同学, 很多同学, 有的同学, 有些同学, 很多人, 有人, 常见错误, 易错`)
	// offersOfHelp start a sentence that turns to the user.
	offersOfHelp = NewVocabulary(`want me, would you, do you want, could you, can you, shall i, should i,
		let me know, feel free, i can, please`)
	// qualifiers start a clause that says where or why a value holds.
	qualifiers = NewVocabulary(`attained, achieved, reached at, reached when, occurring, which occurs,
		and it occurs, and occurs, with equality, because, 当且仅当, 此时, 因为`)
)

// isAside reports whether a sentence only comments on the answer, as "Note that 17 is prime" does.
func isAside(sentence string) bool {
	sentence = strings.TrimLeft(sentence, "-#>*_ \t")
	if conclusions.Starts(sentence) || isPartLabel(sentence) {
		return false
	}
	return remarkOpeners.Starts(sentence) && hasWord(sentence) ||
		backReferences.Starts(sentence) || offersOfHelp.Starts(sentence) ||
		asideCues.In(sentence) || attributions.In(sentence)
}

// isPartLabel reports whether text starts with "(b)" or "(2)".
func isPartLabel(text string) bool {
	letters := []rune(text[:min(len(text), len("（2）"))])
	return len(letters) >= 3 && strings.ContainsRune("(（", letters[0]) && strings.ContainsRune(")）", letters[2])
}

// remarksStart returns where the closing remarks of a text begin. Without any, it returns the text's length.
func remarksStart(text string) int {
	const mostSentences = 32
	start := len(text) // where the remarks found so far start
	end := len(text)   // where the text that is still to be examined ends
	for range mostSentences {
		body := strings.TrimRight(text[:end], " \t\r\n.。!*_")
		sentence := LastSentence(body)
		end = len(body) - len(sentence)
		paragraph := strings.LastIndex(text[:end], "\n\n") + 1
		hasDigits := strings.ContainsFunc(sentence, unicode.IsDigit)
		switch {
		case end > 0 && isAside(sentence): // The first sentence is never a remark.
			start = end
		case paragraph > 0 && !Concludes(sentence) && isAside(FirstSentence(strings.TrimSpace(text[paragraph:]))):
			// The whole paragraph opens as an aside.
			start = paragraph
			end = paragraph
		case hasDigits: // This sentence has the answer.
			cut := qualifierStart(sentence)
			if cut < len(sentence) {
				return end + cut
			}
			return start
		case end == 0 || conclusions.Starts(sentence):
			return start
		}
	}
	return start
}

// qualifierStart returns the length of "The minimum is 16" in "The minimum is 16, attained at x = 2".
func qualifierStart(sentence string) int {
	for _, span := range qualifiers.FindAll(sentence) {
		if strings.ContainsFunc(sentence[:span.Start], unicode.IsDigit) && !Concludes(sentence[span.End:]) {
			return span.Start
		}
	}
	return len(sentence)
}

// mainClauseEnd returns the length of a sentence without a qualifier or an aside in brackets at its end.
func mainClauseEnd(sentence string) int {
	end := qualifierStart(sentence)
	open := strings.LastIndex(sentence[:end], " (")
	isAside := open > 0 && strings.HasSuffix(sentence[:end], ")") && hasWord(sentence[open:end])
	if isAside && strings.ContainsFunc(sentence[:open], unicode.IsDigit) {
		return open
	}
	return end
}

// Concludes reports whether text draws a conclusion or makes a correction, so that it may hold a later answer.
func Concludes(text string) bool { return conclusions.In(text) || corrections.In(text) }
