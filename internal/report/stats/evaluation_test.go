package stats

import (
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/format"
)

// Each prompt comes back after all the others, long after its first rows went to the file.
func TestRowsInTheTemporaryFileCountLikeAnyOthers(t *testing.T) {
	const prompts = 40000
	ids := make([]string, prompts)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	rows := format.PromptID.Set(format.New(prompts), ids, nil)
	evaluation := NewEvaluation(Config{})
	for _, correct := range []bool{true, false, false, false} {
		if err := evaluation.Add(format.Correct.Fill(rows, correct)); err != nil {
			t.Fatal(err)
		}
	}
	if evaluation.records.file == nil {
		t.Fatal("all the rows fit in memory")
	}
	report, err := evaluation.Report(nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	passAt1 := report.Metrics.Value(ValueColumn, 0)
	passAt4 := report.Metrics.Value(ValueColumn, 1)
	if report.Prompts != prompts || passAt1 != 0.25 || passAt4 != 1.0 {
		t.Errorf("%d prompts have pass@1 %v and pass@4 %v", report.Prompts, passAt1, passAt4)
	}
}

func TestUnevenPromptsGiveMoreFlatGroupsThanPredicted(t *testing.T) {
	flat := newFlatGroups()
	groupOfFour := &group{scores: make([]float64, 4)}
	flat.add(&prompt{groups: []*group{groupOfFour}}, nil)
	uneven := (flat.shareAt(0.1) + flat.shareAt(0.9)) / 2
	even := flat.shareAt(0.5)
	if !floats.EqualApprox([]float64{uneven, even}, []float64{0.6562, 0.125}, 1e-9) {
		t.Errorf("the shares are %v and %v", uneven, even)
	}
}
