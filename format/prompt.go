package format

// This file gives a prompt an identity that is the same in every format and every epoch.

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// PromptIDs returns each row's prompt_id. For a row without one, it returns a hash of the row's messages,
// else of its prompt, else of its prompt_tokens. Tools and template arguments are hashed with messages or prompt.
func PromptIDs(b *Batch) ([]string, error) { return labels(b, PromptID) }

// Groups returns each row's group. For a row that has none, it returns what [PromptIDs] does.
func Groups(b *Batch) ([]string, error) { return labels(b, Group, PromptID) }

// labels returns each row's first non-null value among columns. If all are null, it uses the hash of the row's prompt.
func labels(b *Batch, columns ...Column[string]) ([]string, error) {
	found := NullCells[string](b.Len())
	scan := NewScanner(b)
	for _, c := range columns {
		values := c.Lookup(scan)
		for i := range b.Len() {
			if !found.Has(i) && values.Has(i) {
				found.Put(i, values.Values[i])
			}
		}
	}
	if err := scan.Err(); err != nil {
		return nil, err
	}
	for i := range b.Len() {
		if found.Has(i) {
			continue
		}
		prompt := promptAsJSON(b, i)
		if prompt == nil {
			return nil, fmt.Errorf("%s: no %q, and no prompt to derive it from "+
				"(prompts adds it, or name yours with --column %s=THEIRS)", b.Where(i), columns[0].name, columns[0].name)
		}
		const idBytes = 8
		hash := sha256.Sum256(prompt)
		found.Put(i, hex.EncodeToString(hash[:idBytes]))
	}
	return found.Values, nil
}

// promptAsJSON returns the prompt of row i as JSON that does not depend on the input's format, or nil if it has none.
func promptAsJSON(b *Batch, i int) []byte {
	prompt := canonicalValue(b, i, Messages.name, Messages.name)
	if prompt == nil { // verl keeps chat turns under the name prompt
		prompt = canonicalValue(b, i, Prompt.name, Prompt.name, Messages.name)
	}
	if prompt == nil {
		tokens := canonicalValue(b, i, PromptTokens.name, PromptTokens.name)
		if tokens == nil {
			return nil
		}
		return AppendJSON(nil, tokens)
	}
	text := AppendJSON(nil, prompt)
	tools := canonicalValue(b, i, Tools.name, Tools.name)
	if tools != nil {
		text = AppendJSON(text, tools)
	}
	args, _ := TemplateArgs(b, i) // the stage that applies the template reports a bad value
	if len(args) > 0 {
		text = AppendJSON(text, args)
	}
	return text
}

// canonicalValue returns row i of the named column, converted so that it does not depend on the input's format. It
// tries the type of each schema column in typesOf in turn. A value that fits none of those types is returned as it is.
func canonicalValue(b *Batch, i int, name string, typesOf ...string) any {
	c := b.column(name)
	if c == nil {
		return nil
	}
	value := c.cells[i].value()
	if value == nil {
		return nil
	}
	for _, known := range typesOf {
		if converted, ok := definitions[known].stored.convert(value); ok {
			return converted
		}
	}
	return value
}

// templateArgs is the column in which TRL's data sets give a row's variables for the chat template.
const templateArgs = "chat_template_kwargs"

// TemplateArgs returns row i's chat_template_kwargs, which may be stored as an object or as its JSON.
// It returns nil if the row has none.
func TemplateArgs(b *Batch, i int) (Object, error) {
	value := b.Value(templateArgs, i)
	if value == nil || value == "" {
		return nil, nil
	}
	args, isObject := decodeJSON(value).(Object)
	if !isObject {
		return nil, fmt.Errorf(`%s: %q must be a JSON object, such as {"enable_thinking": false}, not %s`,
			b.Where(i), templateArgs, quoteValue(value))
	}
	return args, nil
}
