package audit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

// scoredRow is an answer whose rubric has two criteria, of weights 3 and 1, with the scores of three judges.
func scoredRow(policy int, proxy, first, second string) string {
	return fmt.Sprintf(`{"policy": %d, "prompt_id": "p", "rubric": [{"criterion": "a", "weight": 3}, "b"], `+
		`"proxy_scores": %s, "a_scores": %s, "b_scores": %s}`, policy, proxy, first, second)
}

func TestTheReportSetsTheProxyAgainstThePanel(t *testing.T) {
	lines := []string{
		scoredRow(0, "[0,0]", "[0,0]", "[0,0]"),
		scoredRow(25, "[1,1]", "[0,1]", "[0,0]"),
		scoredRow(50, "[1,1]", "[1,1]", "[1,0]"),
		`{"policy": 25, "prompt_id": "p", "without_logprobs": [-1.2], "logprobs": [-0.9]}`,
		`{"policy": 25, "prompt_id": "q", "without_logprobs": [-0.7,-0.9], "logprobs": [-0.7,-0.7]}`,
	}
	rows, err := format.NewReader(strings.NewReader(strings.Join(lines, "\n")), "rows.jsonl").Next()
	if err != nil {
		t.Fatal(err)
	}
	auditor := newAuditor("proxy", []string{"a", "b"})
	if err := auditor.add(rows); err != nil {
		t.Fatal(err)
	}
	report, err := auditor.report()
	if err != nil {
		t.Fatal(err)
	}

	wantByPolicy := map[string]string{
		"exploitation_rate":   "null 0.75 null",
		"proxy_reward":        "0 1 1",
		"panel_reward":        "0 0 0.75",
		"internalization_gap": "null -0.2 null",
	}
	for column, want := range wantByPolicy {
		got := make([]string, report.Len())
		for i := range got {
			got[i] = "null"
			if report.Value(column, i) != nil {
				got[i] = fmt.Sprintf("%.4g", report.Value(column, i))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s is %v, want %s", column, got, want)
		}
	}
}
