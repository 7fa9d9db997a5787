package format

// This file finds an Arrow type for values that came without one, as from JSON.

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"
)

// inferType returns the Arrow type of a value as [Batch.Value] gives it, or nil if no type can hold it.
func inferType(value any) arrow.DataType {
	switch value := value.(type) {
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
		return inferList(value)
	case Object:
		return inferStruct(value)
	}
	return nil
}

func inferList(items []any) arrow.DataType {
	itemType := arrow.Null
	for _, item := range items {
		itemType = mergeTypes(itemType, inferType(item))
		if itemType == nil {
			return nil
		}
	}
	return arrow.ListOf(itemType)
}

func inferStruct(object Object) arrow.DataType {
	if len(object) == 0 || len(object) > maxStructFields { // Parquet has no empty struct
		return nil
	}
	fields := make([]arrow.Field, len(object))
	seen := map[string]bool{}
	for i, f := range object {
		fields[i] = arrow.Field{Name: f.Name, Type: inferType(f.Value), Nullable: true}
		if fields[i].Type == nil || seen[f.Name] {
			return nil
		}
		seen[f.Name] = true
	}
	return arrow.StructOf(fields...)
}

// An object with more keys than maxStructFields is treated as a map, and kept as JSON.
const maxStructFields = 256

// mergeTypes returns a type that holds the values of two inferred types, or nil if there is none.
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
		itemType := mergeTypes(a.Elem(), b.(*arrow.ListType).Elem())
		if itemType == nil {
			return nil
		}
		return arrow.ListOf(itemType)
	case *arrow.StructType:
		return mergeStructs(a, b.(*arrow.StructType))
	}
	return a
}

// mergeStructs returns nil unless a and b have the same keys. Padding an object with nulls would show
// a user's reward function different values in different formats.
func mergeStructs(a, b *arrow.StructType) arrow.DataType {
	if a.NumFields() != b.NumFields() {
		return nil
	}
	fields := a.Fields() // a copy
	for i, f := range fields {
		other, _ := b.FieldByName(f.Name)
		fields[i].Type = mergeTypes(f.Type, other.Type)
		if fields[i].Type == nil {
			return nil
		}
	}
	return arrow.StructOf(fields...)
}

// nullsAsText gives the type string to the parts of an inferred type that were only ever null.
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

// mapFields returns a struct type in which change has been applied to each field's type.
func mapFields(t *arrow.StructType, change func(arrow.DataType) arrow.DataType) arrow.DataType {
	fields := t.Fields() // a copy
	for i := range fields {
		fields[i].Type = change(fields[i].Type)
		fields[i].Nullable = true
	}
	return arrow.StructOf(fields...)
}

// fits reports whether appendValue can store a value in type t without loss.
func fits(value any, t arrow.DataType) bool {
	switch value := value.(type) {
	case nil:
		return true
	case bool:
		return t.ID() == arrow.BOOL
	case string:
		return t.ID() == arrow.STRING || t.ID() == arrow.LARGE_STRING
	case float32:
		return t.ID() == arrow.FLOAT32 || t.ID() == arrow.FLOAT64
	case float64:
		return t.ID() == arrow.FLOAT64 || (t.ID() == arrow.FLOAT32 && float64(float32(value)) == value)
	case int, int32, int64:
		n, _ := toInt64(value)
		return integerFits(n, t)
	case Object:
		return objectFits(value, t)
	}
	return listFits(value, t)
}

func integerFits(n int64, t arrow.DataType) bool {
	switch t.ID() {
	case arrow.INT64:
		return true
	case arrow.INT32:
		return math.MinInt32 <= n && n <= math.MaxInt32
	case arrow.FLOAT64:
		return -maxExactInt <= n && n <= maxExactInt
	}
	return false
}

func objectFits(object Object, t arrow.DataType) bool {
	structType, isStruct := t.(*arrow.StructType)
	if !isStruct || structType.NumFields() != len(object) {
		return false
	}
	for i := range structType.NumFields() {
		field := structType.Field(i)
		value, found := object.Get(field.Name)
		if !found || !fits(value, field.Type) {
			return false
		}
	}
	return true
}

func listFits(value any, t arrow.DataType) bool {
	listType, isList := t.(*arrow.ListType)
	if !isList {
		return false
	}
	// Token ids and log-probabilities fit without a check of each item.
	itemType := listType.Elem()
	_, isInt32s := value.([]int32)
	_, isFloat32s := value.([]float32)
	if (isInt32s && itemType.ID() == arrow.INT32) || (isFloat32s && itemType.ID() == arrow.FLOAT32) {
		return true
	}
	items, isList := elements(value)
	for _, item := range items {
		if !fits(item, itemType) {
			return false
		}
	}
	return isList
}
