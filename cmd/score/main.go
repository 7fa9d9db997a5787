// Command score runs a model over completions that were already sampled: a language model, a reward model or a critic.
package main

import (
	"os"

	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/score"
)

func main() {
	var c score.Config
	var list bool
	cli.Main(cli.Command{
		Name:    "score",
		Summary: "add log-probabilities, rewards or values under any model",
		Description: "Adds the column NAME_logprobs, with the log-probability of each of the row's tokens at the row's " +
			"temperature, and the features that you ask for. In a training run it uses the weights that sampled the row, " +
			"unless you name others. With --reward-model it adds a reward in their place, and with --critic each token's value.",
		Example: "sample -n 8 | verify | score --as ref | advantage --estimator rloo:kl=0.05\n" +
			"sample -n 8 | verify | score --reward-model my-reward-model --weight 0.1 | advantage\n" +
			"score rollouts.parquet --feature polarity",
		TakesShards: true,
		TimedAs:     func() string { return "score " + c.Name() },
		Flags: []*cli.Flag{
			cli.ModelFlag(&c.Model),
			cli.RunFlag(&c.Run),
			cli.String(&c.As, "as", "policy", "write the column `NAME`_logprobs; ref also means --policy base").FixedOnResume(),
			cli.PolicyFlag(&c.Policy),
			cli.AllowChangesFlag(&c.AllowChanges),
			cli.Bool(&c.EMA, "ema", "use the moving average of the policy, which update --ema keeps").FixedOnResume(),
			cli.String(&c.Context, "context", "",
				"score under `TEMPLATE` in place of the question, as in '{question} A solution: {right.completion}'").
				FixedOnResume(),
			cli.Strings(&c.Where, "where",
				"score only the rows that pass `TEST`, such as correct=true; may be repeated").FixedOnResume(),
			cli.Strings(&c.Features, "feature", "also add the feature `NAME[:key=value,...]`; may be repeated").FixedOnResume(),
			cli.String(&c.RewardModel, "reward-model", "",
				"add the score of the sequence classifier `MODEL` as reward, and as model_reward or the NAME_reward of --as").
				FixedOnResume(),
			cli.Float(&c.Weight, "weight", 1,
				"add `W` times the reward model's score to the reward; needed if the rows have one").
				Min(-1e6).Max(1e6).FixedOnResume(),
			cli.String(&c.Label, "label", "", "reward the `LABEL` of a reward model that has several").FixedOnResume(),
			cli.Bool(&c.Critic, "critic", "add values, from the critic that update --critic trains").FixedOnResume(),
			cli.String(&c.CriticModel, "critic-model", "",
				"add values from the classifier `MODEL`; with --critic, the model that the critic starts from"),
			cli.String(&c.TemplateArgs, "template-args", "",
				"a `JSON` object of variables for the chat template, for rows without prompt_tokens").FixedOnResume(),
			cli.Int(&c.BatchTokens, "max-batch-tokens", 0,
				"put `N` tokens in a micro-batch (default: chosen from the free memory)").Min(1),
			cli.DeviceFlag(&c.Device),
			cli.DTypeFlag(&c.DType),
			cli.Bool(&list, "list", "list the features with their settings, and exit").Unrecorded(),
		},
		Run: func(s *cli.Stage) error {
			if list {
				return score.Features.List(os.Stdout)
			}
			return score.Run(s, c)
		},
	})
}
