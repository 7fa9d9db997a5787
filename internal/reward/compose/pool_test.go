package compose

import (
	"strings"
	"testing"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

func TestACrashOrAHangCostsOnlyItsRow(t *testing.T) {
	var rows []format.Object
	for _, text := range []string{"crash", "hang", "fine"} {
		rows = append(rows, format.Object{{Name: "completion", Value: text}})
	}
	verdicts, err := newPool(1, time.Second).spread(func(row *format.Batch) ([]verifier.Verdict, error) {
		switch row.Value("completion", 0) {
		case "crash":
			panic("out of range")
		case "hang":
			<-t.Context().Done()
		}
		return []verifier.Verdict{{Reward: new(1.0), Reason: "fine"}}, nil
	})(format.FromRows(rows))
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"it crashed: out of range", "no result within 1s", "fine"} {
		if v := verdicts[i]; !strings.Contains(v.Reason, want) || v.Failed != (i < 2) || (v.Reward == nil) != (i < 2) {
			t.Errorf("row %d: %+v", i, v)
		}
	}
}
