package verifier

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/final"
	"github.com/rlpipe/rlpipe/internal/reward/schema"
)

var jsonMethod = method.Entry[Verifier]{
	Name:    "json",
	Summary: "1 if the reply is JSON that fits a JSON Schema",
	New:     func() Verifier { return &jsonVerifier{} },
}

const schemaColumn = "schema"

// jsonVerifier checks structured output: that it is JSON, that it fits a schema, and optionally its value.
type jsonVerifier struct {
	schemaPath  string
	schemaGiven bool
	strict      bool
	compare     bool

	fileSchema *schema.Schema // nil unless schemaGiven
}

func (v *jsonVerifier) Settings() []method.Setting {
	return []method.Setting{
		method.String(&v.schemaPath, "schema", "", "the schema's file; by default the schema column, if there is one").
			NoteGiven(&v.schemaGiven),
		method.Bool(&v.strict, "strict", false, "the reply must be nothing but JSON, with no code fence or tags"),
		method.Bool(&v.compare, "compare", false, "the value must also equal the JSON in the answer column"),
	}
}

func (v *jsonVerifier) Init() (err error) {
	if v.schemaGiven {
		v.fileSchema, err = schema.FromFile(v.schemaPath)
	}
	return err
}

func (v *jsonVerifier) Verify(rows *format.Batch) ([]Verdict, error) {
	if v.compare {
		return eachRow(rows, v.check, format.Answer.Name())
	}
	return eachRow(rows, v.check)
}

func (v *jsonVerifier) check(row Row) Verdict {
	shape, err := v.schemaFor(row)
	if err != nil {
		return Unscorable(excerpt(err.Error()))
	}
	gold, err := v.goldFor(row)
	if err != nil {
		return Unscorable(err.Error())
	}
	text, err := v.findJSON(row.lastTurn())
	if err != nil {
		return noAnswer(err)
	}
	value, err := schema.Parse(text)
	if err != nil {
		return fail("", "not JSON: "+err.Error())
	}

	reason := "it is JSON, and there is no schema"
	if shape != nil {
		if err := shape.Validate(value); err != nil {
			return fail(excerpt(text), excerpt(err.Error()))
		}
		reason = "it fits the schema"
	}
	if gold != nil {
		if gold.Validate(value) != nil {
			return fail(excerpt(text), "it differs from the gold")
		}
		reason = "it equals the gold"
	}
	return pass(excerpt(text), reason)
}

// schemaFor returns the schema that a row's reply must fit, or nil if any JSON will do.
func (v *jsonVerifier) schemaFor(row Row) (*schema.Schema, error) {
	if v.schemaGiven || !row.batch.Has(schemaColumn) {
		return v.fileSchema, nil // fileSchema is nil if no file was given
	}
	document := row.Value(schemaColumn)
	if document == nil {
		return nil, errors.New("no schema")
	}
	shape, err := schema.FromText(asJSON(withoutNullFields(document)))
	if err != nil {
		return nil, fmt.Errorf("the schema is unusable: %w", err)
	}
	return shape, nil
}

// goldFor returns a schema that only the row's gold answer fits, or nil without compare=true.
// Comparing by schema ignores the order of keys and the spelling of numbers.
func (v *jsonVerifier) goldFor(row Row) (*schema.Schema, error) {
	if !v.compare {
		return nil, nil
	}
	answer := row.Value(format.Answer.Name())
	if answer == nil {
		return nil, errors.New(noGold)
	}
	gold, err := schema.ForValue(asJSON(answer))
	if err != nil {
		return nil, fmt.Errorf("the gold answer is not JSON: %w", err)
	}
	return gold, nil
}

// findJSON returns the part of a completion that should be JSON, or an error that says why no part qualifies.
func (v *jsonVerifier) findJSON(completion final.Completion) (string, error) {
	// A completion that is valid JSON is taken whole, since what looks like a tag in it is part of a string.
	isAllJSON := !completion.StartsInReasoning && !completion.EndsInToolCall && json.Valid([]byte(completion.Text))
	reply := final.Reply{Text: completion.Text, Cut: completion.Cut}
	if !isAllJSON {
		var err error
		reply, err = completion.Reply()
		if err != nil {
			return "", err
		}
	}
	if v.strict {
		return final.BareJSON(reply)
	}
	return final.FindJSON(reply)
}

// withoutNullFields undoes the padding of Arrow and Parquet, which give each row of a struct column
// the keys of all other rows, with null as their value.
func withoutNullFields(cell any) any {
	switch cell := cell.(type) {
	case format.Object:
		kept := format.Object{}
		for _, field := range cell {
			if field.Value != nil {
				kept = append(kept, format.Field{Name: field.Name, Value: withoutNullFields(field.Value)})
			}
		}
		return kept
	case []any:
		items := make([]any, len(cell))
		for i, item := range cell {
			items[i] = withoutNullFields(item)
		}
		return items
	}
	return cell
}
