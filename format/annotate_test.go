package format_test

import (
	"math"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func TestAMetricIsOnEveryRowAndNaNIsNull(t *testing.T) {
	rows := format.SetMetric(format.New(2), "spread", 0.5)
	rows = format.SetMetric(rows, "unknown", math.NaN())
	equal(t, rows.Names(), []string{"metric_spread", "metric_unknown"})
	equal(t, lines(rows), jsonLines(`{"metric_spread":0.5}`, `{"metric_spread":0.5}`))
}

func TestLeaveOutNeverBringsARowBack(t *testing.T) {
	rows := read(t, `{"keep":false} {"keep":true} {"keep":true} {} {}`)
	rows, err := format.LeaveOut(rows, []bool{false, true, false, true, false})
	check(t, err)
	equal(t, get(t, format.Keep, rows), []bool{false, false, true, false, true})

	_, err = format.LeaveOut(read(t, `{"keep":"no"}`), []bool{false})
	wantError(t, err, `"keep" must be true or false`)
}

func TestAsStepRenumbersTheRows(t *testing.T) {
	rows := format.AsStep(read(t, `{"step_rows":9,"row":7} {"step_rows":9,"row":7}`))
	equal(t, lines(rows), jsonLines(`{"step_rows":2,"row":0}`, `{"step_rows":2,"row":1}`))
}

func TestSetFieldsTypesEachColumnByItsFirstValue(t *testing.T) {
	rows := format.SetFields(format.New(2), []format.Object{
		{
			{Name: "score", Value: 0.5},
			{Name: "late", Value: nil},
			{Name: "count", Value: int64(3)},
			{Name: "never", Value: (*float64)(nil)},
		},
		{
			{Name: "score", Value: math.NaN()},
			{Name: "late", Value: "text"},
			{Name: "count", Value: "of another type"},
			{Name: "passed", Value: true},
			{Name: "list", Value: []float32{1}},
		},
	})
	equal(t, rows.Names(), []string{"score", "count", "never", "late", "passed", "list"})
	equal(t, lines(rows), jsonLines(`{"score":0.5,"count":3}`, `{"late":"text","passed":true,"list":[1.0]}`))
}
