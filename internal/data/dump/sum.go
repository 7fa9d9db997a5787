package dump

import (
	"math"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// Sum evaluates an expression such as "accuracy+0.5*brevity", and stores the result in the column target. It returns
// false, and the rows as they were, unless every term names a column of numbers.
// As in TRL, a null or NaN adds nothing, and a row whose terms are all null or NaN gets a null.
func Sum(rows *format.Batch, expression, target string) (*format.Batch, bool) {
	sums := format.NullCells[float64](rows.Len())
	scan := format.NewScanner(rows)
	for term := range strings.SplitSeq(expression, "+") {
		weight, name, err := parseTerm(term)
		if err != nil {
			return rows, false
		}
		cells := format.NewColumn[float64](name).RequireNullable(scan)
		for i, value := range cells.Values {
			if cells.Has(i) && !math.IsNaN(value) {
				sums.Put(i, sums.Values[i]+weight*value)
			}
		}
	}
	if scan.Err() != nil {
		return rows, false
	}
	return format.NewColumn[float64](target).Store(rows, sums), true
}

// parseTerm reads "NAME" or "WEIGHT*NAME".
func parseTerm(term string) (weight float64, column string, err error) {
	factor, name, isWeighted := strings.Cut(term, "*")
	if !isWeighted {
		return 1, strings.TrimSpace(term), nil
	}
	weight, err = strconv.ParseFloat(strings.TrimSpace(factor), 64)
	return weight, strings.TrimSpace(name), err
}
