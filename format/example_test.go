package format_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

// rewardAsAdvantage is the Go example of docs/format.md.
func rewardAsAdvantage(stdin io.Reader, stdout io.Writer) error {
	in := format.NewStepReader(format.NewReader(stdin, "stdin"))
	out := format.NewWriter(stdout, format.Options{Format: format.JSONL})
	defer out.Abort() // marks the output as cut; does nothing after Close
	for {
		step, err := in.Next()
		if errors.Is(err, io.EOF) {
			return out.Close()
		}
		if err != nil {
			return err
		}

		scan := format.NewScanner(step)
		finish := format.Finish.Require(scan)          // every row must have a value
		rewards := format.Reward.RequireNullable(scan) // the column must exist
		keep := format.Keep.Lookup(scan)               // the column may be missing
		if err := scan.Err(); err != nil {
			return err
		}

		advantages := make([]float64, step.Len())
		for i := range advantages {
			if finish[i] == "stop" && keep.Or(i, true) {
				advantages[i] = rewards.Or(i, 0)
			}
		}
		if err := out.Write(format.Advantage.Set(step, advantages, nil)); err != nil {
			return err
		}
	}
}

func Example() {
	rows := `{"finish":"stop","reward":1,"mine":[1,2]} {"finish":"length","reward":1}`
	fmt.Println(rewardAsAdvantage(strings.NewReader(rows), os.Stdout))
	// Output:
	// {"finish":"stop","reward":1,"mine":[1,2],"advantage":1.0}
	// {"finish":"length","reward":1,"advantage":0.0}
	// <nil>
}

func TestTheManualShowsThisExample(t *testing.T) {
	_, code, found := strings.Cut(string(readFile(t, "../docs/format.md")), "```go\n")
	code, _, _ = strings.Cut(code, "```")
	if !found || !strings.Contains(string(readFile(t, "example_test.go")), code) {
		t.Errorf("the manual has other code:\n%s", code)
	}
}
