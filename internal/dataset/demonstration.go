package dataset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/derive"
)

var demonstrationColumns = []string{"completion", "messages", "response", "output", "solution", "canonical_solution", "code", "answer"}

// demonstrations returns the text that each row shows the model how to write.
func (a *Adapter) demonstrations(b *format.Batch) ([]string, error) {
	fields, texts := a.findAll(b, demonstrationColumns), make([]string, b.Len())
	for i := range texts {
		at := slices.IndexFunc(fields, func(f field) bool {
			texts[i] = f.reply(i)
			return texts[i] != ""
		})
		if at < 0 {
			return nil, fmt.Errorf("%s: no demonstration (in %s); name their column with --column completion=NAME", b.Where(i), strings.Join(demonstrationColumns, ", "))
		}
		a.note(fmt.Sprintf("demonstrations from %q", fields[at].name))
	}
	return texts, nil
}

// reply is the field's text or, if it holds chat turns, a last one by the assistant.
func (f field) reply(i int) string {
	if _, isList := f.value(i).([]any); !isList && f.usual != format.Messages.Name() {
		return derive.AsText(f.value(i))
	}
	lists, _, err := format.NewColumn[[]format.Message](fieldColumn).Optional(f.data.Slice(i, i+1))
	if err != nil || len(lists[0]) == 0 || lists[0][len(lists[0])-1].Role != "assistant" {
		return ""
	}
	return lists[0][len(lists[0])-1].Content
}
