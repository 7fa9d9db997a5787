package formula

import (
	"errors"
	"math/big"
)

// Calculate returns the value of an expression without variables: an integer exactly, and any other value to 15
// digits.
func Calculate(text string) (result string, err error) {
	const (
		rangeBits         = 512
		significantDigits = 15
	)
	f, err := Parse(text, Vocabulary{}, true)
	if err != nil {
		return "", err
	}
	if !f.root.isScalar() || hasVariable(f.root) {
		return "", errors.New("it must be one expression of numbers")
	}
	defer func() {
		if isUncomputable(recover()) {
			err = errors.New("it has no value, or one that is too large")
		}
	}()
	c := &calculator{rangeBits: rangeBits, work: new(int)}
	v := c.evaluate(f.root, point{values: map[string]*big.Rat{}}) // A sum adds its index to the point.
	if v.exact != nil && v.exact.IsInt() {
		return v.exact.RatString(), nil
	}
	v = c.inexact(v)
	if !v.isReal() {
		return "", errors.New("its value is not a real number")
	}
	return v.re.Text('g', significantDigits), nil
}
