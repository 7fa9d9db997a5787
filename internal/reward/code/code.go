// Package code runs a Python program against tests.
//
// The program has a sandboxed process to itself. Tests that are written in Python run in a second sandboxed process,
// the harness, and reach the program through pipes that carry only data. Expected output on stdout stays
// in the Go process. So nothing that the program can touch holds a test or decides a verdict.
//
// The Python files are embedded. The program's process starts in code_runner.py, and the harness in
// code_harness.py. code_wire.py describes how the two talk. The prefix code_ keeps these modules' names from
// clashing with modules that a program or a test may import.
package code

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/internal/sys/sandbox"
)

// startedLine is the first output of code_runner.py, written before any of the program has run.
// If the line is missing, the interpreter did not start, and the program is not at fault.
const startedLine = "started\n"

// A Checker runs programs against tests, within limits. It is safe for concurrent use.
type Checker struct {
	Python          *sandbox.Python
	Timeout         time.Duration // CPU time for one process of the program
	MaxTimeouts     int           // after this many timeouts, the remaining tests fail without being run
	Memory          int64         // bytes of address space
	Output          int64         // bytes that the program may print, return or keep in files
	Tolerance       float64       // the error allowed where a test case expects a decimal
	SandboxOptional bool          // programs run even if the kernel cannot confine them
}

// A Result counts the tests that a program passed.
type Result struct {
	Passed, Total int
	Failure       string // describes the first test that failed

	ran      int // the number of tests that have a result
	timeouts int
}

// record counts a test, which passed if failure is empty.
func (r *Result) record(failure string) {
	r.ran++
	if failure == "" {
		r.Passed++
	} else if r.Failure == "" {
		r.Failure = fmt.Sprintf("test %d: %s", r.ran, failure)
	}
}

// failAll ends the testing, and counts every test as failed, even one that had passed.
func (r *Result) failAll(failure string) {
	r.Passed = 0
	r.Failure = failure
	r.ran = r.Total
}

// Check runs a program against tests. Whatever the program does gives a Result. An error means that the
// tests or the checker are at fault.
func (c *Checker) Check(program string, tests *Tests) (Result, error) {
	var result Result
	// Each call of runMore starts the program afresh, and runs at least one of the remaining tests.
	runMore := c.runHarness
	if tests.onStdin() {
		runMore = c.runStdinCase
		result.Total = len(tests.Inputs)
	}
	for {
		if err := runMore(program, tests, &result); err != nil {
			return Result{}, err
		}
		if result.ran >= result.Total || result.timeouts >= c.MaxTimeouts {
			return result, nil
		}
	}
}

// command returns the sandboxed command that runs an embedded script. The script and the modules that it imports are
// copied into the sandbox's folder.
func (c *Checker) command(script string, modules ...string) (sandbox.Command, error) {
	compiled, err := bytecode()
	if err != nil {
		return sandbox.Command{}, err
	}
	command := c.Python.Command(script + ".pyc")
	// The timeout counts CPU time, so that a busy machine changes no verdict. The wall-clock limit stops programs
	// that sleep.
	wallClock := 5*c.Timeout + 5*time.Second
	command.Limits = sandbox.Limits{CPU: c.Timeout, Wall: wallClock, Memory: c.Memory, Output: c.Output}
	command.Optional = c.SandboxOptional
	command.Files = map[string]string{script + ".pyc": string(compiled[script])}
	for _, name := range modules {
		command.Files[name+".pyc"] = string(compiled[name])
	}
	return command, nil
}

// programCommand returns the command that runs a program. The mode is "main" for a script that reads stdin,
// or "serve" for a module whose functions the harness calls.
func (c *Checker) programCommand(program, mode string, modules ...string) (sandbox.Command, error) {
	command, err := c.command("code_runner", modules...)
	if err != nil {
		return command, err
	}
	command.Args = append(command.Args, mode)
	command.Files["program.py"] = program
	return command, nil
}

func checkStarted(run sandbox.Result) error {
	if !bytes.HasPrefix(run.Stdout, []byte(startedLine)) {
		return fmt.Errorf("the interpreter did not start in the sandbox: %s", describeExit(run))
	}
	return nil
}

// describeExit says how a process ended, for a row's reason.
func describeExit(run sandbox.Result) string {
	lastError := clip(sandbox.LastLine(run.Stderr), maxQuotedError)
	switch {
	case run.Exceeded != "":
		return fmt.Sprintf("stopped at the %s limit", run.Exceeded)
	case run.Status.Signaled():
		return "ended by a signal: " + run.Status.Signal().String()
	case lastError != "":
		return fmt.Sprintf("exit status %d: %s", run.Status.ExitStatus(), lastError)
	}
	return fmt.Sprintf("exit status %d", run.Status.ExitStatus())
}

// The most bytes that a reason quotes of an error message, and of any other text.
const (
	maxQuotedError = 200
	maxQuotedText  = 60
)

func clip(text string, maxBytes int) string {
	if len(text) > maxBytes {
		text = text[:maxBytes] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
