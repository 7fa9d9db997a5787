package code

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/internal/sys/sandbox"
)

// A job is what the judge is told.
type job struct {
	*Tests
	Start     int // the first test to run
	Tolerance float64
	MostBytes int64  // in one reply of the program
	Folder    string // where both work, since tests and programs hand each other files
}

// A report gathers the judge's lines, each of which sets a field or two.
type report struct {
	Total    int
	Names    []string // what the program must define
	Loaded   bool     // the program ran to its end and defined them
	Used     bool     // a test has called it
	Gone     *string  // it stopped answering, and why if the judge knows
	Void     string   // why no test counts as passed
	Broken   string   // why the tests cannot be run
	Failure  *string  // of one test; empty for a pass
	failures []string // of all
}

func readReport(output []byte) report {
	var r report
	for line := range bytes.Lines(output) {
		r.Failure = nil
		if json.Unmarshal(line, &r) == nil && r.Failure != nil {
			r.failures = append(r.failures, *r.Failure)
		}
	}
	return r
}

// runJudged runs the tests that are left, until they end or the program dies.
func (c *Checker) runJudged(program string, tests *Tests, result *Result) error {
	judge, run, err := c.converse(program, tests, result.ran)
	if err != nil {
		return err
	}
	r := readReport(judge.Stdout)
	if result.ran == 0 {
		result.Total = r.Total
	}
	if r.failures != nil && r.Total != result.Total {
		result.void("the number of tests changed when the program was restarted")
		return nil
	}
	for _, failure := range r.failures {
		result.record(failure)
	}
	switch {
	case r.Broken != "" && r.Loaded && !r.Used && c.startWithStub(tests, r.Names):
		result.void("the program keeps the tests from starting: " + r.Broken)
	case r.Broken != "":
		return fmt.Errorf("the tests cannot be run: %s", r.Broken)
	case r.Void != "":
		result.void(r.Void)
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
			result.Failure = cmp.Or(result.Failure, "the program does not load: "+why)
			result.ran = result.Total
		}
	case run.Exceeded == sandbox.Disk:
		result.void(ending(run))
	case r.Total > 0 && result.ran >= r.Total && judge.Succeeded():
		result.ran = result.Total // a restarted program may have left fewer tests to run
	case r.Used && result.ran < r.Total && (judge.Exceeded != "" || judge.Status.Signaled()):
		// Were this unscorable, a program could escape a reward of 0 by returning something huge.
		result.timeouts++
		result.record("checking its result was " + ending(judge))
	default:
		return fmt.Errorf("the tests' process failed: %s", ending(judge))
	}
	return nil
}

// startWithStub reports whether the tests get as far as calling a program that does nothing. If they do,
// it was the real program that broke them, perhaps to escape a reward of 0.
func (c *Checker) startWithStub(tests *Tests, names []string) bool {
	var stub strings.Builder
	for _, name := range names {
		fmt.Fprintf(&stub, "def %s(*arguments, **keywords): pass\n", name)
	}
	judge, _, err := c.converse(stub.String(), tests, 0)
	r := readReport(judge.Stdout)
	return err == nil && r.Used && r.Broken == ""
}

// converse runs the judge and the program, joined by pipes, until the judge is done.
func (c *Checker) converse(program string, tests *Tests, start int) (judged, ran sandbox.Result, err error) {
	server, serverErr := c.programCommand(program, "serve", serverModules...)
	judge, judgeErr := c.command("code_judge", judgeModules...)
	if err := cmp.Or(serverErr, judgeErr); err != nil {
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

	server.Pipes = []*os.File{programIn, programOut}
	running, err := sandbox.Start(server)
	if err != nil {
		return judged, ran, err
	}
	// The judge learns of the program's death when the last copy of these closes.
	programIn.Close()
	programOut.Close()

	text, err := json.Marshal(job{
		Tests: tests, Start: start, Tolerance: c.Tolerance, MostBytes: c.Output,
		Folder: filepath.Join(running.Folder(), "work"),
	})
	if err != nil {
		running.Kill()
		return judged, running.Wait(), err
	}
	// The tests come from a data set, so they too get a sandbox. Its limits are never the first to be met.
	judge.Pipes = []*os.File{judgeIn, judgeOut}
	judge.Stdin = string(text)
	judge.Writable = []string{running.Folder()}
	judge.Limits.CPU += time.Second
	judge.Limits.Wall *= 2
	judge.Limits.Memory += 1 << 30
	judged, err = sandbox.Run(judge)
	running.Kill()
	return judged, running.Wait(), err
}
