package advantage

import "github.com/rlpipe/rlpipe/internal/base/method"

var opefoMethod = method.Entry[Estimator]{
	Name:    "opefo",
	Summary: "grpo, with the tokens weighted so that the update leaves the entropy unchanged",
	New:     func() Estimator { return &opefo{} },
}

// opefo is on-policy entropy flow balancing. It scales each token's GRPO advantage by 1 + tilt if training on the token
// raises the entropy, and by 1 − tilt if it lowers the entropy; see polarity.go. The tilt makes the step's changes in
// entropy cancel. With up the sum of the predicted rises, and down the sum of the predicted falls:
//
//	tilt = (down − up) / (down + up)
//
// Source: our reading of the abstract.
type opefo struct {
	polarity string
}

func (o *opefo) Settings() []method.Setting { return []method.Setting{polaritySetting(&o.polarity)} }

func (*opefo) Needs() Needs { return Needs{Rewards: true, Groups: true} }

func (o *opefo) Estimate(step *Step) error {
	setGRPOAdvantages(step.Groups...)
	changes, err := entropyChanges(step, o.polarity)
	if err != nil {
		return err
	}
	var up, down float64
	for _, change := range changes.Concat(step.Rollouts()) {
		up += max(change, 0)
		down -= min(change, 0)
	}
	tilt := 0.0
	if up != 0 && down != 0 { // If either is 0, the formula's tilt of ±1 would remove the whole gradient.
		tilt = (down - up) / (down + up)
	}
	applyTilt(step, changes, tilt)
	return nil
}
