package format

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

// Type is the set of Go types that a [Column] can have. Reading accepts any
// width of integer, float, string or list whose values fit.
type Type interface {
	bool | int32 | int64 | float32 | float64 | string |
		[]bool | []int32 | []float32 | []Message
}

// A Column reads and sets one column of a batch as values of type T.
type Column[T Type] struct {
	name string
	hint string // where the column comes from
	kind kind[T]
}

// NewColumn returns a descriptor for a column that this package does not
// define, such as NewColumn[[]float32]("ref_logprobs").
func NewColumn[T Type](name string) Column[T] {
	return Column[T]{name: name, hint: "an earlier stage must add it", kind: kindOf[T]()}
}

func newColumn[T Type](name, producer string) Column[T] {
	return Column[T]{name: name, hint: producer + " adds it", kind: kindOf[T]()}
}

// Name returns the column's name.
func (c Column[T]) Name() string { return c.name }

// Get returns the column's value for every row. A missing column, a null or a
// value of another type is an error that names the row and the way out.
func (c Column[T]) Get(b *Batch) ([]T, error) {
	values, nulls, err := c.Nullable(b)
	if err != nil {
		return nil, err
	}
	for i, null := range nulls {
		if null {
			return nil, fmt.Errorf("%s: %q has no value (%s)", b.Where(i), c.name, c.hint)
		}
	}
	return values, nil
}

// Nullable is like Get, but allows nulls: nulls[i] is then true, and values[i]
// is the zero value. The column must exist.
func (c Column[T]) Nullable(b *Batch) (values []T, nulls []bool, err error) {
	if !b.Has(c.name) && b.Len() > 0 {
		return nil, nil, fmt.Errorf("%s: no column %q (%s, or name yours with --column %s=THEIRS); the columns are %s",
			b.Where(0), c.name, c.hint, c.name, clip(strings.Join(b.Names(), ", "), 300))
	}
	return c.Optional(b)
}

// Optional is like Nullable, but takes a missing column as all null.
func (c Column[T]) Optional(b *Batch) (values []T, nulls []bool, err error) {
	values, nulls = make([]T, b.Len()), make([]bool, b.Len())
	stored := b.column(c.name)
	for i := range values {
		var v any
		if stored != nil {
			v = stored.cells[i].value()
		}
		if v == nil {
			nulls[i] = true
			continue
		}
		var ok bool
		if values[i], ok = c.kind.convert(v); !ok {
			return nil, nil, fmt.Errorf("%s: %q must be %s, not %s",
				b.Where(i), c.name, c.kind.want, clip(string(AppendJSON(nil, v)), 80))
		}
	}
	return values, nulls, nil
}

// Set returns b with this column added or overwritten. Nulls may be nil;
// otherwise it marks the rows that have no value. Set panics unless there is a
// value for every row.
func (c Column[T]) Set(b *Batch, values []T, nulls []bool) *Batch {
	if len(values) != b.Len() || nulls != nil && len(nulls) != b.Len() {
		panic(fmt.Sprintf("format: %d values and %d nulls for the %d rows of %q", len(values), len(nulls), b.Len(), c.name))
	}
	cells := make([]cell, len(values))
	for i, v := range values {
		if nulls != nil && nulls[i] {
			cells[i] = valueCell(nil)
		} else {
			cells[i] = valueCell(v)
		}
	}
	return b.with(column{c.name, &arrow.Field{Type: c.kind.arrow}, cells})
}

// Fill returns b with this column set to value in every row.
func (c Column[T]) Fill(b *Batch, value T) *Batch {
	values := make([]T, b.Len())
	for i := range values {
		values[i] = value
	}
	return c.Set(b, values, nil)
}

// LacksCompletion reports whether row i has a null in the column of completions.
func LacksCompletion(b *Batch, i int) bool {
	return b.Has(Completion.name) && b.Value(Completion.name, i) == nil
}

// PromptIDs returns each row's prompt_id or, where it has none, a hash of its
// messages (with tools), else of its prompt, else of its prompt_tokens.
func PromptIDs(b *Batch) ([]string, error) { return labels(b, "prompt_id", PromptID) }

// Groups returns each row's group or, where it has none, what [PromptIDs] gives.
func Groups(b *Batch) ([]string, error) { return labels(b, "group", Group, PromptID) }

func labels(b *Batch, wanted string, columns ...Column[string]) ([]string, error) {
	out, found := make([]string, b.Len()), make([]bool, b.Len())
	for _, c := range columns {
		values, nulls, err := c.Optional(b)
		if err != nil {
			return nil, err
		}
		for i := range out {
			if !found[i] && !nulls[i] {
				out[i], found[i] = values[i], true
			}
		}
	}
	for i := range out {
		if found[i] {
			continue
		}
		prompt := promptOf(b, i)
		if prompt == nil {
			return nil, fmt.Errorf("%s: no %q, and no prompt to derive it from (prompts adds it, or name yours with --column %s=THEIRS)",
				b.Where(i), wanted, wanted)
		}
		sum := sha256.Sum256(prompt)
		out[i] = hex.EncodeToString(sum[:8])
	}
	return out, nil
}

// promptOf returns the prompt of row i as JSON that is the same in every format.
func promptOf(b *Batch, i int) []byte {
	canonical := func(name string, types ...string) any {
		c := b.column(name)
		if c == nil {
			return nil
		}
		v := c.cells[i].value()
		for _, t := range types {
			if converted, ok := definitions[t].stored.convert(v); ok && v != nil {
				return converted
			}
		}
		return v
	}
	var text []byte
	if v := canonical(Messages.name, Messages.name); v != nil {
		text = AppendJSON(nil, v)
	} else if v := canonical(Prompt.name, Prompt.name, Messages.name); v != nil {
		text = AppendJSON(nil, v)
	} else if v := canonical(PromptTokens.name, PromptTokens.name); v != nil {
		return AppendJSON(nil, v)
	} else {
		return nil
	}
	if tools := canonical(Tools.name, Tools.name); tools != nil {
		text = AppendJSON(text, tools)
	}
	if args, _ := TemplateArgs(b, i); len(args) > 0 {
		text = AppendJSON(text, args)
	}
	return text
}

// templateArgs is the column in which TRL's data sets give a row's variables for the chat template.
const templateArgs = "chat_template_kwargs"

// TemplateArgs returns row i's chat_template_kwargs, which may be stored as an object or as its JSON.
// It is nil if the row has none.
func TemplateArgs(b *Batch, i int) (Object, error) {
	value := b.Value(templateArgs, i)
	if value == nil || value == "" {
		return nil, nil
	}
	args, isObject := decodeJSON(value).(Object)
	if !isObject {
		return nil, fmt.Errorf(`%s: %q must be a JSON object, such as {"enable_thinking": false}, not %s`,
			b.Where(i), templateArgs, clip(string(AppendJSON(nil, value)), 80))
	}
	return args, nil
}
