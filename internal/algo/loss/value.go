package loss

import "github.com/rlpipe/rlpipe/internal/base/method"

var valueMethod = method.Entry[Loss]{
	Name:    "value",
	Summary: "trains a critic: PPO's clipped squared error between each token's value and its return",
	New:     func() Loss { return &value{} },
}

// value is ½·max((V − R)², (clip(V, V_old − c, V_old + c) − R)²), where V is a token's value and R its return.
//
// Source: verl's code.
type value struct {
	everyRow
	clip float64
}

func (v *value) Settings() []method.Setting {
	const help = "a value has no gradient once it has moved this far towards its return; 0 is off"
	return []method.Setting{method.Float(&v.clip, "clip", 0.5, help).Min(0)}
}

func (v *value) Traits() Traits {
	traits := Traits{Aggregation: TokenMean, Needs: TokenValues, AnyPolicy: true}
	if v.clip > 0 {
		traits.Needs |= OldValues
	}
	return traits
}

func (v *value) Compute(rows []*Row) error {
	for token := range tokensOf(rows...) {
		residual := token.Value - token.Return
		token.Result = Result{Loss: residual * residual / 2, ValueGrad: residual}
		if v.clip == 0 {
			continue
		}
		clipped := min(token.OldValue+v.clip, max(token.OldValue-v.clip, token.Value)) - token.Return
		if clipped*clipped > residual*residual {
			token.Result = Result{Loss: clipped * clipped / 2, Clipped: +1}
			if token.Value < token.OldValue {
				token.Clipped = -1
			}
		}
	}
	return nil
}
