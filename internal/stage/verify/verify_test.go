package verify

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/compose"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

func readRows(t *testing.T, lines ...string) *format.Batch {
	t.Helper()
	rows, err := format.NewReader(strings.NewReader(strings.Join(lines, "\n")), "rows.jsonl").Next()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func quietTally(maxFailures float64) *tally {
	discard := func(string, ...any) {}
	return newTally(maxFailures, discard, discard)
}

func newChecker(t *testing.T, expression string) *checker {
	t.Helper()
	plan, err := compose.New(expression, verifier.Table, compose.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return &checker{plan: plan, tally: quietTally(1)}
}

func TestCorrectAtIgnoresLengthPenalties(t *testing.T) {
	checker := newChecker(t, "math + length:unit=characters,max=4")
	checker.correctAt = new(1.0)
	checked, err := checker.checkBatch(readRows(t, `{"completion": "42", "answer": "42"}`))
	if err != nil {
		t.Fatal(err)
	}
	if checked.Value("reward", 0) != 0.5 || checked.Value("correct", 0) != true {
		t.Errorf("got %v, want a correct row with a reward of 0.5", checked.Row(0))
	}
}

func TestAnEpisodeWhoseEnvironmentFailedGetsNoReward(t *testing.T) {
	checked, err := newChecker(t, "math").checkBatch(readRows(t,
		`{"completion": "42", "answer": "42", "env_error": "it crashed"}`,
		`{"completion": "42", "answer": "42"}`,
	))
	if err != nil {
		t.Fatal(err)
	}
	if checked.Value("reward", 0) != nil || checked.Value("check_failed", 0) != true {
		t.Errorf("the broken episode became %v", checked.Row(0))
	}
	if checked.Value("reward", 1) != 1.0 || checked.Value("check_failed", 1) != nil {
		t.Errorf("the intact episode became %v", checked.Row(1))
	}
}

func TestMaxFailuresDoesNotDependOnTheSizeOfBatches(t *testing.T) {
	const stepRows = 4
	step := readRows(t, slices.Repeat([]string{fmt.Sprintf(`{"step": 0, "step_rows": %d}`, stepRows)}, stepRows)...)
	for failures := range stepRows + 1 {
		verdicts := slices.Concat(
			slices.Repeat([]verifier.Verdict{verifier.Crashed("it crashed")}, failures),
			slices.Repeat([]verifier.Verdict{verifier.PassOrFail(true, "", "")}, stepRows-failures),
		)
		for _, batchRows := range []int{1, stepRows} {
			tally := quietTally(0.5)
			var err error
			for i := 0; i < stepRows && err == nil; i += batchRows {
				err = tally.add(step.Slice(i, i+batchRows), verdicts[i:i+batchRows])
			}
			if (err != nil) != (failures > stepRows/2) {
				t.Errorf("%d failures in batches of %d: got the error %v", failures, batchRows, err)
			}
		}
	}
}

func TestOnlyOneFlagMayNameTheVerifier(t *testing.T) {
	expression, err := expressionOf(Config{Python: []string{"r.py:a", "r.py:b"}}, false)
	if err != nil || expression != `python:"r.py:a" + python:"r.py:b"` {
		t.Errorf("two functions give %q, %v", expression, err)
	}
	_, err = expressionOf(Config{Verifier: "math", Exec: "cat"}, true)
	if err == nil || !strings.Contains(err.Error(), `--verifier 'math + exec:"cat"'`) {
		t.Errorf("--verifier with --exec gives %v", err)
	}
}
