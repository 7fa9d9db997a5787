package verifier

import (
	"math"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var lengthMethod = method.Entry[Verifier]{
	Name:    "length",
	Summary: "a penalty of |length - target| / max, down to -1",
	New:     func() Verifier { return &lengthVerifier{} },
}

// lengthVerifier penalises the distance from a target length:
//
//	reward = -min(|length - target| / max, 1)
type lengthVerifier struct {
	lengthPenalty
	target int
}

func (v *lengthVerifier) Settings() []method.Setting {
	return []method.Setting{
		v.maxSetting(),
		method.Int(&v.target, "target", 0, "the length that costs nothing").Min(0),
		v.unitSetting(),
	}
}

func (v *lengthVerifier) Verify(rows *format.Batch) ([]Verdict, error) {
	return v.penalize(rows, func(length, limit float64) float64 {
		return math.Abs(length-float64(v.target)) / limit
	})
}
