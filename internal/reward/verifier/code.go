package verifier

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/reward/code"
	"github.com/rlpipe/rlpipe/internal/sys/sandbox"
)

const passRateColumn = "pass_rate"

var noPassRate = format.Object{{Name: passRateColumn, Value: (*float64)(nil)}}

var codeEntry = method.Entry[Verifier]{
	Name:    "code",
	Summary: "1 if the Python program passes the row's tests, in a sandbox; adds pass_rate",
	Settings: []method.Setting{
		method.Choice("reward", []string{"binary", "pass-rate"}, "1 for passing every test, or the share that pass"),
		method.Float("timeout", 10, "seconds of CPU for one run of the program"),
		method.Int("max-timeouts", 1, "after this many runs out of time, the remaining tests fail"),
		method.Int("memory", 1024, "MiB of address space"),
		method.Int("output", 16, "MiB that it may print, return or keep in files"),
		method.Float("tolerance", 0, "the error allowed where a test case expects a decimal"),
		method.Choice("sandbox", []string{"required", "optional"}, "optional runs programs even where the kernel cannot confine them"),
	},
	New: newCodeVerifier,
}

type codeVerifier struct {
	checker    code.Checker
	byPassRate bool
}

func newCodeVerifier(v method.Values) (Verifier, error) {
	timeout, memory, output, tolerance := v.Float("timeout"), v.Int("memory"), v.Int("output"), v.Float("tolerance")
	switch {
	case timeout < 0.1 || timeout > 86400:
		return nil, errors.New("timeout must be from 0.1 to 86400 seconds")
	case v.Int("max-timeouts") < 1:
		return nil, errors.New("max-timeouts must be at least 1")
	case memory < 64 || memory > 1<<20:
		return nil, errors.New("memory must be from 64 to 1048576 MiB")
	case output < 1 || output > 1024:
		return nil, errors.New("output must be from 1 to 1024 MiB")
	case tolerance < 0 || tolerance >= 1:
		return nil, errors.New("tolerance must be at least 0 and below 1")
	}
	return codeVerifier{
		checker: code.Checker{
			Timeout: time.Duration(timeout * float64(time.Second)), MaxTimeouts: v.Int("max-timeouts"),
			Memory: int64(memory) << 20, Output: int64(output) << 20,
			Tolerance: tolerance, SandboxOptional: v.String("sandbox") == "optional",
		},
		byPassRate: v.String("reward") == "pass-rate",
	}.verify, nil
}

func (c codeVerifier) verify(rows *format.Batch) ([]Verdict, error) {
	if rows.Len() > 0 && !slices.ContainsFunc(code.Columns, rows.Has) {
		return nil, fmt.Errorf("%s: no column of tests (%s); name yours with --column test=THEIRS", rows.Where(0), strings.Join(code.Columns, ", "))
	}
	if err := sandbox.Available(); err != nil && !c.checker.SandboxOptional {
		return nil, fmt.Errorf("cannot run programs safely: %w; inside a container or machine that they may harm, use --verifier code:sandbox=optional", err)
	}
	var err error
	if c.checker.Python, err = sandbox.FindPython(); err != nil {
		return nil, err
	}
	return eachCompletion(rows, func(row int, _ string) Verdict {
		tests, err := code.ReadTests(rows, row)
		if err != nil {
			return Verdict{Reason: err.Error(), More: noPassRate}
		}
		reply, err := ReplyOf(rows, row)
		if err != nil {
			return c.verdict(0, "", err.Error())
		}
		return c.judge(reply.Text, reply.Cut, tests)
	})
}

func (c codeVerifier) judge(reply string, cut bool, tests *code.Tests) Verdict {
	if len(reply) > code.MaxCompletion {
		return c.verdict(0, "", "the completion is over 1 MiB")
	}
	program := code.Extract(reply, cut, tests)
	if program == "" && cut {
		return c.verdict(0, "", "no complete program before the token limit")
	}
	if program == "" {
		return c.verdict(0, "", "no code")
	}
	result, err := c.checker.Check(program, tests)
	if err != nil {
		return Verdict{Extracted: program, Reason: err.Error(), Failed: true, More: noPassRate}
	}
	reason := fmt.Sprintf("passed %d of %d tests", result.Passed, result.Total)
	if result.Failure != "" {
		reason += "; " + result.Failure
	}
	return c.verdict(float64(result.Passed)/float64(result.Total), program, reason)
}

func (c codeVerifier) verdict(passRate float64, program, reason string) Verdict {
	correct, reward := passRate == 1, 0.0
	if correct || c.byPassRate {
		reward = passRate
	}
	return Verdict{
		Reward: &reward, Correct: &correct, Extracted: program, Reason: reason,
		More: format.Object{{Name: passRateColumn, Value: passRate}},
	}
}
