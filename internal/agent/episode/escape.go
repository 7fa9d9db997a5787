package episode

import (
	"slices"

	"github.com/rlpipe/rlpipe/format"
)

// An Escaper breaks up the special tokens in untrusted text, so that the text cannot end a turn or start another.
type Escaper func(string) string

// Messages returns a copy of messages in which all text is escaped, since templates also print other fields
// than the content.
func (escape Escaper) Messages(messages []format.Message) []format.Message {
	escaped := slices.Clone(messages)
	for i := range escaped {
		escaped[i].Content = escape(escaped[i].Content)
		escaped[i].More = escape.object(escaped[i].More)
	}
	return escaped
}

func (escape Escaper) object(object format.Object) format.Object {
	escaped := slices.Clone(object)
	for i, field := range object {
		escaped[i] = format.Field{Name: escape(field.Name), Value: escape.value(field.Value)}
	}
	return escaped
}

func (escape Escaper) value(value any) any {
	switch value := value.(type) {
	case string:
		return escape(value)
	case format.Object:
		return escape.object(value)
	case []any:
		escaped := make([]any, len(value))
		for i, item := range value {
			escaped[i] = escape.value(item)
		}
		return escaped
	}
	return value
}
