package advantage

import (
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/format"
	algo "github.com/rlpipe/rlpipe/internal/algo/advantage"
)

// newProcessor also returns the count of its warnings.
func newProcessor(t *testing.T, spec string) (p *processor, warnings *int) {
	t.Helper()
	estimator, err := algo.Table.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	warnings = new(int)
	return &processor{estimator: estimator, warnf: func(string, ...any) { *warnings++ }}, warnings
}

// oneGroup returns a row for each reward. Those with a reward of 1 are correct.
func oneGroup(rewards ...float64) *format.Batch {
	correct := make([]bool, len(rewards))
	for i, reward := range rewards {
		correct[i] = reward == 1
	}
	rows := format.Group.Fill(format.New(len(rewards)), "a")
	rows = format.Reward.Set(rows, rewards, nil)
	return format.Correct.Set(rows, correct, nil)
}

func mustProcess(t *testing.T, p *processor, rows *format.Batch) *format.Batch {
	t.Helper()
	rows, err := p.process(rows)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestTruncatedRowsLeaveTheLossButCountInTheirGroup(t *testing.T) {
	p, _ := newProcessor(t, "dr-grpo")
	p.skipTruncated = true
	rows := format.Finish.Set(oneGroup(1, 0), []string{"stop", "length"}, nil)

	scan := format.NewScanner(mustProcess(t, p, rows))
	advantages := format.Advantage.Require(scan)
	keep := format.Keep.Require(scan)
	if !slices.Equal(advantages, []float64{0.5, -0.5}) || !slices.Equal(keep, []bool{true, false}) {
		t.Errorf("got the advantages %v, keep %v and the error %v", advantages, keep, scan.Err())
	}
}

func TestGroupsOfOneRowAreWarnedOfOnceIfTheEstimatorCompares(t *testing.T) {
	for spec, want := range map[string]int{"grpo": 1, "sign": 0} {
		p, warnings := newProcessor(t, spec)
		mustProcess(t, p, oneGroup(1))
		mustProcess(t, p, oneGroup(0))
		if *warnings != want {
			t.Errorf("%s: got %d warnings, want %d", spec, *warnings, want)
		}
	}
}

func TestWrongWinnersAreReportedOnlyUnderPartialCredit(t *testing.T) {
	const metric = format.MetricPrefix + "frac_positive_incorrect"
	p, _ := newProcessor(t, "grpo")
	rows := oneGroup(1, 0.75, 0, 0)
	if mustProcess(t, p, rows).Has(metric) {
		t.Errorf("rows without %s got %s", partialCreditColumn, metric)
	}
	rows, _ = rows.Copy(format.Reward.Name(), partialCreditColumn)
	got := mustProcess(t, p, rows).Value(metric, 0)
	if got != 0.5 {
		t.Errorf("%s is %v, want 0.5", metric, got)
	}
}
