package spread

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func TestSlurmIsUsedWhenTheJobHasATaskForEachShard(t *testing.T) {
	for _, c := range []struct {
		via          string
		count, tasks int
		want         bool
	}{
		{via: "auto", count: 2, tasks: 0, want: false},
		{via: "auto", count: 1, tasks: 1, want: false},
		{via: "auto", count: 3, tasks: 2, want: false},
		{via: "auto", count: 2, tasks: 2, want: true},
		{via: "local", count: 2, tasks: 2, want: false},
		{via: "srun", count: 2, tasks: 0, want: true},
	} {
		flags := config{via: c.via}
		got := flags.usesSlurm(c.count, c.tasks)
		if got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestBadOperandsAreRefused(t *testing.T) {
	for _, operands := range [][]string{{"2"}, {"0", "cat"}, {"two", "cat"}, {"65537", "cat"}} {
		if _, err := parseOperands(operands); err == nil {
			t.Errorf("%q was accepted", operands)
		}
	}
}

func TestABrokenInputIsReportedAndCutsTheShardsStream(t *testing.T) {
	input := format.NewReader(strings.NewReader("{oops}"), "stdin")
	shardsEnd, ourEnd := io.Pipe()
	failed := make(chan error, 1)
	go feed(input, format.Reward.Fill(format.New(1), 1), ourEnd, failed)

	received := format.NewReader(shardsEnd, "shard")
	if _, err := received.Next(); err != nil {
		t.Fatal(err)
	}
	if _, err := received.Next(); !errors.Is(err, format.ErrCut) {
		t.Errorf("the shard got %v", err)
	}
	if err := <-failed; !strings.Contains(err.Error(), "stdin, line 1") {
		t.Errorf("the cause is %v", err)
	}
}
