// Command verify gives each completion a reward.
package main

import (
	"time"

	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/verify"
)

func main() {
	var config verify.Config
	cli.Main(cli.Command{
		Name:    "verify",
		Summary: "give each completion a reward",
		Description: `Reads the column completion, and answer or whatever else the verifier needs. Adds the columns reward,
correct, extracted and reason. A row that cannot be scored gets a null reward, never 0.`,
		Example: `verify rollouts.jsonl | rlpipe eval
verify rollouts.jsonl --verifier 'math + 0.1*format + overlong'
verify rollouts.jsonl --python rewards.py:accuracy --correct-at 1`,
		TakesShards: true,
		TakesDumps:  true,
		UsesAnswers: true,
		TimedAs:     cli.Named("verify"),
		Flags:       flags(&config),
		Run:         func(s *cli.Stage) error { return verify.Run(s, config) },
	})
}

func flags(config *verify.Config) []*cli.Flag {
	return []*cli.Flag{
		cli.String(&config.Verifier, "verifier", "",
			"the `VERIFIER`, or a combination, for every row (default: the row's verifier column, or else math)").
			FixedOnResume().Once("to add verifiers up, write --verifier 'A + B'"),
		cli.Strings(&config.Python, "python",
			"call the TRL or verl reward function `FILE:FUNC[:key=value,...]`; "+
				"repeat the flag to add functions up; RLPIPE_PYTHON names the interpreter").
			FixedOnResume(),
		cli.String(&config.Exec, "exec", "", "ask the shell command `CMD`, which answers each row with a line of JSON").
			FixedOnResume().Once(`to add commands up, write --verifier 'exec:"A" + exec:"B"'`),
		cli.String(&config.Judge, "judge", "", "the `MODEL` that verifiers such as judge and rubric ask").
			FixedOnResume().Once("to ask two judges, write --verifier 'judge:model=A + judge:model=B'"),
		cli.String(&config.Server, "server", "",
			"ask a judge on the OpenAI-compatible server at `URL`; RLPIPE_API_KEY holds its key"),
		cli.Float(&config.CorrectAt, "correct-at", 0, "call a row correct if it has at least this `REWARD`").FixedOnResume(),
		cli.Duration(&config.Timeout, "timeout", 5*time.Minute,
			"the `TIME` that a checker may take for one row, or for one call of a TRL function"),
		cli.Float(&config.MaxFailures, "max-failures", 0.5,
			"fail if the checker crashes or times out on more than this `SHARE` of a step's rows").
			Min(0).Max(1),
		cli.Int(&config.Jobs, "jobs", 0,
			"check `N` rows at once (default: one for each CPU, but one process of your own checker)").
			Min(1).Max(1024).Unrecorded(),
		cli.Bool(&config.List, "list", "list the verifiers and their settings").Unrecorded(),
	}
}
