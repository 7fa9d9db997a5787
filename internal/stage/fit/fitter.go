package fit

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/probe"
	"github.com/rlpipe/rlpipe/internal/run"
)

// maxMagnitude keeps targets and features within the range of float32, in which a head's state is stored.
const maxMagnitude = 1e30

// widthKey is the state's key for the number of features. It is saved so that a resumed run can check that number too.
const widthKey = "width"

// A fitter feeds the rows of one step after another to a head.
type fitter struct {
	head           probe.Head
	target         format.Column[float64]
	output         format.Column[float64]
	featureColumns []string

	state        run.State
	featureNames []string // such as "level" or "hidden[3]"; nil until there has been an example
}

func newFitter(head probe.Head, target string, featureColumns []string) *fitter {
	return &fitter{
		head:           head,
		target:         format.NewColumn[float64](target),
		output:         format.NewColumn[float64](target + "_fit"),
		featureColumns: featureColumns,
		state:          run.State{},
	}
}

// predictThenLearn adds the head's predictions to the rows, and only afterwards trains the head on those rows.
func (f *fitter) predictThenLearn(rows *format.Batch) (*format.Batch, error) {
	examples, sourceRows, err := f.readExamples(rows)
	if err != nil {
		return nil, err
	}
	outputs := format.NullCells[float64](rows.Len())
	if len(sourceRows) > 0 {
		for i, output := range f.head.Predict(f.state, examples) {
			if !math.IsNaN(output) {
				outputs.Put(sourceRows[i], output)
			}
		}
		f.head.Learn(f.state, examples)
	}
	return f.output.Store(rows, outputs), nil
}

func (f *fitter) learn(rows *format.Batch) error {
	examples, sourceRows, err := f.readExamples(rows)
	if err != nil {
		return err
	}
	if len(sourceRows) > 0 {
		f.head.Learn(f.state, examples)
	}
	return nil
}

// weightsTable returns a row for the bias and for each feature, for each of the head's outputs.
func (f *fitter) weightsTable() (*format.Batch, error) {
	if f.featureNames == nil {
		return nil, fmt.Errorf("no row has both %s and its features", f.target.Name())
	}
	names := append([]string{"bias"}, f.featureNames...)
	var table []format.Object
	for output, weights := range f.head.Weights(f.state, len(f.featureNames)) {
		for i, name := range names {
			table = append(table, format.Object{
				{Name: "output", Value: output},
				{Name: "feature", Value: name},
				{Name: "weight", Value: weights[i]},
			})
		}
	}
	return format.FromRows(table), nil
}

// readExamples returns an example for each row that has the target and all features, and the indices of those rows.
func (f *fitter) readExamples(rows *format.Batch) (examples probe.Examples, sourceRows []int, err error) {
	scan := format.NewScanner(rows)
	targets := f.target.RequireNullable(scan)
	if err := scan.Err(); err != nil {
		return probe.Examples{}, nil, err
	}
	for row, target := range targets.Values {
		features, names, err := f.readFeatures(rows, row)
		if err != nil {
			return probe.Examples{}, nil, err
		}
		if !targets.Has(row) || features == nil {
			continue
		}
		if err := f.checkExample(features, target); err != nil {
			return probe.Examples{}, nil, fmt.Errorf("%s: %w", rows.Where(row), err)
		}
		f.featureNames = names
		examples.Features = append(examples.Features, features)
		examples.Targets = append(examples.Targets, target)
		sourceRows = append(sourceRows, row)
	}
	return examples, sourceRows, nil
}

// readFeatures returns a row's features with their names, or nil if one of its columns is null or an empty list.
func (f *fitter) readFeatures(rows *format.Batch, row int) (features []float64, names []string, err error) {
	for _, name := range f.featureColumns {
		_, isList := rows.Value(name, row).([]any)
		if isList {
			values, err := format.FloatsAt(format.NewColumn[[]float32](name), rows, row)
			if err != nil || len(values) == 0 {
				return nil, nil, err
			}
			features = append(features, values...)
			for i := range values {
				names = append(names, fmt.Sprintf("%s[%d]", name, i))
			}
			continue
		}
		scan := format.NewScanner(rows.Slice(row, row+1))
		cell := format.NewColumn[float64](name).RequireNullable(scan)
		if scan.Err() != nil || !cell.Has(0) {
			return nil, nil, scan.Err()
		}
		features = append(features, cell.Values[0])
		names = append(names, name)
	}
	return features, names, nil
}

// checkExample refuses values that are out of range, and a number of features that differs from the first example's.
func (f *fitter) checkExample(features []float64, target float64) error {
	if f.state[widthKey] == nil {
		f.state[widthKey] = []float32{float32(len(features))}
	}
	width := int(f.state[widthKey][0])
	if len(features) != width {
		return fmt.Errorf("the row has %d features, and earlier ones had %d", len(features), width)
	}
	if outOfRange(target) || slices.ContainsFunc(features, outOfRange) {
		return errors.New("the target or a feature is not a number within ±1e30")
	}
	return f.head.CheckTarget(target)
}

func outOfRange(value float64) bool { return math.IsNaN(value) || math.Abs(value) >= maxMagnitude }
