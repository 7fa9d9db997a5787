package verifier

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/code"
	"github.com/rlpipe/rlpipe/internal/sys/sandbox"
)

var codeMethod = method.Entry[Verifier]{
	Name:    "code",
	Summary: "1 if the Python program passes the row's tests, in a sandbox; adds pass_rate",
	New:     func() Verifier { return &codeVerifier{} },
}

// codeVerifier runs the Python program in a reply against the row's tests.
type codeVerifier struct {
	reward         string
	timeoutSeconds float64
	maxTimeouts    int
	memoryMiB      int
	outputMiB      int
	tolerance      float64
	sandbox        string
}

func (v *codeVerifier) Settings() []method.Setting {
	const secondsInDay = 24 * 60 * 60
	return []method.Setting{
		method.Choice(&v.reward, "reward", []string{"binary", "pass-rate"},
			"1 for passing every test, or the share of tests that pass"),
		method.Float(&v.timeoutSeconds, "timeout", 10, "seconds of CPU for one run of the program").
			Min(0.1).Max(secondsInDay),
		method.Int(&v.maxTimeouts, "max-timeouts", 1, "after this many runs time out, the remaining tests fail").Min(1),
		method.Int(&v.memoryMiB, "memory", 1024, "MiB of address space").Min(64).Max(1 << 20),
		method.Int(&v.outputMiB, "output", 16, "MiB that the program may print, return or keep in files").
			Min(1).Max(1024),
		method.Float(&v.tolerance, "tolerance", 0, "the error allowed where a test case expects a decimal").Min(0),
		method.Choice(&v.sandbox, "sandbox", []string{"required", "optional"},
			"optional runs programs even where the kernel cannot confine them"),
	}
}

func (v *codeVerifier) Init() error {
	if v.tolerance >= 1 {
		return errors.New("tolerance must be below 1")
	}
	return nil
}

func (v *codeVerifier) Verify(rows *format.Batch) ([]Verdict, error) {
	if rows.Len() > 0 && !slices.ContainsFunc(code.Columns, rows.Has) {
		return nil, fmt.Errorf("%s: no column of tests (%s); name yours with --column test=THEIRS",
			rows.Where(0), strings.Join(code.Columns, ", "))
	}
	checker, err := v.newChecker()
	if err != nil {
		return nil, err
	}
	return eachRow(rows, func(row Row) Verdict { return v.check(row, checker) })
}

// newChecker is cheap, because package sandbox probes the kernel and the interpreter only once.
func (v *codeVerifier) newChecker() (*code.Checker, error) {
	sandboxOptional := v.sandbox == "optional"
	if err := sandbox.Available(); err != nil && !sandboxOptional {
		return nil, fmt.Errorf("cannot run programs safely: %w; "+
			"inside a container or machine that they may harm, use --verifier code:sandbox=optional", err)
	}
	python, err := sandbox.FindPython()
	if err != nil {
		return nil, err
	}
	const mebibyte = 1 << 20
	return &code.Checker{
		Python:          python,
		Timeout:         time.Duration(v.timeoutSeconds * float64(time.Second)),
		MaxTimeouts:     v.maxTimeouts,
		Memory:          int64(v.memoryMiB) * mebibyte,
		Output:          int64(v.outputMiB) * mebibyte,
		Tolerance:       v.tolerance,
		SandboxOptional: sandboxOptional,
	}, nil
}

func (v *codeVerifier) check(row Row, checker *code.Checker) Verdict {
	tests, err := code.ReadTests(row.Value)
	if err != nil {
		return Verdict{Reason: err.Error(), Columns: nullPassRate}
	}
	program, err := findProgram(row, tests)
	if err != nil {
		return v.verdict(0, "", err.Error())
	}
	result, err := checker.Check(program, tests)
	if err != nil {
		return Verdict{Extracted: program, Reason: err.Error(), Crashed: true, Columns: nullPassRate}
	}
	reason := fmt.Sprintf("passed %d of %d tests", result.Passed, result.Total)
	if result.Failure != "" {
		reason += "; " + result.Failure
	}
	return v.verdict(float64(result.Passed)/float64(result.Total), program, reason)
}

// findProgram returns the program in a row's reply, or an error that says why the reply has no program.
func findProgram(row Row, tests *code.Tests) (string, error) {
	reply, err := row.Reply()
	if err != nil {
		return "", err
	}
	if len(reply.Text) > code.MaxCompletion {
		return "", errors.New("the completion is over 1 MiB")
	}
	program := code.Extract(reply.Text, reply.Cut, tests)
	switch {
	case program != "":
		return program, nil
	case reply.Cut:
		return "", errors.New("no complete program before the token limit")
	}
	return "", errors.New("no code")
}

func (v *codeVerifier) verdict(rate float64, program, reason string) Verdict {
	verdict := PassOrFail(rate == 1, program, reason)
	if v.reward == "pass-rate" {
		verdict.Reward = &rate
	}
	verdict.Columns = passRate(rate)
	return verdict
}
