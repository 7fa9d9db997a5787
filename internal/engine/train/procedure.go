package train

// A Procedure moves the weights around the optimizer's own updates. Package procedure has the published ones.
// They embed [Plain], and override what they change.
type Procedure interface {
	// Start runs once, when the trainer is made.
	Start(t *Trainer) error
	// Update does one mini-batch.
	Update(t *Trainer, lr float64, descend Descent) error
	// FinishStep follows each training step, which counts from 0.
	FinishStep(t *Trainer, step int64, report func(name string, value float64)) error
	// Repeats reports whether Update may call descend more than once.
	Repeats() bool
	// NeedsEveryWeight reports whether the procedure cannot work on an adapter.
	NeedsEveryWeight() bool
}

// A Descent takes the mini-batch's gradient at the weights as they are, and one optimizer step unless that is zero.
type Descent func() (moved bool, err error)

// Plain is the procedure that takes one optimizer step for each mini-batch.
type Plain struct{}

// Start implements [Procedure].
func (Plain) Start(*Trainer) error { return nil }

// Update implements [Procedure].
func (Plain) Update(_ *Trainer, _ float64, descend Descent) error {
	_, err := descend()
	return err
}

// FinishStep implements [Procedure].
func (Plain) FinishStep(*Trainer, int64, func(string, float64)) error { return nil }

// Repeats implements [Procedure].
func (Plain) Repeats() bool { return false }

// NeedsEveryWeight implements [Procedure].
func (Plain) NeedsEveryWeight() bool { return false }
