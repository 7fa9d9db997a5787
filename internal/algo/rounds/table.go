package rounds

import (
	"errors"

	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/method"
)

type (
	settings = []method.Setting
	values   = method.Values
)

const mostSamples = 1 << 16

func count(name string, fallback int, help string) method.Setting {
	return method.Int(name, fallback, help).Min(1).Max(mostSamples)
}

func share(name string, fallback float64, help string) method.Setting {
	return method.Float(name, fallback, help).Min(0).Max(1)
}

func checked(name, summary string, s settings, build func(values) (Rule, error)) method.Entry[Rule] {
	return method.Entry[Rule]{Name: name, Summary: summary, Settings: s, New: build}
}

var (
	groupSetting         = count("group", 8, "rollouts of a prompt")
	demonstrationSetting = method.String("demonstration", "solution or data_answer or data_completion or canonical_solution", "its column")
)

// Rules are the choices of the rounds command.
var Rules = method.NewRegistry("rule",
	method.Simple("dapo", "samples more prompts until enough groups have both correct and wrong rows", settings{
		method.Int("groups", 8, "how many are enough, and how many prompts a round takes").Min(1),
		method.Int("rounds", 10, "the most rounds in a step").Min(1),
		method.Choice("short", []string{"train", "fail"}, "what to do with a step that has too few"),
	}, func(v values) Rule { return refill(v.Int("groups"), v.Int("rounds"), v.String("short") == "train") }),
	method.Simple("hora", "gives the second half of the rollouts to the prompts where a success is likeliest to be new", settings{
		count("group", 8, "rollouts of a prompt, on average"), share("first", 0.5, "their share in the first round"),
		method.Float("prior", 1, "successes, and failures, that are assumed beforehand").Above(0),
	}, func(v values) Rule {
		return hora(v.Int("group"), max(1, int(v.Float("first")*float64(v.Int("group")))), v.Float("prior"))
	}),
	method.Simple("duet", "shares out a budget of tokens by each prompt's history, and cuts off rollouts that find no answer", settings{
		groupSetting, method.Float("budget", 0.5, "the share of their tokens that is spent").Above(0).Max(100),
		method.Int("max-tokens", 512, "that of sample").Min(1), share("grace", 0.05, "the share of it that a late rollout is granted"),
		share("least", 0.065, "the share of it before which none is stopped"), method.Float("spare", 0.05, "the chance that a late one may finish").Min(0).Max(1),
		method.Bool("confident", false, "also stop after the answer, once the model is sure of its tokens"),
		method.String("pattern", "", "the marker of an answer, as for sample --stop-when"),
	}, func(v values) Rule {
		return remembering(duet{v.Int("group"), v.Float("budget"), float64(v.Int("max-tokens")), v.Float("grace"), v.Float("least"), v.Float("spare"), v.Bool("confident"), v.String("pattern")}.step)
	}),
	method.Simple("lope", "samples prompts that always failed again, behind Lorem Ipsum", settings{
		groupSetting, count("more", 24, "further rollouts of such a prompt"), count("words", 100, "the fewest words; the most are three times that"),
		method.Float("gamma", 0.1, "of the loss shaped, for the successes").Above(0),
	}, func(v values) Rule { return lope(v.Int("group"), v.Int("more"), v.Int("words"), v.Float("gamma")) }),
	method.Simple("prefix-sampling", "continues from the start of a rare success or a rare failure, to bring the pass rate to a half", settings{groupSetting},
		func(v values) Rule { return prefixSampling(v.Int("group")) }),
	checked("sgac", "picks one of a step's prompts, and trains on that alone for some steps", settings{
		groupSetting, count("probes", 4, "rollouts of each candidate"), count("burst", 5, "the steps"),
		method.String("weights", "corrected", "of the score: corrected, published, or five numbers for 1, P, V, D and the level"),
	}, func(v values) (Rule, error) {
		weights, err := selectorWeights(v.String("weights"))
		return sgac(v.Int("group"), v.Int("probes"), int64(v.Int("burst")), weights), err
	}),
	checked("cipo", "also asks the policy to review its own attempts", settings{
		groupSetting, share("share", 0.3, "of those that are correct, at first"),
		method.String("template", reviewTemplate, "the request"),
	}, func(v values) (Rule, error) {
		context, err := template.ParseContext(v.String("template"))
		return cipo(v.Int("group"), v.Float("share"), context), err
	}),
	method.Simple("imax", "a group for each prompt and soft prefix", settings{
		count("prefixes", 4, "how many the model has"), count("group", 4, "rollouts under each"),
	}, func(v values) Rule { return imax(v.Int("prefixes"), v.Int("group")) }),
	checked("fest", "adds as many prompts again from a few that have a demonstration", settings{
		groupSetting, method.String("from", "", "a file of those, as prompts writes it"), demonstrationSetting,
		method.String("loss", "fest", "their loss"),
	}, func(v values) (Rule, error) {
		if v.String("from") == "" {
			return Rule{}, errors.New("from must name a file of prompts with demonstrations")
		}
		return fest(v.Int("group"), v.String("from"), v.String("demonstration"), v.String("loss")), nil
	}),
	method.Simple("sort", "adds the demonstration, and a plan of it, to each group that failed", settings{
		groupSetting, demonstrationSetting, method.Float("beta", 0.05, "the weight of their loss").Min(0),
	}, func(v values) Rule { return repair(v.Int("group"), v.String("demonstration"), v.Float("beta")) }),
	method.Simple("vpr", "has an environment score some candidates at each turn, and goes on with the best", settings{
		count("group", 4, "the candidates"), method.String("env", "sokoban:history=false", "as for sample --env"),
	}, func(v values) Rule { return vpr(v.String("env"), v.Int("group")) }),
	method.Simple("dpa-grpo", "a draft, a checker's objection, a revision and a decision; both actions of each choice are trained on", settings{
		count("revisions", 5, "to choose the best of"),
	}, func(v values) Rule { return dpa(v.Int("revisions")) }),
	method.Simple("tracelift", "the policy writes a plan, which earns by how it helps the role executor", settings{
		count("group", 4, "plans for a prompt"), method.Int("runs", 3, "further runs with each plan, and as many without").Min(0).Max(mostSamples),
	}, func(v values) Rule { return traceLift(v.Int("group"), v.Int("runs")) }),
	checked("exec", "a program of your own, over JSON Lines; also written exec:CMD", settings{method.String("command", "", "for /bin/sh")},
		func(v values) (Rule, error) { return external(v.String("command")) }),
)
