package verifier

import (
	"errors"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var overlongMethod = method.Entry[Verifier]{
	Name:    "overlong",
	Summary: "DAPO's penalty: 0 up to max - buffer, falling to -1 at max",
	New:     func() Verifier { return &overlongVerifier{} },
}

// overlongVerifier is the soft overlong punishment of DAPO, as in verl's code:
//
//	reward = -clamp((length - (max - buffer)) / buffer, 0, 1)
type overlongVerifier struct {
	lengthPenalty
	buffer int
}

func (v *overlongVerifier) Settings() []method.Setting {
	return []method.Setting{
		v.maxSetting(),
		method.Int(&v.buffer, "buffer", 0, "the length over which the penalty grows; 0 means a fifth of max").Min(0),
		v.unitSetting(),
	}
}

func (v *overlongVerifier) Init() error {
	if v.maxLength > 0 && v.buffer > v.maxLength {
		return errors.New("buffer must lie between 0 and max")
	}
	return v.lengthPenalty.Init()
}

func (v *overlongVerifier) Verify(rows *format.Batch) ([]Verdict, error) {
	return v.penalize(rows, func(length, limit float64) float64 {
		buffer := min(float64(v.buffer), limit)
		if v.buffer == 0 {
			buffer = limit / 5
		}
		return (length - (limit - buffer)) / buffer
	})
}
