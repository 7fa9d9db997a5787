package formula

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/big"
	"slices"
	"strings"
)

// Signature is a fingerprint of a formula: the absolute values of its scalars at one fixed point. Equal formulas
// nearly always have the same signature and different formulas seldom do, so a caller need call [Equal] only on pairs
// with the same signature. It is empty if no value can be computed.
func (f *Formula) Signature() string {
	at := signaturePoint(f.root)
	var sizes []string
	work := 0
	var visit func(n *node)
	visit = func(n *node) {
		switch {
		case !n.isScalar():
			for _, arg := range n.args {
				visit(arg)
			}
		case !isVariable(n): // A lone variable may only be a name, as in x = 5.
			sizes = append(sizes, sizeAt(n, at, &work))
		}
	}
	visit(withoutUnits(f.root))
	slices.Sort(sizes)
	return strings.TrimSpace(strings.Join(slices.Compact(sizes), " "))
}

// signaturePoint gives each variable a value that depends only on its name: a fraction between 1 and about 2,
// or an integer from 5 to 27. The constants are arbitrary.
func signaturePoint(root *node) point {
	at := point{values: map[string]*big.Rat{}}
	for _, name := range variables(root) {
		hash := fnv.New32a()
		hash.Write([]byte(name))
		at.values[name] = big.NewRat(1009+int64(hash.Sum32()%1000), 997)
	}
	for _, name := range integerVariables(root) {
		if value := at.values[name]; value != nil && !value.IsInt() {
			at.values[name] = big.NewRat(5+value.Num().Int64()%23, 1)
		}
	}
	return at
}

// sizeAt prints the absolute values of the real and imaginary parts of n. It returns "" if n has no value.
func sizeAt(n *node, at point, work *int) (text string) {
	defer func() {
		if isUncomputable(recover()) {
			text = ""
		}
	}()
	c := &calculator{rangeBits: firstRangeBits, work: work}
	v := c.inexact(c.evaluate(n, at))
	re, _ := v.re.Float64()
	im, _ := v.im.Float64()
	if math.IsInf(re, 0) { // Writing such a number in decimal would take long.
		return fmt.Sprint("2^", v.magnitude())
	}
	return fmt.Sprintf("%.12g,%.12g", math.Abs(re), math.Abs(im))
}
