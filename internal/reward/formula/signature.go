package formula

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/big"
	"slices"
	"strings"
)

// Signature lists the sizes of a formula's values at one fixed point. Ways of writing the same nearly always
// share it and different answers seldom do, so it narrows down which of many formulas are worth comparing.
// It is empty if no value can be computed.
func (f *Formula) Signature() string {
	at := point{values: map[string]*big.Rat{}}
	for _, name := range variables(f.root) {
		hash := fnv.New32a()
		hash.Write([]byte(name))
		at.values[name] = big.NewRat(1009+int64(hash.Sum32()%1000), 997)
	}
	for _, name := range counted(f.root) {
		if value := at.values[name]; value != nil && !value.IsInt() {
			at.values[name] = big.NewRat(5+value.Num().Int64()%23, 1)
		}
	}
	var sizes []string
	work := 0
	var visit func(n *node)
	visit = func(n *node) {
		if !n.isScalar() {
			for _, arg := range n.args {
				visit(arg)
			}
		} else if !isVariable(n) { // which may be a label, as in x = 5
			sizes = append(sizes, sizeAt(n, at, &work))
		}
	}
	visit(withoutUnits(f.root))
	slices.Sort(sizes)
	return strings.TrimSpace(strings.Join(slices.Compact(sizes), " "))
}

func sizeAt(n *node, at point, work *int) (text string) {
	defer func() {
		thrown := recover()
		if _, ours := thrown.(undecided); thrown != nil && !ours {
			panic(thrown)
		}
	}()
	c := &calculator{span: firstSpan, work: work}
	v := c.inexact(c.evaluate(n, at))
	re, _ := v.re.Float64()
	im, _ := v.im.Float64()
	if math.IsInf(re, 0) { // to write such a number in decimal takes long
		return fmt.Sprint("2^", v.magnitude())
	}
	return fmt.Sprintf("%.12g,%.12g", math.Abs(re), math.Abs(im))
}
