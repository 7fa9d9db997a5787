package format

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// inferType returns the Arrow type of a plain value, or nil if it has none.
func inferType(v any) arrow.DataType {
	switch v := v.(type) {
	case nil:
		return arrow.Null
	case bool:
		return arrow.FixedWidthTypes.Boolean
	case int64:
		return arrow.PrimitiveTypes.Int64
	case float64:
		return arrow.PrimitiveTypes.Float64
	case string:
		return arrow.BinaryTypes.String
	case []any:
		t := arrow.Null
		for _, item := range v {
			if t = mergeTypes(t, inferType(item)); t == nil {
				return nil
			}
		}
		return arrow.ListOf(t)
	case Object:
		if len(v) == 0 || len(v) > maxStructFields { // Parquet has no empty struct
			return nil
		}
		fields, seen := make([]arrow.Field, len(v)), map[string]bool{}
		for i, f := range v {
			fields[i] = arrow.Field{Name: f.Name, Type: inferType(f.Value), Nullable: true}
			if fields[i].Type == nil || seen[f.Name] {
				return nil
			}
			seen[f.Name] = true
		}
		return arrow.StructOf(fields...)
	}
	return nil
}

// maxStructFields is where an object is taken for a map, and kept as JSON.
const maxStructFields = 256

// mergeTypes returns a type for the values of two inferred types, or nil.
// Objects must have the same keys: padding them with nulls would show a user's
// reward function different values in different formats.
func mergeTypes(a, b arrow.DataType) arrow.DataType {
	switch {
	case a == nil || b == nil:
		return nil
	case a.ID() == arrow.NULL, a.ID() == arrow.INT64 && b.ID() == arrow.FLOAT64:
		return b
	case b.ID() == arrow.NULL, a.ID() == arrow.FLOAT64 && b.ID() == arrow.INT64:
		return a
	case a.ID() != b.ID():
		return nil
	}
	switch a := a.(type) {
	case *arrow.ListType:
		if item := mergeTypes(a.Elem(), b.(*arrow.ListType).Elem()); item != nil {
			return arrow.ListOf(item)
		}
		return nil
	case *arrow.StructType:
		fields, others := a.Fields(), b.(*arrow.StructType)
		for i, f := range fields {
			other, _ := others.FieldByName(f.Name)
			if fields[i].Type = mergeTypes(f.Type, other.Type); fields[i].Type == nil || len(fields) != others.NumFields() {
				return nil
			}
		}
		return arrow.StructOf(fields...)
	}
	return a
}

// nullsAsText settles the parts of an inferred type that were only ever null.
func nullsAsText(t arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case *arrow.NullType:
		return arrow.BinaryTypes.String
	case *arrow.ListType:
		return arrow.ListOf(nullsAsText(t.Elem()))
	case *arrow.StructType:
		return mapFields(t, nullsAsText)
	}
	return t
}

func mapFields(t *arrow.StructType, change func(arrow.DataType) arrow.DataType) arrow.DataType {
	return arrow.StructOf(mapSlice(t.Fields(), func(f arrow.Field) arrow.Field {
		f.Type, f.Nullable = change(f.Type), true
		return f
	})...)
}

// fits reports whether appendValue can store v as a t without loss.
func fits(v any, t arrow.DataType) bool {
	switch v := v.(type) {
	case nil:
		return true
	case bool:
		return t.ID() == arrow.BOOL
	case string:
		return t.ID() == arrow.STRING || t.ID() == arrow.LARGE_STRING
	case float32:
		return t.ID() == arrow.FLOAT32 || t.ID() == arrow.FLOAT64
	case float64:
		return t.ID() == arrow.FLOAT64 || t.ID() == arrow.FLOAT32 && float64(float32(v)) == v
	case int, int32, int64:
		n, _ := toInt64(v)
		return t.ID() == arrow.INT64 || t.ID() == arrow.INT32 && n >= math.MinInt32 && n <= math.MaxInt32 ||
			t.ID() == arrow.FLOAT64 && n >= -maxExactInt && n <= maxExactInt
	case Object:
		fields, ok := t.(*arrow.StructType)
		ok = ok && fields.NumFields() == len(v)
		for i := 0; ok && i < len(v); i++ {
			value, found := v.Get(fields.Field(i).Name)
			ok = found && fits(value, fields.Field(i).Type)
		}
		return ok
	}
	list, ok := t.(*arrow.ListType)
	if !ok {
		return false
	}
	if _, ids := v.([]int32); ids && list.Elem().ID() == arrow.INT32 {
		return true
	}
	if _, floats := v.([]float32); floats && list.Elem().ID() == arrow.FLOAT32 {
		return true
	}
	items, ok := elements(v)
	for i := 0; ok && i < len(items); i++ {
		ok = fits(items[i], list.Elem())
	}
	return ok
}

// build makes an array of values that fit t.
func build(cells []cell, t arrow.DataType) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, t)
	builder.Reserve(len(cells))
	for _, c := range cells {
		appendValue(builder, t, c.v)
	}
	return builder.NewArray()
}

func appendValue(builder array.Builder, t arrow.DataType, v any) {
	if v == nil {
		builder.AppendNull()
		return
	}
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		b.Append(v.(bool))
	case interface{ Append(string) }:
		b.Append(v.(string))
	case *array.Int32Builder:
		n, _ := toInt32(v)
		b.Append(n)
	case *array.Int64Builder:
		n, _ := toInt64(v)
		b.Append(n)
	case *array.Float32Builder:
		f, _ := toFloat32(v)
		b.Append(f)
	case *array.Float64Builder:
		f, _ := toFloat64(v)
		b.Append(f)
	case *array.StructBuilder:
		b.Append(true)
		for i := range b.NumField() {
			f := t.(*arrow.StructType).Field(i) // the builder would make its type anew for each row
			value, _ := v.(Object).Get(f.Name)
			appendValue(b.FieldBuilder(i), f.Type, value)
		}
	case *array.ListBuilder:
		b.Append(true)
		appendItems(b.ValueBuilder(), t.(*arrow.ListType).Elem(), v)
	}
}

func appendItems(builder array.Builder, t arrow.DataType, list any) {
	switch b := builder.(type) {
	case *array.Int32Builder:
		if ids, ok := list.([]int32); ok {
			b.AppendValues(ids, nil)
			return
		}
	case *array.Float32Builder:
		if floats, ok := list.([]float32); ok {
			b.AppendValues(floats, nil)
			return
		}
	}
	items, _ := elements(list)
	for _, item := range items {
		appendValue(builder, t, item)
	}
}
