package compose

import (
	"strings"
	"testing"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

func TestACrashOrAHangCostsOnlyItsRow(t *testing.T) {
	cases := []struct {
		completion, reason string
		fails              bool
	}{
		{"crash", "it crashed: out of range", true},
		{"hang", "no result within 1s", true},
		{"fine", "fine", false},
	}
	var rows []format.Object
	for _, c := range cases {
		rows = append(rows, format.Object{{Name: "completion", Value: c.completion}})
	}
	unreliable := verifier.Func(func(row *format.Batch) ([]verifier.Verdict, error) {
		switch row.Value("completion", 0) {
		case "crash":
			panic("out of range")
		case "hang":
			<-t.Context().Done()
		}
		return []verifier.Verdict{{Reward: new(1.0), Reason: "fine"}}, nil
	})
	verdicts, err := newPool(1, time.Second).parallelize(unreliable).Verify(format.FromRows(rows))
	if err != nil {
		t.Fatal(err)
	}
	for i, c := range cases {
		got := verdicts[i]
		if !strings.Contains(got.Reason, c.reason) || got.Crashed != c.fails || (got.Reward == nil) != c.fails {
			t.Errorf("%s: %+v", c.completion, got)
		}
	}
}
