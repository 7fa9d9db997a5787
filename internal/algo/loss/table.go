package loss

import (
	"cmp"

	"github.com/rlpipe/rlpipe/internal/method"
)

type settings = []method.Setting

// Losses are the choices of --loss.
var Losses = method.NewRegistry("loss",
	clipped("clip", "PPO's clipped loss; on a step's first update it is the plain policy gradient", Bounds{0.2, 0.2, 0}, nil,
		func(b Bounds, _ method.Values) Loss { return Clip(b) }),
	clipped("gspo", "the clipped loss with one ratio for each row", Bounds{3e-4, 4e-4, 0}, nil,
		func(b Bounds, _ method.Values) Loss { return gspo(b) }),
	method.Simple("cispo", "the policy gradient, weighted by a ratio that is capped",
		settings{method.Float("cap", 5, "the largest ratio").Min(1)},
		func(v method.Values) Loss { return cispo(v.Float("cap")).offPolicyOnly(v, "cap") }),
	method.Fixed("sft", "the likelihood, weighted by the advantage if the rows have one", likelihood()),
	method.Simple("lpo", "the divergence between softmaxes of a group's rewards and of its ratios", settings{
		method.Choice("kl", []string{"forward", "reverse"}, "the direction"),
		method.Choice("tau", []string{"std", "one", "mean"}, "what divides the group's rewards"),
	}, func(v method.Values) Loss { return lpo(v.String("kl") == "reverse", lpoTemperatures[v.String("tau")]) }),
	method.Simple("conspo", "each correct row is to be likelier than its group's wrong ones", settings{
		method.Float("tau", 1, "the temperature").Above(0),
		method.Float("margin", 0.1, "by how much, once 30% of the steps are done").Min(0),
	}, func(v method.Values) Loss { return conspo(v.Float("tau"), v.Float("margin")) }),
	method.Simple("popo", "the likelihood of the rows that the popo estimator chose, with two more terms", settings{
		method.Float("similarity", 0.1, "the pull of hidden states towards those of the weights' moving average").Min(0),
		method.Float("entropy", 0.01, "the entropy bonus").Min(0),
		method.Float("momentum", 0.995, "of that average").Min(0).Max(1),
		method.Float("noise", 0.02, "the standard deviation of noise on its states").Min(0),
		method.Int("width", 1024, "of the head that predicts them").Min(2).Max(1 << 16),
	}, func(v method.Values) Loss {
		return popo(popoSettings{v.Float("similarity"), v.Float("entropy"), v.Float("momentum"), v.Float("noise"), v.Int("width")})
	}),
	clipped("htpo", "the clipped loss, changed for some tokens by difficulty, verdict and entropy", Bounds{0.2, 0.28, 10},
		settings{method.Float("hard", 0.6, "a prompt is hard below this accuracy").Min(0).Max(1)},
		func(b Bounds, v method.Values) Loss { return htpo(b, v.Float("hard")) }),
	clipped("s-trace", "the clipped loss, with credit passed back to tokens of high entropy", Bounds{0.2, 0.2, 0},
		settings{decaySetting, method.Float("share", 0.2, "of a row's tokens that receive it").Above(0).Max(1)},
		func(b Bounds, v method.Values) Loss { return trace(b, v.Float("lambda"), v.Float("share")) }),
	clipped("p-trace", "the clipped loss, with credit passed back to every earlier token", Bounds{0.2, 0.2, 0}, settings{decaySetting},
		func(b Bounds, v method.Values) Loss { return trace(b, v.Float("lambda"), 1) }),
	clipped("aipo", "the clipped loss, plus a weighted likelihood of what advisers wrote", Bounds{0.2, 0.2, 0},
		settings{method.Float("floor", 0.2, "the least weight of such a token").Min(0).Max(1)},
		func(b Bounds, v method.Values) Loss { return aipo(b, v.Float("floor")) }),
	method.Simple("shaped", "the advantage times r / (r + gamma), where r is the ratio to the sampler's probability", settings{method.Float("gamma", 0.1, "where that levels off").Above(0)},
		func(v method.Values) Loss { return shaped(v.Float("gamma")) }),
	method.Fixed("sort", "the likelihood, weighted by the geometric mean of the policy's and the teacher's probability", planWeighted()),
	method.Simple("fest", "each group's demonstration is to gain on its rollouts, as measured from the reference", settings{
		method.Choice("form", []string{"grpo", "dpo"}, "weighted likelihood and a clipped loss, or a logistic loss"),
		method.Float("failed", 0, "beta where the whole group failed; 0 is the form's own").Min(0),
		method.Float("wrong", 0, "for another wrong row").Min(0), method.Float("correct", 0, "for a correct row").Min(0),
		method.Float("scale", 1, "multiplies the betas, which suit rows of thousands of tokens").Above(0),
		method.Float("weight", 0.01, "of the logistic loss").Min(0),
	}, func(v method.Values) Loss {
		betas := festBetas[v.String("form")]
		for i, name := range []string{"failed", "wrong", "correct"} {
			betas[i] = v.Float("scale") * cmp.Or(v.Float(name), betas[i])
		}
		if v.String("form") == "dpo" {
			return festDPO(betas, v.Float("weight"))
		}
		return festGRPO(betas)
	}),
	method.Simple("distill", "a divergence from the teacher's distribution, over some tokens and the rest as one", settings{
		method.Float("alpha", 0.5, "0 is KL(teacher, policy), 1 is KL(policy, teacher), and between them lies Jensen-Shannon's").Min(0).Max(1),
		method.Float("cap", 2, "the largest ratio that weighs a token").Min(1),
	}, func(v method.Values) Loss { return distill(v.Float("alpha"), v.Float("cap")) }),
)

var decaySetting = method.Float("lambda", 0.9, "the share of credit that is left after each token").Min(0).Max(1)

// clipped is the entry of a loss that has Bounds.
func clipped(name, summary string, b Bounds, more settings, build func(Bounds, method.Values) Loss) method.Entry[Loss] {
	return method.Simple(name, summary, append(settings{
		method.Float("low", b.Low, "a token with a negative advantage is not pushed below a ratio of 1 - low").Min(0),
		method.Float("high", b.High, "a token with a positive advantage is not pushed above a ratio of 1 + high").Min(0),
		method.Float("dual", b.Dual, "a token with a negative advantage is not pushed once its ratio is above this; 0 is off").Min(0),
	}, more...), func(v method.Values) Loss {
		return build(Bounds{v.Float("low"), v.Float("high"), v.Float("dual")}, v).offPolicyOnly(v, "low", "high", "dual")
	})
}

func (l Loss) offPolicyOnly(v method.Values, names ...string) Loss {
	for _, name := range names {
		if v.Given(name) {
			l.OffPolicyOnly = "the clip range"
		}
	}
	return l
}
