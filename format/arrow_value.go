package format

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// arrowValue returns element i of a. Types that JSON lacks become text: dates
// and times as in ISO 8601, bytes that are not UTF-8 as base64.
func arrowValue(a arrow.Array, i int) any {
	if a.DataType().ID() == arrow.NULL || a.IsNull(i) {
		return nil
	}
	switch a := a.(type) {
	case *array.Boolean:
		return a.Value(i)
	case *array.Int8:
		return int64(a.Value(i))
	case *array.Int16:
		return int64(a.Value(i))
	case *array.Int32:
		return int64(a.Value(i))
	case *array.Int64:
		return a.Value(i)
	case *array.Uint8:
		return int64(a.Value(i))
	case *array.Uint16:
		return int64(a.Value(i))
	case *array.Uint32:
		return int64(a.Value(i))
	case *array.Uint64:
		return parseNumber(strconv.FormatUint(a.Value(i), 10))
	case *array.Float16:
		return halfFloat(a.Value(i).Uint16())
	case *array.Float32:
		return a.Value(i)
	case *array.Float64:
		return a.Value(i)
	case *array.Decimal128:
		return decimal(a.Value(i).BigInt(), a.DataType())
	case *array.Decimal256:
		return decimal(a.Value(i).BigInt(), a.DataType())
	case interface{ Value(int) string }:
		return a.Value(i)
	case interface{ Value(int) []byte }:
		if utf8.Valid(a.Value(i)) {
			return string(a.Value(i))
		}
		return base64.StdEncoding.EncodeToString(a.Value(i))
	case *array.Map:
		return mapValue(a, i)
	case array.ListLike:
		return listValue(a, i)
	case *array.Struct:
		t := a.DataType().(*arrow.StructType)
		object := make(Object, t.NumFields())
		for f := range object {
			object[f] = Field{Name: t.Field(f).Name, Value: arrowValue(a.Field(f), i)}
		}
		return object
	case *array.Dictionary:
		return arrowValue(a.Dictionary(), a.GetValueIndex(i))
	case *array.RunEndEncoded:
		return arrowValue(a.Values(), a.GetPhysicalIndex(i))
	case *array.DenseUnion:
		return arrowValue(a.Field(a.ChildID(i)), int(a.ValueOffset(i)))
	case *array.SparseUnion:
		return arrowValue(a.Field(a.ChildID(i)), i)
	case array.ExtensionArray:
		return arrowValue(a.Storage(), i)
	}
	return a.ValueStr(i)
}

func listValue(a array.ListLike, i int) any {
	from, to := a.ValueOffsets(i)
	items := a.ListValues()
	if items.NullN() == 0 { // token ids and log-probabilities are not copied
		switch items := items.(type) {
		case *array.Int32:
			return items.Int32Values()[from:to:to]
		case *array.Float32:
			return items.Float32Values()[from:to:to]
		}
	}
	list := make([]any, to-from)
	for at := range list {
		list[at] = arrowValue(items, int(from)+at)
	}
	return list
}

// mapValue returns a map as an object. A key that is not text becomes its JSON.
func mapValue(a *array.Map, i int) Object {
	from, to := a.ValueOffsets(i)
	object := make(Object, to-from)
	for at := range object {
		key := arrowValue(a.Keys(), int(from)+at)
		name, ok := key.(string)
		if !ok {
			name = string(AppendJSON(nil, key))
		}
		object[at] = Field{Name: name, Value: arrowValue(a.Items(), int(from)+at)}
	}
	return object
}

// decimal returns digits · 10^-scale exactly.
func decimal(digits *big.Int, t arrow.DataType) json.Number {
	const maxDigits = 76 // of a Decimal256
	scale := int(t.(arrow.DecimalType).GetScale())
	if scale == 0 {
		return json.Number(digits.String())
	}
	if scale < 0 || scale > maxDigits {
		return json.Number(digits.String() + "e" + strconv.Itoa(-scale))
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return json.Number(new(big.Rat).SetFrac(digits, unit).FloatString(scale))
}

// halfFloat decodes an IEEE 754 float of 16 bits. The library's conversion misreads subnormal numbers.
func halfFloat(bits uint16) float32 {
	const (
		fractionBits = 10
		leadingOne   = 1 << fractionBits
		maxExponent  = 31 // which marks infinity and NaN
		bias         = 15
		signBit      = 1 << 15
	)
	exponent := int(bits>>fractionBits) & maxExponent
	fraction := float64(bits % leadingOne)
	var f float64
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, 1-bias-fractionBits)
	case exponent < maxExponent:
		f = math.Ldexp(leadingOne+fraction, exponent-bias-fractionBits)
	case fraction == 0:
		f = math.Inf(1)
	default:
		f = math.NaN()
	}
	if bits&signBit != 0 {
		f = -f
	}
	return float32(f)
}
