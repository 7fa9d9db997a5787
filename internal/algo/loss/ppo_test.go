package loss

import (
	"encoding/json"
	"math"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
)

func TestThePolicyLossOfPPOMatchesVerl(t *testing.T) {
	var golden struct {
		Rows []struct {
			Mask     []bool
			LogProbs []float64
		}
		Estimates []struct{ Advantages [][]float64 }
		Policy    struct {
			LogProbs, Gradient [][]float64
			Loss               float64
		}
	}
	data, err := os.ReadFile("../../../testdata/goldens/ppo.json")
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &golden); err != nil {
		t.Fatal(err)
	}
	advantages := golden.Estimates[len(golden.Estimates)-1].Advantages
	var rows []*Row
	for i, stored := range golden.Rows {
		row := &Row{}
		for j, isTrained := range stored.Mask {
			token := Token{Index: j, Advantage: advantages[i][j], OldLogProb: stored.LogProbs[j]}
			token.LogProb = golden.Policy.LogProbs[i][j]
			if isTrained {
				row.Tokens = append(row.Tokens, token)
			}
		}
		rows = append(rows, row)
	}

	expect(t, "the loss", []float64{evaluate(t, named(t, "clip:dual=3"), Step{}, rows...)}, golden.Policy.Loss)
	for i, row := range rows {
		for token := range tokensOf(row) {
			expect(t, "the gradient", []float64{row.Weight * token.Grad}, golden.Policy.Gradient[i][token.Index])
		}
	}
	if near(evaluate(t, named(t, "clip"), Step{}, rows...), golden.Policy.Loss) {
		t.Error("the goldens do not reach the dual clip")
	}
}

func scoredRow(group int, reward, score float64) *Row {
	return &Row{Group: group, Reward: reward, Tokens: []Token{{Value: score}}, Columns: format.New(1)}
}

func TestPairsAveragesOverAGroupsPairsAndThenOverTheGroupsThatHaveAny(t *testing.T) {
	rows := []*Row{
		scoredRow(0, 2, 1), scoredRow(0, 0, 0), scoredRow(0, 0, 3),
		scoredRow(1, 1, 0), scoredRow(1, 0, 0),
		scoredRow(2, 1, 5), scoredRow(2, 1, -5),
	}
	want := ((math.Log1p(math.Exp(-1))+math.Log1p(math.Exp(2)))/2 + math.Ln2) / 2
	expect(t, "the loss", []float64{evaluate(t, named(t, "pairs"), Step{}, rows...)}, want)
	expect(t, "the accuracy", rows[0].Step.Reports["pair_accuracy"], 1, 0, 0.5)
	if !rows[5].Skip || rows[0].Skip {
		t.Error("only a group without pairs is skipped")
	}
}

func TestAClassifiersGradientIsTheSlopeOfItsLoss(t *testing.T) {
	for _, spec := range []string{"pairs:center=0.3", "regression", "value", "value:clip=0"} {
		rapid.Check(t, func(t *rapid.T) {
			uneven := func(name string) float64 { return 0.0731 * float64(rapid.IntRange(-20, 20).Draw(t, name)) }
			var rows []*Row
			for range rapid.IntRange(1, 6).Draw(t, "rows") {
				row := scoredRow(rapid.IntRange(0, 1).Draw(t, "group"), uneven("reward"), uneven("score"))
				row.Tokens[0].OldValue = uneven("old")
				row.Tokens[0].Return = uneven("return")
				rows = append(rows, row)
			}
			total := func() float64 { return evaluate(t, named(t, spec), Step{}, rows...) }
			for _, row := range rows {
				want := slope(total, &row.Tokens[0].Value, 1e-6)
				total()
				expect(t, spec, []float64{row.Weight * row.Tokens[0].ValueGrad}, want)
			}
		})
	}
}
