package advantage

import "github.com/rlpipe/rlpipe/internal/method"

type (
	settings = []method.Setting
	values   = method.Values
)

// compares is what an estimator needs to compare rewards within a group.
const compares = Rewards | Peers

var (
	klSetting       = method.Float("kl", 0, "takes this times the log-ratio to the reference off the reward").Min(0)
	lambdaSetting   = method.Float("lambda", 0.1, "the advantage of a correct row").Above(0)
	polaritySetting = method.Choice("polarity", []string{"exact", "approximate"}, "from score, or from the sampled token alone")
)

func nsrSettings(schedules ...string) settings {
	return settings{
		method.Choice("schedule", schedules, "how the penalty falls"),
		method.Float("max", 1.5, "the first penalty of a schedule").Min(0), method.Float("min", 0.5, "its last").Min(0),
		method.Float("kappa", 0.03, "the exponential one's rate, for each step").Min(0),
	}
}

func nsrOf(v values) nsr {
	return nsr{schedule: v.String("schedule"), least: v.Float("min"), most: v.Float("max"), kappa: v.Float("kappa")}
}

// Table holds every estimator.
var Table = method.NewRegistry("estimator",
	method.Simple("grpo", "the reward less its group's mean, over the standard deviation", settings{
		method.Float("eps", grpoEps, "added to the standard deviation; TRL uses 1e-4").Min(0),
		method.Choice("std", []string{"group", "step"}, "whose standard deviation"),
	}, func(v values) Estimator {
		if v.String("std") == "step" {
			return Estimator{compares, func(s *Step) error { centredOverStep(s, v.Float("eps")); return nil }}
		}
		return eachGroup(compares, func(g Group) { g.grpo(v.Float("eps")) })
	}),
	method.Fixed("dr-grpo", "the reward less its group's mean", eachGroup(compares, Group.drGRPO)),
	method.Simple("rloo", "the reward less the mean of the others in its group", settings{klSetting}, func(v values) Estimator {
		return eachGroup(compares|withKL(v.Float("kl")), func(g Group) { g.rloo(v.Float("kl")) })
	}),
	method.Simple("reinforce-pp", "each token's return, whitened over the step", settings{
		method.Bool("baseline", false, "first take the group's mean off the reward"), klSetting,
		method.Float("gamma", 1, "the discount for each token").Min(0).Max(1),
	}, func(v values) Estimator {
		needs := Rewards | Lengths | withKL(v.Float("kl"))
		if v.Bool("baseline") {
			needs |= Peers
		}
		return Estimator{needs, func(s *Step) error { return reinforcePP(s, v.Float("kl"), v.Float("gamma"), v.Bool("baseline")) }}
	}),
	method.Fixed("psr", "1 for a correct row; wrong ones are left out", byVerdict(1, 0)),
	method.Fixed("nsr", "-1 for a wrong row; correct ones are left out", byVerdict(0, -1)),
	method.Simple("w-reinforce", "lambda for a correct row, and -1 for a wrong one", settings{lambdaSetting},
		func(v values) Estimator { return byVerdict(v.Float("lambda"), -1) }),
	method.Fixed("sign", "1 for a correct row, and -1 for a wrong one", byVerdict(1, -1)),
	method.Simple("agpo", "a softened group advantage, with a penalty for being wrong", settings{
		method.Float("delta", 2, "its square is added to the variance").Min(0), method.Float("penalty", 1, "taken off a wrong row").Min(0),
	}, func(v values) Estimator {
		return eachGroup(Verdicts|Peers, func(g Group) { g.agpo(v.Float("delta"), v.Float("penalty")) })
	}),
	method.Simple("a-nsr", "w-reinforce, with a reward that rises and a penalty that falls", nsrSettings("exponential", "cosine", "accuracy"),
		func(v values) Estimator { return nsrOf(v).estimator() }),
	method.Simple("cw-nsr", "w-reinforce, with more penalty for a confident error", append(settings{
		lambdaSetting, method.Float("alpha", 1, "the power of the confidence").Min(0), method.Float("floor", 0.1, "the least that it counts").Min(0),
	}, nsrSettings("constant", "exponential", "cosine", "accuracy")...), func(v values) Estimator {
		n := nsrOf(v)
		n.lambda, n.alpha, n.leastConfidence = v.Float("lambda"), v.Float("alpha"), v.Float("floor")
		return n.estimator()
	}),
	method.Simple("icr", "grpo, with a bonus for the shortest correct rows", settings{method.Float("alpha", 0.5, "the bonus").Min(0)},
		func(v values) Estimator {
			return eachGroup(compares|Verdicts|Lengths, func(g Group) { g.icr(v.Float("alpha")) })
		}),
	method.Simple("ucpo", "grpo, favouring the less likely of the correct rows", settings{method.Float("tau", 0.2, "the share that is moved").Min(0).Max(1)},
		func(v values) Estimator {
			return eachGroup(compares|LogProbs, func(g Group) { g.ucpo(v.Float("tau")) })
		}),
	method.Simple("bolt", "weights for --loss sft: exp(reward / beta), over the group's mean", settings{method.Float("beta", 0.5, "the temperature").Above(0)},
		func(v values) Estimator {
			return Estimator{compares, func(s *Step) error { return bolt(s, v.Float("beta")) }}
		}),
	method.Fixed("popo", "weights for --loss popo: a softmax over the positive rows' likelihoods", eachGroup(compares|LogProbs, Group.popo)),
	method.Simple("papo", "grpo, tilted by token against the entropy's trend", settings{
		method.Float("kappa", 0.2, "the largest tilt").Min(0).Max(0.99),
		method.Float("trend", 0.01, "the entropy's relative change in a step that brings it").Above(0), polaritySetting,
	}, func(v values) Estimator {
		return byPolarity(v.String("polarity") == "exact", Entropies|Memory, func(s *Step, _ []float64) float64 { return papo(s, v.Float("kappa"), v.Float("trend")) })
	}),
	method.Simple("opefo", "grpo, tilted by token so that the entropy stays", settings{polaritySetting},
		func(v values) Estimator { return byPolarity(v.String("polarity") == "exact", 0, opefo) }),
	method.Simple("ep-grpo", "grpo gated by entropy, plus each token's drift from the reference", settings{
		method.Int("buckets", 10, "stages of progress within which tokens are compared").Min(1).Max(1 << 16),
		method.Float("gamma", 5, "the gate's steepness").Min(0), method.Float("eta", 0.2, "the drift's weight").Min(0),
	}, func(v values) Estimator {
		return eachGroup(compares|LogProbs|Entropies|Reference, func(g Group) { g.epGRPO(v.Int("buckets"), v.Float("gamma"), v.Float("eta")) })
	}),
	method.Simple("resrl", "grpo, sparing wrong tokens whose hidden states are like the correct ones'", settings{
		method.Int("rank", 0, "directions of those states; 0 is 64, or a quarter of a narrow model's width").Min(0),
		method.Float("positive", 0.1, "the weight of a positive row").Min(0), method.Float("floor", 0.1, "the least of a negative token").Min(0).Max(1),
	}, func(v values) Estimator {
		return eachGroup(compares|TokenStates, func(g Group) { g.resRL(v.Int("rank"), v.Float("positive"), v.Float("floor")) })
	}),
	method.Simple("gcpo", "grpo, with more of a group's reward for the rows that differ", settings{
		method.Choice("embedding", []string{"bigrams", "hidden", "column"}, "token pairs, completion_hidden, or a column embedding"),
		method.Float("eta", 1, "the scale of the volume").Above(0), method.Bool("std", true, "divide by the standard deviation"),
	}, func(v values) Estimator {
		return Estimator{compares, func(s *Step) error { return gcpo(s, embeddings[v.String("embedding")], v.Float("eta"), v.Bool("std")) }}
	}),
	method.Simple("poise", "the reward less what a probe on hidden states predicts from the group's other rows", settings{
		method.Int("bootstrap", 16, "steps of rloo before the probe is used").Min(1),
		method.Int("buffer", 4096, "recent rows that it is fitted to").Min(2).Max(1 << 20), method.Float("ridge", 100, "the penalty on its weights").Above(0),
	}, func(v values) Estimator {
		return Estimator{compares | Entropies | MeanStates | Memory, poise{v.Int("bootstrap"), v.Int("buffer"), v.Float("ridge")}.apply}
	}),
	method.Simple("cipo", "grpo; reviews of an attempt are only centred, with a penalty for spoiling a correct one", settings{method.Float("lambda", 1, "the penalty").Min(0)},
		func(v values) Estimator {
			return Estimator{compares | Verdicts, func(s *Step) error { return cipo(s, v.Float("lambda")) }}
		}),
	method.Simple("imax", "dr-grpo, with a bonus where a classifier can tell which soft prefix wrote the row", settings{
		method.Float("beta", 0.1, "its weight").Min(0), method.Int("prefixes", 4, "how many there are").Min(1),
	}, func(v values) Estimator {
		return Estimator{compares, func(s *Step) error { return imax(s, v.Float("beta"), v.Int("prefixes")) }}
	}),
	method.Simple("rlrt", "grpo, with more for the tokens of correct rows that the teacher did not expect", settings{
		method.Float("lambda", 0.5, "the share that is moved, at first").Min(0).Max(1), method.Int("steps", 30, "over which that falls to 0").Min(1),
		method.Float("eps", 0.5, "a token's weight stays this near to 1").Min(0).Max(1),
	}, func(v values) Estimator {
		return Estimator{compares | Verdicts | LogProbs | Taught, func(s *Step) error {
			return rlrt(s, v.Float("lambda")*max(0, 1-float64(s.Number)/float64(v.Int("steps"))), v.Float("eps"))
		}}
	}),
	method.Fixed("vpr", "the reward less its group's mean, whitened over the groups that are not flat", Estimator{compares, vpr}),
	method.Fixed("paired", "the reward less its group's mean, over the population's standard deviation", eachGroup(compares, paired)),
	method.Simple("cusearch", "grpo, training only on the rows that searched deepest", settings{
		method.Float("keep", 0.5, "their share").Above(0).Max(1), method.Choice("mode", []string{"auto", "phase"}, "or those at a depth that rises"),
	}, func(v values) Estimator {
		phased := v.String("mode") == "phase"
		return Estimator{compares | map[bool]Need{true: Memory}[phased], func(s *Step) error { return cuSearch(s, v.Float("keep"), phased) }}
	}),
	method.Simple("dept", "the reward less a baseline for each role, which is pushed aside when self-play is stuck", settings{
		method.Float("fast", 0.5, "the momentum of the fast baseline").Min(0).Max(1), method.Float("slow", 0.95, "of the slow one").Min(0).Max(1),
	}, func(v values) Estimator {
		return Estimator{Rewards | Memory, func(s *Step) error { return dept(s, v.Float("fast"), v.Float("slow")) }}
	}),
	method.Simple("copd", "each token's log-probability under the teacher, less the policy's own", settings{method.Float("beta", 1, "the scale").Above(0)},
		func(v values) Estimator {
			return Estimator{LogProbs | Taught, func(s *Step) error { return copd(s, v.Float("beta")) }}
		}),
)
