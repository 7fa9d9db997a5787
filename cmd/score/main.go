// Command score adds what a model makes of tokens that were already sampled.
package main

import (
	"os"
	"regexp"

	"github.com/rlpipe/rlpipe/internal/cli"
)

type options struct {
	model, run, policy, device, dtype string
	as, templateArgs                  string
	features                          []string
	batchTokens                       int
	list, allowChanges                bool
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
			cli.Strings(&o.features, "feature", "also add the feature `NAME[:key=value,...]`; may be repeated").Fixed(),
			cli.String(&o.templateArgs, "template-args", "", "a `JSON` object of variables for the chat template, for rows without prompt_tokens").Fixed(),
			cli.Int(&o.batchTokens, "max-batch-tokens", 0, "pass `N` tokens through the model at once (default: by the memory at hand)").Min(1),
			cli.DeviceFlag(&o.device), cli.DTypeFlag(&o.dtype),
			cli.Bool(&o.list, "list", "list the features with their settings, and exit").Unrecorded(),
		},
		Run: o.scoreAll,
	})
}

func (o *options) scoreAll(s *cli.Stage) error {
	switch {
	case o.list:
		return features.List(os.Stdout)
	case o.model == "" && o.run == "":
		return cli.Usagef("no model: give --model or set RLPIPE_MODEL")
	case !plainName.MatchString(o.as):
		return cli.Usagef("--as takes a name of letters, digits and _, such as ref")
	case o.as == "ref" && !s.Given("policy"):
		o.policy = "base"
	}
	p := &scorer{options: o, stage: s}
	for _, spec := range o.features {
		f, err := features.New(spec)
		if err != nil {
			return cli.Usagef("%v", err)
		}
		p.chosen = append(p.chosen, f)
	}
	return s.MapStepsIfAny(p.score)
}
