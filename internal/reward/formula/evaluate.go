package formula

import "math/big"

// This file computes the value of a syntax tree at a point.

// maxFactorial is about where a factorial outgrows MaxBits.
const maxFactorial = 11000

// A point gives each variable a value.
type point struct {
	values     map[string]*big.Rat
	decimalLog bool // a log without a base is to base 10, and not to base e
}

// evaluate returns the value of a scalar node. It panics with [uncomputable] if the value is undefined or too large.
func (c *calculator) evaluate(n *node, at point) value {
	if isSeries(n) {
		return c.series(n, at)
	}
	args := make([]value, len(n.args))
	for i, arg := range n.args {
		args[i] = c.evaluate(arg, at)
	}
	fold := func(combine func(a, b value) value) value {
		result := args[0]
		for _, arg := range args[1:] {
			result = combine(result, arg)
		}
		return result
	}
	var result value
	switch n.kind {
	case number:
		return value{exact: n.value}
	case variable:
		return value{exact: at.values[n.text]}
	case constant:
		if index := at.values[n.text]; index != nil { // the index of a sum or product
			return value{exact: index}
		}
		return c.constant(n.text)
	case sum:
		return fold(c.add)
	case product:
		return fold(c.mul)
	case power:
		result = c.power(args[0], args[1])
	case call:
		switch {
		case n.text == "log" && at.decimalLog && len(args) == 1:
			result = c.function("lg", args[0])
		case len(args) == 1:
			result = c.function(n.text, args[0])
		case len(args) == 0, len(args) > 2 && n.text == "binom":
			panic(uncomputable{})
		default:
			result = fold(func(a, b value) value { return c.binaryFunction(n.text, a, b) })
		}
	default:
		panic(uncomputable{})
	}
	c.becameComplex = c.becameComplex || args[0].isReal() && !result.isReal()
	return result
}

func (c *calculator) constant(name string) value {
	switch name {
	case "i":
		return value{re: c.float(), im: c.float().SetInt64(1)}
	case "e":
		return c.exp(whole(1))
	case "pi":
		if c.pi == nil {
			c.pi = c.log(whole(-1)).im // ln(-1) = iπ
		}
		return value{re: c.pi, im: c.float()}
	}
	panic(uncomputable{})
}

// function applies a function of one argument. The trigonometric ones are all derived from exp and log.
func (c *calculator) function(name string, x value) value {
	i := c.constant("i")
	half := value{exact: big.NewRat(1, 2)}
	of := c.function // so that of("sin", x) reads as "sin of x"
	switch name {
	case Percent:
		return c.div(x, whole(100))
	case Degree:
		return c.mul(c.div(x, whole(180)), c.constant("pi"))
	case "sqrt":
		return c.power(x, half)
	case "cbrt":
		return c.power(x, value{exact: big.NewRat(1, 3)})
	case "exp":
		return c.exp(x)
	case "cis":
		return c.exp(c.mul(i, x))
	case "ln", "log":
		return c.log(x)
	case "lg":
		return c.div(c.log(x), c.log(whole(10)))
	case "cosh", "sinh":
		up := c.exp(x)
		if name == "cosh" {
			return c.mul(c.add(up, c.inverse(up)), half)
		}
		return c.mul(c.sub(up, c.inverse(up)), half)
	case "tanh":
		return c.div(of("sinh", x), of("cosh", x))
	case "cos":
		return of("cosh", c.mul(i, x))
	case "sin":
		return c.div(of("sinh", c.mul(i, x)), i)
	case "tan":
		return c.div(of("sin", x), of("cos", x))
	case "cot":
		return c.div(of("cos", x), of("sin", x))
	case "sec":
		return c.inverse(of("cos", x))
	case "csc":
		return c.inverse(of("sin", x))
	case "arcsin":
		return c.div(c.log(c.add(c.mul(i, x), of("sqrt", c.sub(whole(1), c.mul(x, x))))), i)
	case "arctan":
		return of("arcsin", c.div(x, of("sqrt", c.add(whole(1), c.mul(x, x)))))
	case "arccos":
		return c.sub(c.mul(c.constant("pi"), half), of("arcsin", x))
	case "arccot":
		return c.sub(c.mul(c.constant("pi"), half), of("arctan", x))
	case "abs":
		if x.isReal() {
			return c.mul(x, whole(int64(x.sign())))
		}
		return of("sqrt", c.mul(x, value{re: x.re, im: c.float().Neg(x.im)}))
	case "floor":
		return c.floor(x)
	case "ceil":
		return c.sub(whole(0), c.floor(c.sub(whole(0), x)))
	case "factorial":
		n := c.smallInteger(x)
		c.charge(16*int(n), 16*int(n))
		return c.rational(new(big.Rat).SetInt(new(big.Int).MulRange(1, n)))
	case "double factorial":
		result := whole(1)
		for n := c.smallInteger(c.add(x, whole(1))) - 1; n > 1; n -= 2 {
			result = c.mul(result, whole(n))
		}
		return result
	}
	panic(uncomputable{})
}

// smallInteger returns x if it is an integer from 0 to maxFactorial, and so safe as a loop bound. Otherwise it panics
// with [uncomputable].
func (c *calculator) smallInteger(x value) int64 {
	n := c.asInteger(x)
	if n == nil || n.Sign() < 0 || n.Cmp(big.NewInt(maxFactorial)) > 0 {
		panic(uncomputable{})
	}
	return n.Int64()
}

// binaryFunction applies a function of two arguments.
func (c *calculator) binaryFunction(name string, a, b value) value {
	switch name {
	case "min", "max":
		isLess := c.sub(a, b).sign() < 0
		if isLess == (name == "min") {
			return a
		}
		return b
	case "binom":
		return c.binomial(a, b)
	case "gcd":
		return c.gcd(a, b)
	case "lcm":
		divisor := c.gcd(a, b)
		return c.function("abs", c.div(c.mul(a, b), divisor))
	}
	panic(uncomputable{})
}

// binomial returns "n choose k". Only k has to be an integer.
func (c *calculator) binomial(n, k value) value {
	count := c.asInteger(n)
	if count != nil && count.Sign() >= 0 && c.asInteger(k) != nil {
		rest := c.sub(n, k)
		if k.sign() < 0 || rest.sign() < 0 {
			return whole(0)
		}
		if c.sub(rest, k).sign() < 0 {
			k = rest // The result is the same, with fewer factors.
		}
	}
	result := whole(1)
	for i := range c.smallInteger(k) {
		result = c.mul(result, c.div(c.sub(n, whole(i)), whole(i+1)))
	}
	return result
}

func (c *calculator) gcd(a, b value) value {
	x := c.asInteger(a)
	y := c.asInteger(b)
	if x == nil || y == nil {
		panic(uncomputable{})
	}
	c.charge(4*x.BitLen(), y.BitLen())
	return value{exact: new(big.Rat).SetInt(new(big.Int).GCD(nil, nil, x, y))}
}
