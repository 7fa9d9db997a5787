package final

import "strings"

// BoldSpans returns the places of the texts that Markdown's ** sets in bold, in order.
func BoldSpans(text string) []Span {
	var spans []Span
	for from := 0; ; {
		open := strings.Index(text[from:], "**")
		if open < 0 {
			return spans
		}
		start := from + open + len("**")
		length := strings.Index(text[start:], "**")
		if length < 0 {
			return spans
		}
		if strings.Contains(text[start:start+length], "\n") { // that was a power, or a stray mark
			from = start
			continue
		}
		spans = append(spans, Span{start, start + length})
		from = start + length + len("**")
	}
}

var copulas = NewVocabulary("is, are, was, were, be, equals, equal to, it's, called, 是, 为, は, ist, est, es, это")

// Predicate returns what the last sentence of text says that something is: "Lima", of "The capital is Lima."
func Predicate(text string) string {
	sentence := LastSentence(strings.TrimRight(text, " \t\r\n.。!"))
	if len(sentence) > MaxBytes {
		return ""
	}
	end := explanationStart(sentence)
	if end > 0 && copulas.In(sentence[:end]) && !Concludes(strings.Replace(sentence[end:], "which", "", 1)) {
		sentence = sentence[:end]
	}
	found := copulas.FindAll(sentence)
	if len(found) == 0 {
		return ""
	}
	return Claim(strings.TrimLeft(sentence[found[len(found)-1].End:], ":： "))
}
