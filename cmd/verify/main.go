// Command verify gives each completion a reward.
package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/internal/reward/compose"
	"github.com/rlpipe/rlpipe/internal/reward/judge"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/sys/child"
)

type options struct {
	verifier, exec         string
	python                 []string
	correctAt, maxFailures float64
	timeout                time.Duration
	jobs                   int
	list                   bool
	bench                  judge.Bench
}

func main() {
	var o options
	cli.Main(cli.Command{
		Name:    "verify",
		Summary: "give each completion a reward",
		Description: `Reads completion, and answer or whatever else the verifier needs. Adds reward, correct,
extracted and reason. A row that cannot be scored gets a null reward, never 0.`,
		Example: `verify rollouts.jsonl | rlpipe eval
verify rollouts.jsonl --verifier 'math + 0.1*format + overlong'
verify rollouts.jsonl --python rewards.py:accuracy --correct-at 1`,
		TakesShards: true, TakesDumps: true, UsesAnswers: true, TimedAs: cli.Named("verify"),
		Flags: []*cli.Flag{
			cli.String(&o.verifier, "verifier", "", "the `VERIFIER`, or a combination, for every row (default: the row's own, else math)").Fixed().
				Once("to add verifiers up, write --verifier 'A + B'"),
			cli.Strings(&o.python, "python", "call the TRL or verl reward function `FILE:FUNC[:key=value,...]`; "+
				"several add up; RLPIPE_PYTHON names the interpreter").Fixed(),
			cli.String(&o.exec, "exec", "", "ask the shell command `CMD`, which answers each row with a line of JSON").Fixed().
				Once("to add commands up, write --verifier 'exec:\"A\" + exec:\"B\"'"),
			cli.String(&o.bench.Model, "judge", "", "the `MODEL` that the verifiers judge and rubric ask").Fixed().
				Once("to ask two judges, write --verifier 'judge:model=A + judge:model=B'"),
			cli.String(&o.bench.Server, "server", "", "have the OpenAI-compatible server at `URL` judge; its key is in RLPIPE_API_KEY"),
			cli.Float(&o.correctAt, "correct-at", 0, "call a row correct if it has at least this `REWARD`"),
			cli.Duration(&o.timeout, "timeout", 5*time.Minute, "the `TIME` that a checker may take for one row, or for one call of a TRL function"),
			cli.Float(&o.maxFailures, "max-failures", 0.5, "fail if the checker crashes or times out on more than this `SHARE` of a step").Min(0).Max(1),
			cli.Int(&o.jobs, "jobs", 0, "check `N` rows at once (default: one for each CPU, and one process of your own checker)").Min(1).Max(1024).Unrecorded(),
			cli.Bool(&o.list, "list", "list the verifiers").Unrecorded(),
		},
		Run: o.run,
	})
}

func (o *options) run(s *cli.Stage) error {
	if o.list {
		return compose.List(os.Stdout, verifier.Table, o.bench.Table())
	}
	plan, err := o.plan(s)
	if err != nil {
		return err
	}
	s.Fix("code", child.Fingerprint(append(plan.Sources, child.ScriptsIn(o.exec+" "+o.verifier)...)))
	if len(o.python) == 1 {
		s.Fix("--python", strconv.Quote(o.python[0])) // as run directories have it
	}
	defer plan.Close()
	defer o.bench.Close()
	if (s.Given("judge") || s.Given("server")) && !plan.Batched {
		if o.verifier == "" && o.exec == "" && o.python == nil { // the rewards would pass for the judge's
			return cli.Usagef("--judge and --server need a verifier that asks a model, such as --verifier judge")
		}
		s.Warnf("--judge and --server have no effect without a verifier that asks a model, such as --verifier judge")
	}
	plan.Verify = verifier.ExceptBroken(plan.Verify)
	if err := plan.Start(); err != nil {
		return err
	}

	checker := checker{stage: s, verify: plan.Verify, settle: plan.Settle, runsUsersCode: plan.RunsUsersCode}
	checker.tally = tally{warnf: s.Warnf, notef: s.Notef, maxFailures: o.maxFailures, decided: map[string]int{}}
	if s.Given("correct-at") {
		s.Fix("--correct-at", fmt.Sprint(o.correctAt))
		checker.verify = verifier.CorrectAt(plan.Verify, o.correctAt)
	} else {
		s.Fix("--correct-at", "")
		s.Record("correct-at", nil) // 0 would be a threshold
	}
	switch {
	case plan.WholeSteps:
		err = s.MapSteps(checker.checkStep)
	case plan.Batched:
		err = s.MapStepsIfAny(checker.check)
	case plan.Serial:
		err = s.Map(checker.check)
	default:
		err = checker.overlap()
	}
	if err != nil {
		return err
	}
	if err := plan.Finish(); err != nil {
		return err
	}
	return checker.tally.finish()
}

func (o *options) plan(s *cli.Stage) (*compose.Plan, error) {
	var expressions []string
	if o.verifier != "" {
		expressions = append(expressions, o.verifier)
	}
	if s.Given("python") {
		var functions []string
		for _, function := range o.python {
			functions = append(functions, compose.Python(function))
		}
		expressions = append(expressions, strings.Join(functions, " + "))
	}
	if s.Given("exec") {
		expressions = append(expressions, compose.Exec(o.exec))
	}
	expression := strings.Join(expressions, " + ")
	switch {
	case len(expressions) > 1:
		return nil, cli.Usagef("give only one of --verifier, --python and --exec; to add them up, write --verifier '%s'", expression)
	case o.timeout <= 0:
		return nil, cli.Usagef("--timeout must be above 0")
	}
	o.bench.Timeout, o.bench.Notef = o.timeout, s.Notef
	plan, err := compose.New(expression, verifier.Table, compose.Options{
		Jobs: o.jobs, Timeout: o.timeout, Judges: o.bench.Table(), Warnf: s.Warnf, Notef: s.Notef,
	})
	if err != nil {
		return nil, cli.Usagef("%v", err)
	}
	return plan, nil
}
