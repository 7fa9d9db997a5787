package loss

import (
	"errors"

	"github.com/rlpipe/rlpipe/internal/method"
)

// Losses are the choices of --loss.
var Losses = method.NewRegistry("loss", method.Entry[Loss]{
	Name:    "clip",
	Summary: "PPO's clipped loss; on a step's first update it is the plain policy gradient",
	Settings: []method.Setting{
		method.Float("low", 0.2, "a token with a negative advantage is not pushed below a ratio of 1 - low"),
		method.Float("high", 0.2, "a token with a positive advantage is not pushed above a ratio of 1 + high"),
	},
	New: func(v method.Values) (Loss, error) {
		if v.Float("low") < 0 || v.Float("high") < 0 {
			return Loss{}, errors.New("low and high cannot be negative")
		}
		l := Clip(v.Float("low"), v.Float("high"))
		if v.Given("low") || v.Given("high") {
			l.OffPolicyOnly = "the clip range"
		}
		return l, nil
	},
})
