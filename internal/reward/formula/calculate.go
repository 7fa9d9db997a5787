package formula

import "errors"

// Calculate gives the value of an expression: a whole number exactly, and any other to 15 digits.
func Calculate(text string) (result string, err error) {
	f, err := Parse(text, Vocabulary{}, true)
	if err != nil {
		return "", err
	} else if !f.root.isScalar() || f.root.has(isVariable) {
		return "", errors.New("it must be one expression of numbers")
	}
	defer func() {
		if thrown := recover(); thrown == (undecided{}) {
			err = errors.New("it has no value, or one that is too large")
		} else if thrown != nil {
			panic(thrown)
		}
	}()
	c := &calculator{span: 512, work: new(int)}
	v := c.evaluate(f.root, point{})
	if v.exact != nil && v.exact.IsInt() {
		return v.exact.RatString(), nil
	} else if v = c.inexact(v); !v.isReal() {
		return "", errors.New("its value is not a real number")
	}
	return v.re.Text('g', 15), nil
}
