package train

// A Procedure changes the weights or the optimizer before, between or after the optimizer's steps.
// Package procedure has the published methods. They embed [Plain], and override the methods that they change.
type Procedure interface {
	// Start runs once, when the trainer is made.
	Start(t *Trainer) error
	// Update trains on one mini-batch, by calling descend once or more.
	Update(t *Trainer, lr float64, descend Descent) error
	// FinishStep runs after each training step. Steps are numbered from 0.
	FinishStep(t *Trainer, step int64, report func(name string, value float64)) error
	// Repeats reports whether Update may call descend more than once.
	Repeats() bool
	// NeedsEveryWeight reports whether the procedure requires full fine-tuning.
	NeedsEveryWeight() bool
}

// A Descent computes the mini-batch's gradient at the current weights.
// Unless the gradient is zero, it then takes one optimizer step and returns true.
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
