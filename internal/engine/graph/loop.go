package graph

import "slices"

// loop is the inside of a while operation, whose first inputs start its variables.
type loop struct {
	variables []*Node // the counter first
	condition *Node
	results   []*Node
}

// For applies body count times to state, and returns the last state. It has no gradient.
func For(count *Node, state []*Node, body func(i *Node, state []*Node) []*Node) []*Node {
	start := append([]*Node{Int(0)}, state...)
	head := newOp("", "", nil, shapes(start)...)
	l := &loop{variables: head.outputs}
	i := l.variables[0]
	l.condition = Less(i, count)
	l.results = append([]*Node{Add(i, Int(1))}, body(i, slices.Clone(l.variables[1:]))...)
	check(slices.EqualFunc(shapes(start), shapes(l.results), Shape.Equal), "loop from %s to %s", shapes(start), shapes(l.results))

	// What was made before the loop is computed before it, once.
	inputs := slices.Clone(start)
	walk(append([]*Node{l.condition}, l.results...), func(n *Node) []*Node {
		if n.op.id < head.id || n.name != "" {
			inputs = append(inputs, n)
			return nil
		}
		return n.needs()
	})
	o := newOp("while", "", inputs, shapes(start)...)
	o.loop = l
	return o.outputs[1:]
}

// Chunks says how to cut the first axis of some tensors, so that a function's intermediate values
// exist for one chunk at a time.
type Chunks struct {
	Size int   // divides the first axis
	Used *Node // if set, chunks that start at this row or later are skipped, and give zeros
}

// Map applies f to each chunk of rows, with all of shared, and joins the results.
// Its gradient computes each chunk again, so nothing inside f is kept.
func (c Chunks) Map(rows, shared []*Node, f func(rows, shared []*Node) []*Node) []*Node {
	values, _ := c.run(rows, func(chunk []*Node) ([]*Node, []*Node) { return f(chunk, shared), nil })
	return WithRule(values, slices.Concat(rows, shared), func(grads []*Node, need []bool) []*Node {
		operands := slices.Clone(rows)
		for _, g := range grads {
			if g != nil {
				operands = append(operands, g)
			}
		}
		joined, summed := c.run(operands, func(chunk []*Node) ([]*Node, []*Node) {
			chunkGrads, rest := make([]*Node, len(grads)), chunk[len(rows):]
			for i, g := range grads {
				if g != nil {
					chunkGrads[i], rest = rest[0], rest[1:]
				}
			}
			partials := partialsOf(slices.Concat(chunk[:len(rows)], shared), need, chunkGrads,
				func(in []*Node) []*Node { return f(in[:len(rows)], in[len(rows):]) })
			split := 0
			for _, needed := range need[:len(rows)] {
				if needed {
					split++
				}
			}
			return partials[:split], partials[split:]
		})
		partials, out := slices.Concat(joined, summed), make([]*Node, len(need))
		for i := range need {
			if need[i] {
				out[i], partials = partials[0], partials[1:]
			}
		}
		return out
	})
}

// partialsOf is the gradient of f for each needed input. The inputs count as independent, even if
// one was computed from another.
func partialsOf(inputs []*Node, need []bool, grads []*Node, f func([]*Node) []*Node) []*Node {
	inputs = WithRule(inputs, nil, nil)
	var wrt []*Node
	for i, in := range inputs {
		if need[i] {
			wrt = append(wrt, in)
		}
	}
	partials := Grad(f(inputs), grads, wrt)
	for i, partial := range partials {
		if partial == nil {
			partials[i] = Zeros(F32.Of(wrt[i].Dims...))
		}
	}
	return partials
}

// run joins f's first results over the chunks, and adds up its second ones.
func (c Chunks) run(rows []*Node, f func(chunk []*Node) (joined, summed []*Node)) (joined, summed []*Node) {
	total := rows[0].Dims[0]
	check(total%c.Size == 0, "%d rows in chunks of %d", total, c.Size)
	if total == c.Size {
		return f(rows)
	}
	at := func(start *Node) ([]*Node, []*Node) {
		chunk := make([]*Node, len(rows))
		for i, x := range rows {
			chunk[i] = Rows(x, start, c.Size)
		}
		return f(chunk)
	}
	var state []*Node
	joined, summed = at(Int(0)) // only for the shapes
	for _, part := range joined {
		state = append(state, Zeros(part.DType.Of(with(part.Dims, 0, total)...)))
	}
	for _, part := range summed {
		state = append(state, Zeros(part.Shape))
	}
	count := Int(total / c.Size)
	if c.Used != nil {
		count = Div(Add(c.Used, Int(c.Size-1)), Int(c.Size))
	}
	state = For(count, state, func(i *Node, state []*Node) []*Node {
		start := Mul(i, Int(c.Size))
		parts, terms := at(start)
		for j, part := range parts {
			state[j] = SetRows(state[j], start, part)
		}
		for j, term := range terms {
			state[len(parts)+j] = Add(state[len(parts)+j], term)
		}
		return state
	})
	return state[:len(joined)], state[len(joined):]
}
