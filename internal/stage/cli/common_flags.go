package cli

// This file has the flags that several commands share, so that they have one spelling and one help text.

import "regexp"

// RunFlag declares --run, which also reads RLPIPE_RUN.
func RunFlag(into *string) *Flag { return String(into, "run", "", "the run's `DIR`").WithVariable() }

// ModelFlag declares --model, which also reads RLPIPE_MODEL.
func ModelFlag(into *string) *Flag {
	const usage = "the `MODEL`: a hub name, or the folder of a model, an adapter or a run"
	return String(into, "model", "", usage).WithVariable()
}

// PolicyFlag declares --policy, which also reads RLPIPE_POLICY.
func PolicyFlag(into *string) *Flag {
	const usage = "the `VERSION` of the run's weights: base, latest, best or a number " +
		"(default: each row's policy, else latest)"
	return String(into, "policy", "", usage).WithVariable().FixedOnResume()
}

// AllowChangesFlag declares --allow-changes, which also reads RLPIPE_ALLOW_CHANGES.
func AllowChangesFlag(into *bool) *Flag {
	const usage = "go on with a run although its data, base model or settings have changed"
	return Bool(into, "allow-changes", usage).WithVariable().Unrecorded()
}

// SeedFlag declares --seed, which also reads RLPIPE_SEED.
func SeedFlag(into *int64) *Flag {
	f := Int(into, "seed", 0, "the `SEED` of all random choices").WithVariable()
	f.shownDefault = "0" // help hides zero defaults, but 0 is a real seed
	return f
}

var devicePattern = regexp.MustCompile(`^(auto|cpu|cuda(:[0-9]{1,4})?)$`)

// DeviceFlag declares --device (auto, cpu, cuda or cuda:N), which also reads RLPIPE_DEVICE.
func DeviceFlag(into *string) *Flag {
	const choices = "auto, cpu, cuda or cuda:N"
	parse := func(text string) (string, bool) { return text, devicePattern.MatchString(text) }
	return newFlag(into, "device", "auto", "the `DEVICE`: "+choices, choices, parse).WithVariable()
}

// DTypeFlag declares --dtype (auto, bf16 or f32), which also reads RLPIPE_DTYPE.
func DTypeFlag(into *string) *Flag {
	return Choice(into, "dtype", "auto", "the `TYPE` of matrix products", "auto", "bf16", "f32").WithVariable()
}

// OutputFlag declares -o and --output.
func OutputFlag(into *string, usage string) *Flag {
	f := String(into, "output", "", usage)
	f.short = "o"
	return f.Unrecorded()
}
