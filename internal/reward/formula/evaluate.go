package formula

import "math/big"

// maxFactorial is about where a factorial outgrows MaxBits.
const maxFactorial = 11000

// A point gives each variable a value, and a bare log its base: 10, or else e.
type point struct {
	values     map[string]*big.Rat
	decimalLog bool
}

// evaluate throws undecided for what has no value at the point, or is too large.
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
		if index := at.values[n.text]; index != nil {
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
			panic(undecided{})
		default:
			result = fold(func(a, b value) value { return c.ofTwo(n.text, a, b) })
		}
	default:
		panic(undecided{})
	}
	c.leftReals = c.leftReals || args[0].isReal() && !result.isReal()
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
			c.pi = c.log(whole(-1)).im
		}
		return value{re: c.pi, im: c.float()}
	}
	panic(undecided{})
}

func (c *calculator) function(name string, x value) value {
	i, half := c.constant("i"), value{exact: big.NewRat(1, 2)}
	of := c.function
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
		n := c.small(x)
		c.charge(16*int(n), 16*int(n))
		return c.rational(new(big.Rat).SetInt(new(big.Int).MulRange(1, n)))
	case "double factorial":
		result := whole(1)
		for n := c.small(c.add(x, whole(1))) - 1; n > 1; n -= 2 {
			result = c.mul(result, whole(n))
		}
		return result
	}
	panic(undecided{})
}

// small is a count that a factorial can be taken of.
func (c *calculator) small(x value) int64 {
	n := c.asInteger(x)
	if n == nil || n.Sign() < 0 || n.Cmp(big.NewInt(maxFactorial)) > 0 {
		panic(undecided{})
	}
	return n.Int64()
}

func (c *calculator) ofTwo(name string, a, b value) value {
	switch name {
	case "min", "max":
		if c.sub(a, b).sign() < 0 == (name == "min") {
			return a
		}
		return b
	case "binom":
		if n := c.asInteger(a); n != nil && n.Sign() >= 0 && c.asInteger(b) != nil {
			if rest := c.sub(a, b); b.sign() < 0 || rest.sign() < 0 {
				return whole(0)
			} else if c.sub(rest, b).sign() < 0 {
				b = rest
			}
		}
		result := whole(1)
		for k := range c.small(b) {
			result = c.mul(result, c.div(c.sub(a, whole(k)), whole(k+1)))
		}
		return result
	case "gcd", "lcm":
		x, y := c.asInteger(a), c.asInteger(b)
		if x == nil || y == nil {
			break
		}
		c.charge(4*x.BitLen(), y.BitLen())
		common := value{exact: new(big.Rat).SetInt(new(big.Int).GCD(nil, nil, x, y))}
		if name == "gcd" {
			return common
		}
		return c.function("abs", c.div(c.mul(a, b), common))
	}
	panic(undecided{})
}
