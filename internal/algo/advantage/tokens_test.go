package advantage

import (
	"fmt"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// This file tests the reading of per-token columns, and the estimators that give each token its own advantage.

func TestUnusableColumnsAreRefused(t *testing.T) {
	for _, c := range []struct{ spec, rows, want string }{
		{"ucpo", `"reward": [1]`, "no logprobs, which this method needs; sample adds it"},
		{"ucpo", `"reward": [1], "length": [2], "logprobs": [[-1]]`, "logprobs has 1 values for 2 tokens"},
		{"icr", `"reward": [1], "length": [2], "mask": [[true]]`, "mask has 1 values for 2 tokens"},
		{"resrl", `"reward": [1,0], "hidden": [[1,0], [1]]`, "row 2: hidden has 1 values for 1 tokens"},
		{"copd", `"reward": [1], "logprobs": [[-1]]`, "no teacher_logprobs"},
	} {
		_, err := tryEstimate(c.spec, nil, rowsFrom(t, c.rows))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s of %s: got %v, want an error with %q", c.spec, c.rows, err, c.want)
		}
	}
}

func TestTokenAdvantagesOfTheWrongLengthAreRefused(t *testing.T) {
	step, err := NewStep(format.FromRows(rowsFrom(t, `"reward": [1], "length": [2]`)), Needs{})
	if err != nil {
		t.Fatal(err)
	}
	step.Rollouts()[0].TokenAdvantages = []float64{1}
	_, err = step.Result()
	if err == nil || !strings.Contains(err.Error(), "1 token_advantages for 2 unmasked tokens") {
		t.Errorf("got %v", err)
	}
}

func TestOPEFOBalancesTheChangesInEntropy(t *testing.T) {
	const a = grpoOfOneInTwo
	wantAdvantages(t, "opefo", `"reward": [1,0], "polarity": [[-0.3,-0.3], [-0.2]]`, 0.5*a, 0.5*a, -1.5*a)
	wantAdvantages(t, "opefo", `"reward": [1,0], "polarity": [[0.3], [0]]`, a, -a)

	// The approximate polarities are -0.09348 and 0.129219 in the first row, and 0.135069 in the second.
	const rows = `"reward": [1,0], "logprobs": [[-0.356675,-1.609438], [-2.302585]],
		"entropy": [[0.801819,0.801819], [0.801819]]`
	wantAdvantages(t, "opefo:polarity=approximate", rows, 0.722360*a, 1.277640*a, -0.722360*a)
}

func TestPAPOLeansAgainstTheEntropysTrendFromStepToStep(t *testing.T) {
	state := map[string][]float32{}
	for _, c := range []struct{ entropy, tilt float64 }{{1, 0}, {1, 0}, {0.95, 0.1}, {0.95, 0.09}, {9, -0.2}} {
		rows := fmt.Sprintf(`"reward": [1,0], "polarity": [[0.3,-0.1,0]], "entropy": [[%g,%[1]g,%[1]g]]`, c.entropy)
		factors := flatAdvantages(t, estimate(t, "papo", state, rowsFrom(t, rows)))
		floats.Scale(1/factors[2], factors) // The third token has no polarity, so it keeps GRPO's advantage.
		wantClose(t, "the factors", factors, 1+c.tilt, 1-c.tilt, 1, c.tilt-1, -1-c.tilt, -1)
	}
}

func TestEPGRPOGatesByEntropyAndAddsTheDrift(t *testing.T) {
	const drifting = `"entropy": [[1,3]], "logprobs": [[0.1,0.4], [0.2,-0.1]], "ref_logprobs": [[0,0]]`
	wantAdvantages(t, "ep-grpo", `"reward": [1,0], `+drifting, 0.204731, 0.902372, -0.204731, -0.902372)
	wantAdvantages(t, "ep-grpo", `"reward": [0,0], `+drifting, 0.199996, -0.199999, -0.199996, 0.199999)

	const unmoved = `"entropy": [[0,0]], "logprobs": [[-1,-2]], "ref_logprobs": [[-1,-2]]`
	wantAdvantages(t, "ep-grpo", `"reward": [0,0], `+unmoved, 0, 0, 0, 0)
}

func TestResRLSparesTokensThatResembleThePositiveOnes(t *testing.T) {
	const a = grpoOfOneInTwo
	// The negative rollout's states lie in the positive one's subspace, half in it, and outside it.
	const graded = `"reward": [1,0], "length": [4,3],
		"hidden": [[1,-1,0,0, -1,1,0,0, 1,-1,0,0, -1,1,0,0], [1,-1,0,0, 1,-1,1,-1, 0,0,1,-1]]`
	wantAdvantages(t, "resrl:rank=1", graded, 0.1*a, -0.1*a, -0.550004*a, -a)

	const equalResiduals = `"reward": [1,0], "length": [4,2], "hidden": [[1,0,0, 0,1,0, 1,0,0, 0,1,0], [0,0,1, 0,0,1]]`
	wantAdvantages(t, "resrl", equalResiduals, 0.1*a, -0.55*a, -0.55*a)

	const tooFewStates = `"reward": [1,0], "hidden": [[1,0], [0,1]]`
	wantAdvantages(t, "resrl", tooFewStates, 0.1*a, -a)
}

func TestRandomizedPCAFindsThePlantedDirections(t *testing.T) {
	const width, first, second = 80, 3, 70
	stream := random.New("test")
	vectors := make([][]float64, 200)
	for i := range vectors {
		for j := range width {
			std := 0.1
			if j == first || j == second {
				std = 10
			}
			vectors[i] = append(vectors[i], 5+stream.Normal()*std)
		}
	}
	fitted, err := fitPCA(vectors, 2)
	if err != nil {
		t.Fatal(err)
	}
	overlap := mat.Norm(fitted.components.RowView(first), 2) * mat.Norm(fitted.components.RowView(second), 2)
	if overlap < 0.999 {
		t.Errorf("the overlap is %g", overlap)
	}
}
