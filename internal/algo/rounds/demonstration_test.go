package rounds

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSORTAddsADemonstrationToAGroupThatFailed(t *testing.T) {
	rows := newFakeRun(0, 1).next(t, "sort")
	wantCounts(t, rows, "prompt is_demonstration plan loss_kind loss_weight", map[string]int{
		"Q0 - - - -":                      8,
		"Q0 true 120 / 10 = ?. sort 0.05": 1,
		"Q1 - - - -":                      8,
	})
}

func TestAnAnswerThatIsNoSingleWordIsBlankedOutToo(t *testing.T) {
	got := blankOutAnswer(`so \frac12 is it`, `\frac12`)
	if got != "so ? is it" {
		t.Errorf("got %q", got)
	}
}

func TestFESTAddsGroupsFromItsPoolWithTheirDemonstrations(t *testing.T) {
	pool := filepath.Join(t.TempDir(), "few.jsonl")
	const row = `{"prompt": "few", "successes": 0, "solution": "so"}` + "\n"
	if err := os.WriteFile(pool, []byte(row), 0o666); err != nil {
		t.Fatal(err)
	}
	rows := newFakeRun(0, 1).next(t, "fest:group=2,from="+pool)
	wantCounts(t, rows, "prompt is_demonstration reward loss_kind", map[string]int{
		"Q0 - 0 -":        2,
		"Q1 - 0 -":        1,
		"Q1 - 1 -":        1,
		"few - 0 fest":    2,
		"few true - fest": 1,
	})
}
