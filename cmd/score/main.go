// Command score adds what a model makes of tokens that were already sampled.
package main

import (
	"os"
	"regexp"

	"github.com/rlpipe/rlpipe/internal/data/query"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

type options struct {
	model, run, policy, device, dtype string
	as, templateArgs                  string
	context                           string
	features, where                   []string
	batchTokens                       int
	list, allowChanges, average       bool
}

var plainName = regexp.MustCompile(`^\w+$`)

func main() {
	var o options
	cli.Main(cli.Command{
		Name:    "score",
		Summary: "add token log-probabilities and features under any model",
		Description: "Adds NAME_logprobs for each row's tokens, at the row's temperature, and the features that are asked for. " +
			"In a training run it uses the weights that sampled the row, unless it is told otherwise.",
		Example:     "sample -n 8 | verify | score --as ref | advantage --estimator rloo:kl=0.05\nscore rollouts.parquet --feature polarity",
		TakesShards: true, TimedAs: func() string { return "score " + o.as },
		Flags: []*cli.Flag{
			cli.ModelFlag(&o.model), cli.RunFlag(&o.run),
			cli.String(&o.as, "as", "policy", "write the column `NAME`_logprobs; ref also means --policy base").Fixed(),
			cli.PolicyFlag(&o.policy), cli.AllowChangesFlag(&o.allowChanges),
			cli.Bool(&o.average, "ema", "use the moving average of the policy, which update --ema keeps").Fixed(),
			cli.String(&o.context, "context", "", "score under `TEMPLATE` in place of the question, as in '{question} A solution: {right.completion}'").Fixed(),
			cli.Strings(&o.where, "where", "score only the rows that pass `TEST`, such as correct=true; may be repeated").Fixed(),
			cli.Strings(&o.features, "feature", "also add the feature `NAME[:key=value,...]`; may be repeated").Fixed(),
			cli.String(&o.templateArgs, "template-args", "", "a `JSON` object of variables for the chat template, for rows without prompt_tokens").Fixed(),
			cli.Int(&o.batchTokens, "max-batch-tokens", 0, "pass `N` tokens through the model at once (default: by the memory at hand)").Min(1),
			cli.DeviceFlag(&o.device), cli.DTypeFlag(&o.dtype),
			cli.Bool(&o.list, "list", "list the features with their settings, and exit").Unrecorded(),
		},
		Run: o.scoreAll,
	})
}

func (o *options) scoreAll(s *cli.Stage) (err error) {
	beside := s.Given("model") && !policy.SameFile(o.model, o.run)
	switch {
	case o.list:
		return features.List(os.Stdout)
	case o.model == "" && o.run == "":
		return cli.Usagef("no model: give --model or set RLPIPE_MODEL")
	case !plainName.MatchString(o.as):
		return cli.Usagef("--as takes a name of letters, digits and _, such as ref")
	case o.as == "ref" && !s.Given("policy") && (!beside || o.run == ""):
		o.policy = "base"
	case o.as == "ref" && !s.Given("policy"), o.as != "policy" && beside && o.policy == "" && !o.average:
		o.run, o.policy = "", "latest" // a teacher stays as it is, even if the run began from it
	}
	p := &scorer{options: o, stage: s}
	if p.tests, err = query.ParseTests(o.where); err != nil {
		return cli.Usagef("--where %w", err)
	}
	if o.context != "" {
		if p.derived, err = template.ParseContext(o.context); err != nil {
			return cli.Usagef("--context: %w", err)
		}
	}
	for _, spec := range o.features {
		f, err := features.New(spec)
		if err != nil {
			return cli.Usagef("%v", err)
		}
		switch {
		case f.top == nil:
			p.chosen = append(p.chosen, f)
		case p.top == nil:
			p.top = f.top
		default:
			return cli.Usagef("give --feature top once")
		}
	}
	if p.derived != nil && p.derived.NamesPeers() {
		return s.MapSteps(p.score)
	}
	return s.MapStepsIfAny(p.score)
}
