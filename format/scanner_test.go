package format_test

import (
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func TestScannerReadsRequiredAndOptionalColumns(t *testing.T) {
	scan := format.NewScanner(read(t, `{"index":4,"reward":0.5} {"index":5,"reward":null}`))
	equal(t, format.Index.Require(scan), []int32{4, 5})
	rewards := format.Reward.RequireNullable(scan)
	keep := format.Keep.Lookup(scan)
	check(t, scan.Err())
	equal(t, rewards, format.Cells[float64]{Values: []float64{0.5, 0}, Nulls: []bool{false, true}})
	equal(t, []float64{rewards.Or(0, -1), rewards.Or(1, -1)}, []float64{0.5, -1})
	equal(t, []bool{keep.Has(0), keep.Has(1)}, []bool{false, false})
}

func TestScannerRefusesWhatEachReadForbids(t *testing.T) {
	rows := read(t, jsonLines(`{"reward":1,"index":"a"}`, `{"reward":null}`))
	for want, readColumn := range map[string]func(*format.Scanner){
		`line 2: "reward" has no value`: func(scan *format.Scanner) { format.Reward.Require(scan) },
		`no column "advantage"`:         func(scan *format.Scanner) { format.Advantage.RequireNullable(scan) },
		`"index" must be a whole`:       func(scan *format.Scanner) { format.Index.Lookup(scan) },
	} {
		scan := format.NewScanner(rows)
		readColumn(scan)
		wantError(t, scan.Err(), want)
	}
}

func TestScannerKeepsTheFirstErrorAndStillGivesAnEntryForEachRow(t *testing.T) {
	scan := format.NewScanner(read(t, `{"reward":1} {"reward":2}`))
	equal(t, format.Advantage.Require(scan), []float64{0, 0})
	equal(t, format.Reward.Lookup(scan), format.NullCells[float64](2))
	equal(t, format.Index.Require(scan), []int32{0, 0})
	wantError(t, scan.Err(), `no column "advantage"`)
}

func TestCellsAreStoredWithTheirNulls(t *testing.T) {
	cells := format.NullCells[float64](2)
	cells.Put(1, 0)
	rows := format.Reward.Store(format.New(2), cells)
	equal(t, []any{rows.Value("reward", 0), rows.Value("reward", 1)}, []any{nil, 0.0})
}

func TestFloatsAtWantsAFiniteList(t *testing.T) {
	rows := read(t, "{\"ref_logprobs\":[-0.5,-2]}\n{}\n{\"ref_logprobs\":[-Infinity]}")
	values, err := format.FloatsAt(format.RefLogprobs, rows, 0)
	check(t, err)
	equal(t, values, []float64{-0.5, -2})
	_, err = format.FloatsAt(format.RefLogprobs, rows, 1)
	wantError(t, err, "line 2: no ref_logprobs", "score --as ref adds it")
	_, err = format.FloatsAt(format.RefLogprobs, rows, 2)
	wantError(t, err, "line 3: ref_logprobs holds -Inf")
}
