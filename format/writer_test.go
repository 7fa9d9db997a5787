package format_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
)

func TestKnownColumnsSurviveEveryFormat(t *testing.T) {
	for _, f := range readable {
		b := roundTrip(t, f, read(t, rollouts).Without("info"))
		equal(t, lines(b), lines(read(t, rollouts).Without("info")))
	}
}

func TestFloat32IsExact(t *testing.T) {
	// The first is the one float32 whose shortest digits round wrongly by way of float64.
	hard := []float32{7.038531e-26, 0.1, math.SmallestNonzeroFloat32, math.MaxFloat32, 1e7,
		float32(math.Copysign(0, -1)), float32(math.Inf(-1)), float32(math.NaN())}
	rapid.Check(t, func(t *rapid.T) {
		want := append(rapid.SliceOf(rapid.Float32()).Draw(t, "floats"), hard...)
		f := rapid.SampledFrom([]format.Format{format.JSONL, format.CSV}).Draw(t, "format")
		rows := roundTrip(t, f, format.Logprobs.Fill(format.New(1), want))
		got := get(t, format.Logprobs, rows)[0]
		for i := range want {
			equal(t, math.Float32bits(got[i]), math.Float32bits(want[i]))
		}
	})
}

// anyValue generates JSON values that are nested at most depth deep.
func anyValue(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int64().AsAny(), rapid.String().AsAny(),
		rapid.Float64().Filter(func(f float64) bool { return f != 0 }).AsAny(),
		rapid.Just[any](json.Number("123456789012345678901234567890")),
	}
	if depth > 0 {
		kinds = append(kinds, rapid.SliceOfN(anyValue(depth-1), 0, 3).AsAny(), anyObject(depth-1, "x", "y").AsAny())
	}
	return rapid.OneOf(kinds...)
}

func anyObject(depth int, names ...string) *rapid.Generator[format.Object] {
	return rapid.Custom(func(t *rapid.T) format.Object {
		object := format.Object{}
		for _, name := range names {
			if rapid.IntRange(0, 3).Draw(t, "present") > 0 {
				object = append(object, format.Field{Name: name, Value: anyValue(depth).Draw(t, name)})
			}
		}
		return object
	})
}

// same compares plain values, and allows a whole number to have become a float.
func same(got, want any) bool {
	switch want := want.(type) {
	case int64:
		f, isFloat := got.(float64)
		return got == any(want) || isFloat && math.Abs(f) <= 1<<53 && int64(f) == want
	case []any:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(list, want, same)
	case format.Object:
		object, ok := got.(format.Object)
		sameField := func(a, b format.Field) bool { return a.Name == b.Name && same(a.Value, b.Value) }
		return ok && slices.EqualFunc(object, want, sameField)
	}
	return got == want
}

func TestNoValueIsLost(t *testing.T) {
	names := []string{"a", "b", "extra"}
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(anyObject(2, names...), 1, 6).Draw(t, "rows")
		b := format.FromRows(rows)
		for _, f := range rapid.SliceOfN(rapid.SampledFrom(readable[:3]), 1, 3).Draw(t, "formats") {
			split := rapid.IntRange(0, b.Len()).Draw(t, "split")
			b = roundTrip(t, f, b.Slice(0, split), b.Slice(split, b.Len()))
		}
		equal(t, b.Len(), len(rows))
		for i, row := range rows {
			for _, name := range names {
				want, _ := row.Get(name)
				if !same(b.Value(name, i), want) {
					t.Fatalf("row %d, %s: got %#v, want %#v", i, name, b.Value(name, i), want)
				}
			}
		}
	})
}

// A user's filter may set keep on a few rows only, long after the schema is fixed.
func TestLateColumnReachesTheNextStage(t *testing.T) {
	for _, f := range readable {
		first := format.Reward.Fill(format.New(5000), 1)
		b := roundTrip(t, f, first, read(t, `{"reward":0,"keep":false}`))
		keep, nulls, err := format.Keep.Nullable(b.Slice(4999, 5001))
		check(t, err)
		equal(t, [][]bool{keep, nulls}, [][]bool{{false, false}, {true, false}})
		equal(t, b.Names(), []string{"reward", "keep"})
	}
}

func TestColumnWinsOverExtra(t *testing.T) {
	b := read(t, `{"a":1,"b":null,"extra":"{\"a\":\"old\",\"b\":2}"} {"extra":"mine"}`)
	equal(t, lines(b), `{"a":1,"b":2}`+"\n"+`{"extra":"mine"}`+"\n")
}

func TestMessagesKeepTheirKeys(t *testing.T) {
	const plain = `{"messages":[{"role":"user","content":"hi"}]}` + "\n"
	const rich = `{"messages":[{"role":"assistant","content":"","reasoning_content":"hm",` +
		`"tool_calls":[{"function":{"name":"f","arguments":{"z":1,"a":[2.5]}}}]},` +
		`{"role":"tool","content":"3","name":"f"}]}` + "\n"
	for _, f := range readable {
		for _, order := range [][]string{{plain, rich}, {rich, plain}} {
			b := roundTrip(t, f, read(t, order[0]), read(t, order[1]))
			equal(t, lines(b), order[0]+order[1])
			equal(t, get(t, format.Messages, b), get(t, format.Messages, read(t, order[0]+order[1])))
		}
	}
}

func TestCSVDefusesFormulas(t *testing.T) {
	cells := []string{"=1+1", "+SUM(A1)", "-2+3", "@x", "\tx", " =x", "'=x", "-5", "'tis"}
	column := format.NewColumn[string]("=name")
	out := write(t, format.Options{Format: format.CSV, File: true}, column.Set(format.New(len(cells)), cells, nil))
	equal(t, string(out), "'=name\n'=1+1\n'+SUM(A1)\n'-2+3\n'@x\n'\tx\n' =x\n''=x\n-5\n'tis\n")
	equal(t, get(t, column, read(t, out)), cells)
}

func TestATableIsAlignedOrElseInBlocks(t *testing.T) {
	b := read(t, jsonLines(
		`{"metric":"pass@1","value":0.5,"n":200}`,
		`{"metric":"a\u001b[2J\n","value":12,"n":null}`,
		`{"metric":"数学","value":1e-5,"n":3}`,
	))
	equal(t, strings.Split(string(write(t, format.Options{Format: format.Table}, b)), "\n"), []string{
		`metric       value    n`,
		`pass@1      0.5000  200`,
		`a\x1b[2J\n      12`,
		`数学         1e-05    3`,
		``,
	})
	wide := format.Tokens.Fill(b.Slice(0, 2), make([]int32, 20)).Without("value")
	equal(t, strings.Split(string(write(t, format.Options{Format: format.Table, Width: 40}, wide)), "\n"), []string{
		`metric  pass@1`, `n       200`, `tokens  [0 0 0 0 0 0 0 0 … 20 in all]`, ``,
		`metric  a\x1b[2J\n`, `tokens  [0 0 0 0 0 0 0 0 … 20 in all]`, ``,
	})
}
