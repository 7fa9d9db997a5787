package fit

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/probe"
)

// fitterOf returns a fitter that predicts the column y.
func fitterOf(t *testing.T, spec string, featureColumns ...string) *fitter {
	t.Helper()
	head, err := probe.Heads.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return newFitter(head, "y", featureColumns)
}

func parseRows(t *testing.T, list string) *format.Batch {
	t.Helper()
	reader := format.NewReader(strings.NewReader(list), "test")
	defer reader.Close()
	rows, err := format.NewStepReader(reader).Next()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestAStepIsPredictedBeforeItIsLearnedFrom(t *testing.T) {
	f := fitterOf(t, "linear:ridge=1e-9", "x")
	first, err := f.predictThenLearn(parseRows(t, `[{"x": 0, "y": 1}, {"x": 1, "y": 3}]`))
	if err != nil {
		t.Fatal(err)
	}
	if first.Value("y_fit", 0) != nil {
		t.Errorf("the first step has a prediction: %v", first.Row(0))
	}

	second, err := f.predictThenLearn(parseRows(t, `[{"x": null, "y": 0}, {"x": 2, "y": 0}, {"x": 2, "y": null}]`))
	if err != nil {
		t.Fatal(err)
	}
	got, _ := second.Value("y_fit", 1).(float64)
	if math.Abs(got-5) > 1e-6 {
		t.Errorf("the prediction at x = 2 is %v, want 5", got)
	}
	if second.Value("y_fit", 0) != nil || second.Value("y_fit", 2) != nil {
		t.Error("a row without a feature or a target has a prediction")
	}
}

func TestTheTableOfWeightsNamesEachElementOfAList(t *testing.T) {
	f := fitterOf(t, "linear", "x", "v")
	if _, err := f.weightsTable(); err == nil {
		t.Error("there are weights before any example")
	}
	if err := f.learn(parseRows(t, `[{"x": 0, "v": [1, 2], "y": 1}]`)); err != nil {
		t.Fatal(err)
	}
	table, err := f.weightsTable()
	if err != nil {
		t.Fatal(err)
	}
	got, err := format.NewColumn[string]("feature").Get(table)
	if !slices.Equal(got, []string{"bias", "x", "v[0]", "v[1]"}) {
		t.Errorf("got the features %v and the error %v", got, err)
	}
}

func TestUnusableExamplesAreRefused(t *testing.T) {
	for rows, want := range map[string]string{
		`[{"x": [1], "y": 0}, {"x": [1, 2], "y": 0}]`: "the row has 2 features, and earlier ones had 1",
		`[{"x": 1e31, "y": 0}]`:                       "not a number within",
		`[{"x": 1, "y": 2}]`:                          "the classes are 0 to 1",
		`[{"y": 0}]`:                                  `no column "x"`,
	} {
		err := fitterOf(t, "softmax", "x").learn(parseRows(t, rows))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", rows, err, want)
		}
	}
}
