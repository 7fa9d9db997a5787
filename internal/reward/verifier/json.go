package verifier

import (
	"encoding/json"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/reward/final"
	"github.com/rlpipe/rlpipe/internal/reward/schema"
)

var jsonEntry = method.Entry[Verifier]{
	Name:    "json",
	Summary: "1 if the reply is JSON that fits a JSON Schema",
	Settings: []method.Setting{
		method.String("schema", "", "the schema's file; by default the row's schema column, if there is one"),
		method.Bool("strict", false, "the reply must be nothing but JSON, with no code fence or tags"),
		method.Bool("compare", false, "the value must also equal the JSON in the answer column"),
	},
	New: func(v method.Values) (Verifier, error) {
		rule := jsonRule{strict: v.Bool("strict"), compare: v.Bool("compare")}
		var err error
		if v.Given("schema") {
			rule.schema, err = schema.FromFile(v.String("schema"))
		}
		return rule.verify, err
	},
}

const schemaColumn = "schema"

type jsonRule struct {
	schema          *schema.Schema
	strict, compare bool
}

func (r jsonRule) verify(rows *format.Batch) ([]Verdict, error) {
	if r.compare {
		if err := needColumn(rows, format.Answer.Name()); err != nil {
			return nil, err
		}
	}
	return eachCompletion(rows, func(row int, _ string) Verdict {
		shape := r.schema
		var gold *schema.Schema
		var err error
		if shape == nil && rows.Has(schemaColumn) {
			document := rows.Value(schemaColumn, row)
			if document == nil {
				return Verdict{Reason: "no schema"}
			}
			if shape, err = schema.FromText(jsonText(withoutPadding(document))); err != nil {
				return Verdict{Reason: excerpt("the schema is unusable: " + err.Error())}
			}
		}
		if r.compare {
			answer := rows.Value(format.Answer.Name(), row)
			if answer == nil {
				return Verdict{Reason: "no gold answer"}
			}
			if gold, err = schemaOfValue(jsonText(answer)); err != nil {
				return Verdict{Reason: "the gold answer is not JSON: " + err.Error()}
			}
		}
		text, err := r.find(completionOf(rows, row))
		if err != nil {
			return noAnswer(err)
		}
		return judgeJSON(text, shape, gold)
	})
}

// schemaOfValue returns the schema that only one value fits, whatever the order of its keys and the
// spelling of its numbers.
func schemaOfValue(text string) (*schema.Schema, error) {
	value, err := schema.Parse(text)
	if err != nil {
		return nil, err
	}
	return schema.Compile(map[string]any{"const": value})
}

func judgeJSON(text string, shape, gold *schema.Schema) Verdict {
	value, err := schema.Parse(text)
	if err != nil {
		return passOrFail(false, "", "not JSON: "+err.Error())
	}
	reason := "it is JSON, and there is no schema"
	if shape != nil {
		if fault := shape.Fault(value); fault != "" {
			return passOrFail(false, excerpt(text), excerpt(fault))
		}
		reason = "it fits the schema"
	}
	if gold != nil {
		if gold.Fault(value) != "" {
			return passOrFail(false, excerpt(text), "it differs from the gold")
		}
		reason = "it equals the gold"
	}
	return passOrFail(true, excerpt(text), reason)
}

// find returns the text that should be JSON. Its error is the reason why there is none.
func (r jsonRule) find(completion final.Completion) (string, error) {
	reply, err := completion.Reply()
	// A string in the value may hold a tag.
	if !completion.StartsInReasoning && !completion.EndsInToolCall && json.Valid([]byte(completion.Text)) {
		reply, err = final.Reply{Text: completion.Text, Cut: completion.Cut}, nil
	}
	if err != nil {
		return "", err
	}
	if r.strict {
		return final.BareJSON(reply)
	}
	return final.FindJSON(reply)
}

// jsonText returns a cell as JSON. Text is taken to be JSON already.
func jsonText(cell any) string {
	if text, ok := cell.(string); ok {
		return text
	}
	return string(format.AppendJSON(nil, cell))
}

// withoutPadding drops null fields, which Arrow and Parquet give a struct for the keys of other rows.
func withoutPadding(cell any) any {
	switch cell := cell.(type) {
	case format.Object:
		kept := format.Object{}
		for _, field := range cell {
			if field.Value != nil {
				kept = append(kept, format.Field{Name: field.Name, Value: withoutPadding(field.Value)})
			}
		}
		return kept
	case []any:
		items := make([]any, len(cell))
		for i, item := range cell {
			items[i] = withoutPadding(item)
		}
		return items
	}
	return cell
}
