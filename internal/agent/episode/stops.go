package episode

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
)

// WithEndOfTurn adds to a model's stop ids the special token with which its chat template closes the
// model's turn. A base model may lack it there: Qwen's stop at <|endoftext|>, and their template writes <|im_end|>.
func WithEndOfTurn(stopIDs []int32, t *tokenizer.Tokenizer, render Renderer) []int32 {
	// A model without a template has no such token.
	text, _ := render([]format.Message{question, {Role: "assistant", Content: someText}}, "", false)
	_, after, _ := strings.Cut(text, someText)
	ids := t.Encode(strings.TrimSpace(after), false)
	if len(ids) == 0 || !t.IsSpecial(ids[0]) || slices.Contains(stopIDs, ids[0]) {
		return stopIDs
	}
	// The last id stays the one that ends raw text.
	return slices.Concat(ids[:1], stopIDs)
}
