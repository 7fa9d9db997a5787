package graph

import "slices"

// A loop is the condition and the body of a while operation. The operation's first inputs are the initial values of the
// variables. Its other inputs are the nodes from outside the loop that the condition and the body read.
type loop struct {
	variables []*Node // the counter, then the state
	condition *Node
	next      []*Node // the values of the variables in the next iteration
}

// For applies body to state count times, and returns the final state. Body gets the number of the iteration,
// and may change the slice that it is given. For has no gradient.
func For(count *Node, state []*Node, body func(i *Node, state []*Node) []*Node) []*Node {
	initial := append([]*Node{Int(0)}, state...)
	shapes := shapesOf(initial)
	header := newOp(noComputation, "", nil, shapes...)

	counter := header.outputs[0]
	l := &loop{variables: header.outputs, condition: Less(counter, count)}
	l.next = []*Node{Add(counter, Int(1))}
	l.next = append(l.next, body(counter, slices.Clone(l.variables[1:]))...)
	check(slices.EqualFunc(shapes, shapesOf(l.next), Shape.Equal), "loop from %s to %s", shapes, shapesOf(l.next))

	// A node that was made before the loop becomes an input, so that it is computed once and not in each iteration.
	inputs := slices.Clone(initial)
	walk(append([]*Node{l.condition}, l.next...), func(n *Node) []*Node {
		if n.op.id < header.id || n.isParam() {
			inputs = append(inputs, n)
			return nil
		}
		return n.dependencies()
	})
	o := newOp("while", "", inputs, shapes...)
	o.loop = l
	return o.outputs[1:]
}
