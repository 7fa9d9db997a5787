package code

// This file runs the tests that call the program's functions. They run in a process of their own, the harness.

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

// A job is the JSON that code_harness.py reads from its stdin.
type job struct {
	*Tests
	Start     int // the index of the first test to run
	Tolerance float64
	MaxBytes  int64  // the maximum size of one reply from the program
	Folder    string // the working folder of both processes, since tests and programs hand each other files
}

// A report gathers the lines of JSON that the harness prints. Each line sets one or two fields.
type report struct {
	Total       int
	Names       []string // the names that the program must define
	Loaded      bool     // the program ran to its end and defined all of Names
	Used        bool     // a test has called the program
	ProgramGone *string  // the program stopped answering; the text says why, if the harness knows
	NonePassed  string   // why no test counts as passed
	TestsBroken string   // why the tests cannot be run
	Failure     *string  // the result of one test, which is empty for a pass

	results []string // every Failure, in order
}

func readReport(output []byte) report {
	var r report
	for line := range bytes.Lines(output) {
		r.Failure = nil
		err := json.Unmarshal(line, &r)
		if err == nil && r.Failure != nil {
			r.results = append(r.results, *r.Failure)
		}
	}
	return r
}

// runHarness runs the remaining tests, until they end or the program dies.
func (c *Checker) runHarness(program string, tests *Tests, result *Result) error {
	harnessRun, programRun, err := c.runBoth(program, tests, result.ran)
	if err != nil {
		return err
	}
	r := readReport(harnessRun.Stdout)
	if result.ran == 0 {
		result.Total = r.Total
	}
	if len(r.results) > 0 && r.Total != result.Total {
		result.failAll("the number of tests changed when the program was restarted")
		return nil
	}
	for _, failure := range r.results {
		result.record(failure)
	}

	harnessWasKilled := harnessRun.Exceeded != "" || harnessRun.Status.Signaled()
	switch {
	case r.TestsBroken != "" && r.Loaded && !r.Used && c.testsStartWithStub(tests, r.Names):
		result.failAll("the program keeps the tests from starting: " + r.TestsBroken)
	case r.TestsBroken != "":
		return fmt.Errorf("the tests cannot be run: %s", r.TestsBroken)
	case r.NonePassed != "":
		result.failAll(r.NonePassed)
	case r.ProgramGone != nil:
		return recordDeath(r, programRun, result)
	case programRun.Exceeded == sandbox.Disk:
		result.failAll(describeExit(programRun))
	case r.Total > 0 && result.ran >= r.Total && harnessRun.Succeeded():
		result.ran = result.Total // a restarted program may have left fewer tests to run
	case r.Used && result.ran < r.Total && harnessWasKilled:
		// The harness hit a limit while checking a result. If that made the row unscorable, a program could escape a
		// reward of 0 by returning something huge.
		result.timeouts++
		result.record("checking its result was " + describeExit(harnessRun))
	default:
		return fmt.Errorf("the tests' process failed: %s", describeExit(harnessRun))
	}
	return nil
}

// recordDeath fails the test during which the program died or, if it died while loading, all remaining tests.
func recordDeath(r report, programRun sandbox.Result, result *Result) error {
	if err := checkStarted(programRun); err != nil {
		return err
	}
	if programRun.Exceeded == sandbox.Time {
		result.timeouts++
	}
	why := cmp.Or(*r.ProgramGone, describeExit(programRun))
	if r.Loaded {
		result.record(why)
		return nil
	}
	result.Failure = cmp.Or(result.Failure, "the program does not load: "+why)
	result.ran = result.Total
	return nil
}

// testsStartWithStub reports whether the tests get as far as calling a program that does nothing. If so, the real
// program is what broke the tests, perhaps to escape a reward of 0.
func (c *Checker) testsStartWithStub(tests *Tests, names []string) bool {
	var stub strings.Builder
	for _, name := range names {
		fmt.Fprintf(&stub, "def %s(*arguments, **keywords): pass\n", name)
	}
	harnessRun, _, err := c.runBoth(stub.String(), tests, 0)
	if err != nil {
		return false
	}
	r := readReport(harnessRun.Stdout)
	return r.Used && r.TestsBroken == ""
}

// runBoth runs the harness and the program, joined by two pipes, until the harness is done.
func (c *Checker) runBoth(program string, tests *Tests, start int) (harnessRun, programRun sandbox.Result, err error) {
	server, err := c.programCommand(program, "serve", serverModules...)
	if err != nil {
		return harnessRun, programRun, err
	}
	harness, err := c.harnessCommand()
	if err != nil {
		return harnessRun, programRun, err
	}
	programIn, harnessOut, err := os.Pipe()
	if err != nil {
		return harnessRun, programRun, err
	}
	defer programIn.Close()
	defer harnessOut.Close()
	harnessIn, programOut, err := os.Pipe()
	if err != nil {
		return harnessRun, programRun, err
	}
	defer harnessIn.Close()
	defer programOut.Close()

	server.Pipes = []*os.File{programIn, programOut}
	running, err := sandbox.Start(server)
	if err != nil {
		return harnessRun, programRun, err
	}
	// The harness sees end-of-file when the program dies only if this process has closed its copies of the program's
	// pipe ends.
	programIn.Close()
	programOut.Close()

	jobText, err := json.Marshal(job{
		Tests:     tests,
		Start:     start,
		Tolerance: c.Tolerance,
		MaxBytes:  c.Output,
		Folder:    filepath.Join(running.Folder(), "work"),
	})
	if err == nil {
		harness.Pipes = []*os.File{harnessIn, harnessOut}
		harness.Stdin = string(jobText)
		harness.Writable = []string{running.Folder()}
		harnessRun, err = sandbox.Run(harness)
	}
	running.Kill()
	return harnessRun, running.Wait(), err
}

// harnessCommand returns the command that runs the harness. The harness is sandboxed too, because the tests come
// from a data set. Its limits are higher than the program's, so that the program always hits a limit first.
func (c *Checker) harnessCommand() (sandbox.Command, error) {
	const extraMemory = 1 << 30
	command, err := c.command("code_harness", harnessModules...)
	command.Limits.CPU += time.Second
	command.Limits.Wall *= 2
	command.Limits.Memory += extraMemory
	return command, err
}
