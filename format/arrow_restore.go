package format

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

// Other tools change a nested value in two ways to make it fit a typed column. They store it, or parts of it, as
// JSON text. Or they give each object the keys of all the others, as nulls, which a chat template would print.
// Reading undoes both, so that a row is what it was in JSON Lines.

// A restorer turns a stored value back into the original. It may modify its argument, which is never nil.
// A nil restorer has nothing to do.
type restorer func(any) any

func (r restorer) apply(v any) any {
	if r == nil || v == nil {
		return v
	}
	return r(v)
}

// A restorePlanner walks a schema, and builds a restorer for each field that needs one.
type restorePlanner struct {
	// jsonLeaves holds the indexes of the leaf fields that Parquet marks as JSON, counting the schema's leaves in
	// order. Arrow marks JSON in each field's metadata instead.
	jsonLeaves map[int]bool
	nextLeaf   int
}

// restorers returns a restorer for each column of a schema.
func restorers(schema *arrow.Schema, jsonLeaves map[int]bool) []restorer {
	planner := restorePlanner{jsonLeaves: jsonLeaves}
	return mapSlice(schema.Fields(), func(f arrow.Field) restorer {
		return planner.plan(f, f.Name == Tools.name || f.Name == templateArgs)
	})
}

// plan returns the restorer of a field. Padded says that in this field's objects, a null stands for a missing key.
func (p *restorePlanner) plan(f arrow.Field, padded bool) restorer {
	switch t := f.Type.(type) {
	case *arrow.MapType:
		p.plan(t.KeyField(), padded) // only to advance nextLeaf
		return eachValue(p.plan(t.ItemField(), padded))
	case arrow.ListLikeType:
		return eachItem(p.plan(t.ElemField(), padded))
	case *arrow.StructType:
		return p.planStruct(t, padded)
	}
	extension, _ := f.Metadata.GetValue("ARROW:extension:name")
	isJSON := extension == "arrow.json" || p.jsonLeaves[p.nextLeaf]
	p.nextLeaf++
	if isJSON {
		return decodeJSON
	}
	return nil
}

func (p *restorePlanner) planStruct(t *arrow.StructType, padded bool) restorer {
	_, isTurn := t.FieldIdx("role")
	fields := t.Fields()
	children := mapSlice(fields, func(f arrow.Field) restorer {
		return p.plan(f, padded || (isTurn && f.Name == toolCalls))
	})
	if !padded && !slices.ContainsFunc(children, func(r restorer) bool { return r != nil }) {
		return nil
	}
	return func(stored any) any {
		var object Object
		for i, f := range stored.(Object) {
			// A field of the null type has no value in any row, so its nulls are the user's own and not padding.
			isPadding := padded && f.Value == nil && fields[i].Type.ID() != arrow.NULL
			if !isPadding {
				object = append(object, Field{Name: f.Name, Value: children[i].apply(f.Value)})
			}
		}
		if isTurn {
			return unpadTurn(object)
		}
		return object
	}
}

// eachItem returns the restorer of a list.
func eachItem(item restorer) restorer {
	if item == nil {
		return nil
	}
	return func(v any) any {
		items, _ := elements(v)
		return mapSlice(items, item.apply)
	}
}

// eachValue returns the restorer of a map.
func eachValue(value restorer) restorer {
	if value == nil {
		return nil
	}
	restoreField := func(f Field) Field { return Field{Name: f.Name, Value: value.apply(f.Value)} }
	return func(stored any) any { return Object(mapSlice(stored.(Object), restoreField)) }
}

// decodeJSON parses a value that is JSON text, and returns any other value as it is.
func decodeJSON(value any) any {
	text, isText := value.(string)
	if !isText {
		return value
	}
	decoded, err := ParseJSON(text)
	if err != nil {
		return value
	}
	return decoded
}
