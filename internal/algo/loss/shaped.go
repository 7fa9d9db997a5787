package loss

import "github.com/rlpipe/rlpipe/internal/base/method"

var shapedMethod = method.Entry[Loss]{
	Name:    "shaped",
	Summary: "the advantage times r / (r + gamma), where r is the ratio to the sampler's probability",
	New:     func() Loss { return &shaped{} },
}

// shaped is −A·r / (r + γ), where r is the token's probability divided by the sampler's probability. It is for rows
// that were sampled with a context in place of the prompt that they are trained under. Its gradient is greatest for the
// tokens that are unlikely without that context, which a clipped ratio would hardly move.
//
// Source: the authors' code of LoPE.
type shaped struct {
	advantageWeighted
	gamma float64
}

func (s *shaped) Settings() []method.Setting {
	return []method.Setting{method.Float(&s.gamma, "gamma", 0.1, "the ratio at which the gradient is greatest").Above(0)}
}

func (*shaped) Traits() Traits {
	return Traits{Aggregation: TokenMean, Needs: Advantages | SamplerLogProbs, AnyPolicy: true}
}

func (s *shaped) Compute(rows []*Row) error {
	for token := range tokensOf(rows...) {
		ratio := boundedExp(token.LogProb - token.SamplerLogProb)
		denominator := ratio + s.gamma
		token.Loss = -token.Advantage * ratio / denominator
		token.Grad = -token.Advantage * s.gamma * ratio / (denominator * denominator)
	}
	return nil
}
