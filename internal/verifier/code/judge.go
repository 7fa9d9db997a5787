package code

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/rlpipe/rlpipe/internal/sandbox"
)

// A job is what the judge is told.
type job struct {
	*Tests
	Start     int // the first test to run
	Tolerance float64
	MostBytes int64 // in one reply of the program
}

// A report gathers the judge's lines, each of which sets one field.
type report struct {
	Total   int
	Loaded  bool    // the program ran to its end and defined what the tests need
	Used    bool    // a test has called it
	Gone    *string // it stopped answering, and why if the judge knows
	Broken  string
	Failure *string // of one test; empty for a pass
}

// runJudged runs the tests that are left, until they end or the program dies.
func (c *Checker) runJudged(program string, tests *Tests, result *Result) error {
	judge, run, err := c.converse(program, job{tests, result.ran, c.Tolerance, c.Output})
	if err != nil {
		return err
	}
	var r report
	for line := range bytes.Lines(judge.Stdout) {
		r.Failure = nil
		if json.Unmarshal(line, &r) == nil && r.Failure != nil {
			result.record(*r.Failure)
		}
	}
	result.Total = r.Total
	switch {
	case r.Broken != "":
		return fmt.Errorf("the tests cannot be run: %s", r.Broken)
	case r.Gone != nil:
		if err := checkStarted(run); err != nil {
			return err
		}
		if run.Exceeded == sandbox.Time {
			result.timeouts++
		}
		why := cmp.Or(*r.Gone, ending(run))
		if r.Loaded {
			result.record(why)
		} else {
			result.Failure, result.ran = cmp.Or(result.Failure, "the program does not load: "+why), r.Total
		}
	case r.Total > 0 && result.ran == r.Total && judge.Succeeded():
	case judge.Exceeded != "" && r.Used && result.ran < r.Total:
		// Were this unscorable, a program could escape a reward of 0 by returning something huge.
		result.timeouts++
		result.record("checking its result was " + ending(judge))
	default:
		return fmt.Errorf("the tests' process failed: %s", ending(judge))
	}
	return nil
}

// converse runs the judge and the program, joined by pipes, until the judge is done.
func (c *Checker) converse(program string, j job) (judged, ran sandbox.Result, err error) {
	text, err := json.Marshal(j)
	if err != nil {
		return judged, ran, err
	}
	programIn, judgeOut, err := os.Pipe()
	if err != nil {
		return judged, ran, err
	}
	defer programIn.Close()
	defer judgeOut.Close()
	judgeIn, programOut, err := os.Pipe()
	if err != nil {
		return judged, ran, err
	}
	defer judgeIn.Close()
	defer programOut.Close()

	command := c.programCommand(program, "serve", "code_wire.py")
	command.Pipes = []*os.File{programIn, programOut}
	running, err := sandbox.Start(command)
	if err != nil {
		return judged, ran, err
	}
	// The judge learns of the program's death when the last copy of these closes.
	programIn.Close()
	programOut.Close()

	// The tests come from a data set, so they too get a sandbox. Its limits are never the first to be met.
	command = c.command([]string{"code_judge.py"}, "code_wire.py", "code_remote.py", "code_suite.py")
	command.Pipes, command.Stdin = []*os.File{judgeIn, judgeOut}, string(text)
	command.Limits.CPU += time.Second
	command.Limits.Wall *= 2
	command.Limits.Memory += 1 << 30
	judged, err = sandbox.Run(command)
	running.Kill()
	return judged, running.Wait(), err
}
