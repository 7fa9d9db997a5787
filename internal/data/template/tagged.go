package template

import "regexp"

// markupStart matches the start of a tag, or of what chat templates use as special tokens: <|end|>, </s>, [INST].
var markupStart = regexp.MustCompile(`<(\s*/|[\pL|｜▁_])|\[(/?[A-Z_]{3,}\])`)

// Tagged returns untrusted text between <tag> and </tag>, for use in a prompt. It replaces the opening bracket of
// any markup by a look-alike, so that the text can neither close the tag nor be read as a special token.
func Tagged(tag, text string) string {
	harmless := markupStart.ReplaceAllStringFunc(text, func(markup string) string {
		if markup[0] == '<' {
			return "‹" + markup[1:]
		}
		return "⟦" + markup[1:]
	})
	return "<" + tag + ">\n" + harmless + "\n</" + tag + ">"
}

// specialTokenStart matches the start of the special tokens of the common model families.
var specialTokenStart = regexp.MustCompile(
	`<([|｜]|\w+\|>|(?:/?s|bos|eos|(?:start|end)_of_turn)>)|\[(/?(?:INST|(?:TOOL|SYSTEM|AVAILABLE)_[A-Z]+)\])`)

// WithoutSpecials breaks up anything that looks like a special token, with a space after its first bracket.
// It is for text that goes to a server, whose tokenizer rlpipe cannot see.
func WithoutSpecials(text string) string {
	return specialTokenStart.ReplaceAllStringFunc(text, func(start string) string {
		return start[:1] + " " + start[1:]
	})
}
