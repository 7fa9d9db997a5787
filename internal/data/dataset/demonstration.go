package dataset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

var demonstrationColumns = []string{
	"completion", "messages", "conversations", "conversation",
	"response", "output", "solution", "canonical_solution", "code", "answer",
}

// demonstrations returns the text that each row shows the model how to write.
func (a *Adapter) demonstrations(b *format.Batch, problems []problem) ([]string, error) {
	fields, texts := a.findAll(b, demonstrationColumns), make([]string, b.Len())
	for i := range texts {
		at := slices.IndexFunc(fields, func(f field) bool {
			texts[i] = f.reply(i)
			return texts[i] != ""
		})
		if at < 0 {
			return nil, fmt.Errorf("%s: no demonstration (in %s); name their column with --column completion=NAME", b.Where(i), strings.Join(demonstrationColumns, ", "))
		}
		if g := problems[i].gold; fields[at].usual == format.Answer.Name() && g.verifier == choiceVerifier && g.text != "" {
			texts[i] = g.text // the prompt has letters where the data may have numbers
		}
		a.note(fmt.Sprintf("demonstrations from %q", fields[at].name))
	}
	return texts, nil
}

// reply is the field's text or, if it holds chat turns, a last one by the assistant.
func (f field) reply(i int) string {
	turns, err := f.turns(i)
	switch {
	case err == nil && turns == nil:
		return template.AsText(f.value(i))
	case len(turns) == 0 || turns[len(turns)-1].Role != "assistant":
		return ""
	}
	return turns[len(turns)-1].Content
}
