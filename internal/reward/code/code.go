// Package code runs a Python program against tests.
//
// The program has a sandboxed process to itself. Tests written in Python run in a second one, the judge,
// and reach it through pipes that carry only data; expected output stays in this process. So
// nothing that the program can touch holds a test or makes a verdict.
package code

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/internal/sys/sandbox"
)

// started is the runner's first output, written before any of the program has run.
const started = "started\n"

// A Checker runs programs. It is safe for concurrent use.
type Checker struct {
	Python          *sandbox.Python
	Timeout         time.Duration // of CPU, for one process of the program
	MaxTimeouts     int           // after this many, the tests that are left fail without being run
	Memory, Output  int64         // in bytes
	Tolerance       float64       // for the expected decimals of test cases
	SandboxOptional bool
}

// A Result counts a program's tests.
type Result struct {
	Passed, Total int
	Failure       string // the first
	ran, timeouts int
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

// void ends the tests with none passed.
func (r *Result) void(failure string) {
	r.Passed = 0
	r.Failure = failure
	r.ran = r.Total
}

// Check runs program against tests. Whatever the program does gives a Result; an error means that the
// tests or the checker are at fault.
func (c *Checker) Check(program string, tests *Tests) (Result, error) {
	var result Result
	run := c.runJudged
	if tests.onStdin() {
		run, result.Total = c.runCase, len(tests.Inputs)
	}
	for {
		if err := run(program, tests, &result); err != nil {
			return Result{}, err
		}
		if result.ran >= result.Total || result.timeouts >= c.MaxTimeouts {
			return result, nil
		}
	}
}

// command runs a script, beside the modules that it imports.
func (c *Checker) command(script string, modules ...string) (sandbox.Command, error) {
	compiled, err := bytecode()
	if err != nil {
		return sandbox.Command{}, err
	}
	command := c.Python.Command(script + ".pyc")
	// CPU time decides, so that a busy machine changes no verdict. The clock is for programs that sleep.
	command.Limits = sandbox.Limits{CPU: c.Timeout, Wall: 5*c.Timeout + 5*time.Second, Memory: c.Memory, Output: c.Output}
	command.Optional = c.SandboxOptional
	command.Files = map[string]string{script + ".pyc": string(compiled[script])}
	for _, name := range modules {
		command.Files[name+".pyc"] = string(compiled[name])
	}
	return command, nil
}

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
	if !bytes.HasPrefix(run.Stdout, []byte(started)) {
		return fmt.Errorf("the interpreter did not start in the sandbox: %s", ending(run))
	}
	return nil
}

// ending says how a process ended.
func ending(run sandbox.Result) string {
	switch last := clip(sandbox.LastLine(run.Stderr), 200); {
	case run.Exceeded != "":
		return fmt.Sprintf("stopped at the %s limit", run.Exceeded)
	case run.Status.Signaled():
		return "ended by a signal: " + run.Status.Signal().String()
	case last != "":
		return fmt.Sprintf("exit status %d: %s", run.Status.ExitStatus(), last)
	}
	return fmt.Sprintf("exit status %d", run.Status.ExitStatus())
}

func clip(text string, most int) string {
	if len(text) > most {
		text = text[:most] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
