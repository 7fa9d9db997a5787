// Command verify gives each completion a reward.
package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/internal/cli"
	"github.com/rlpipe/rlpipe/internal/verifier"
)

type options struct {
	verifier, python string
	correctAt        float64
	timeout          time.Duration
	jobs             int
	list             bool
}

func main() {
	var o options
	cli.Main(cli.Command{
		Name:    "verify",
		Summary: "give each completion a reward",
		Description: `Reads completion and answer, and adds reward, correct, extracted and reason.
A row that cannot be scored gets a null reward, never 0.`,
		Example: "verify rollouts.jsonl | rlpipe eval\nverify rollouts.jsonl --python rewards.py:accuracy --correct-at 1",
		Flags: []*cli.Flag{
			cli.String(&o.verifier, "verifier", "", "the `VERIFIER` for every row (default: the row's own, else math)"),
			cli.String(&o.python, "python", "", "call the TRL-style reward function `FILE:FUNC`; RLPIPE_PYTHON names the interpreter"),
			cli.Float(&o.correctAt, "correct-at", 0, "call a row correct if it has at least this `REWARD`"),
			cli.Duration(&o.timeout, "timeout", 5*time.Minute, "the `TIME` that one call of the function may take"),
			cli.Int(&o.jobs, "jobs", 0, "check `N` shares of the rows at once (default: one for each CPU, or 1 with --python)").Min(1).Max(1024).Unrecorded(),
			cli.Bool(&o.list, "list", "list the verifiers").Unrecorded(),
		},
		Run: o.run,
	})
}

func (o *options) run(s *cli.Stage) error {
	if o.list {
		return verifier.Table.List(os.Stdout)
	}
	var verify verifier.Verifier
	var err error
	each := s.Map
	if s.Given("python") {
		var function *verifier.Function
		if function, err = o.startFunction(s); err != nil {
			return err
		}
		defer function.Close()
		verify, each = function.Verify, s.MapSteps
	} else if verify, err = o.builtIn(s); err != nil {
		return err
	}
	if s.Given("correct-at") {
		verify = verifier.CorrectAt(verify, o.correctAt)
	} else {
		s.Record("correct-at", nil) // 0 would be a threshold
	}

	checker := checker{stage: s, verify: verify}
	if err := each(checker.check); err != nil {
		return err
	}
	checker.summarise()
	return nil
}

func (o *options) builtIn(s *cli.Stage) (verify verifier.Verifier, err error) {
	verify = verifier.RowsOwn
	if o.verifier != "" {
		if verify, err = verifier.Table.New(o.verifier); err != nil {
			return nil, cli.Usagef("%v", err)
		}
	}
	if s.Given("timeout") {
		s.Warnf("--timeout has no effect without --python")
	}
	return verifier.Parallel(verify, cmp.Or(o.jobs, runtime.GOMAXPROCS(0))), nil
}

func (o *options) startFunction(s *cli.Stage) (*verifier.Function, error) {
	colon := strings.LastIndex(o.python, ":")
	switch {
	case o.verifier != "":
		return nil, cli.Usagef("give --verifier or --python, not both")
	case colon < 1 || colon == len(o.python)-1:
		return nil, cli.Usagef("--python takes FILE:FUNC, such as rewards.py:accuracy, not %q", o.python)
	case o.timeout <= 0:
		return nil, cli.Usagef("--timeout must be above 0")
	}
	source, name := o.python[:colon], o.python[colon+1:]
	// A source that is no file may be a module, so it is for Python to refuse.
	if code, err := os.ReadFile(source); err == nil {
		s.Record("python-sha256", fmt.Sprintf("%x", sha256.Sum256(code)))
	}
	return verifier.StartFunction(source, name, max(o.jobs, 1), o.timeout)
}
