package template

import "regexp"

// markup is the start of a tag, or of what chat templates use as special tokens: <|end|>, </s>, [INST].
var markup = regexp.MustCompile(`<(\s*/|[\pL|｜▁_])|\[(/?[A-Z_]{3,}\])`)

// Tagged sets text apart in a prompt. Nothing in it can close the tag, or be read as a special token.
func Tagged(tag, text string) string {
	inert := markup.ReplaceAllStringFunc(text, func(found string) string { return map[byte]string{'<': "‹", '[': "⟦"}[found[0]] + found[1:] })
	return "<" + tag + ">\n" + inert + "\n</" + tag + ">"
}

var special = regexp.MustCompile(`<([|｜]|/?s>|(?:start|end)_of_turn>)|\[(/?(?:INST|TOOL_[A-Z]+)\])`)

// WithoutSpecials puts a space into what a tokenizer that is not at hand might read as a special token.
func WithoutSpecials(text string) string {
	return special.ReplaceAllStringFunc(text, func(found string) string { return found[:1] + " " + found[1:] })
}
