package graph

import "slices"

// Chunks says how to cut tensors along their first axis, to save memory.
// The intermediate values of a function, such as logits, then exist for only one chunk at a time.
type Chunks struct {
	Size int // the number of rows in a chunk, which must divide the number of rows
	// Used, if set, is the number of rows that matter. The chunks after them are skipped, and give zeros.
	Used *Node
}

// Map applies f to each chunk of rows together with the whole of shared, and concatenates the results.
// The backward pass computes each chunk again, so none of f's activations is saved.
func (c Chunks) Map(rows, shared []*Node, f func(rows, shared []*Node) []*Node) []*Node {
	values, _ := c.forEach(rows, func(chunk []*Node) (perRow, summed []*Node) { return f(chunk, shared), nil })
	return CustomGrad(values, slices.Concat(rows, shared), func(grads []*Node, need []bool) []*Node {
		return c.mapBackward(rows, shared, f, grads, need)
	})
}

// mapBackward is the backward pass of Map. It concatenates the chunks' gradients of rows, and sums those of shared.
func (c Chunks) mapBackward(
	rows, shared []*Node, f func(rows, shared []*Node) []*Node, grads []*Node, need []bool,
) []*Node {
	// The gradients of the outputs are cut into chunks too, except the nil gradients.
	hasGrad := make([]bool, len(grads))
	for i, grad := range grads {
		hasGrad[i] = grad != nil
	}
	chunked := slices.Concat(rows, selected(grads, hasGrad))
	neededRows := len(selected(rows, need))

	rowGrads, sharedGrads := c.forEach(chunked, func(chunk []*Node) (perRow, summed []*Node) {
		// Detached inputs count as independent, even if one was computed from another.
		inputs := detach(slices.Concat(chunk[:len(rows)], shared))
		outputs := f(inputs[:len(rows)], inputs[len(rows):])
		outputGrads := expanded(chunk[len(rows):], hasGrad)
		inputGrads := gradOrZeros(outputs, outputGrads, selected(inputs, need))
		return inputGrads[:neededRows], inputGrads[neededRows:]
	})
	return expanded(slices.Concat(rowGrads, sharedGrads), need)
}

// gradOrZeros is like Grad, but returns zeros in place of nil, because a loop's variable cannot be nil.
func gradOrZeros(outputs, grads, wrt []*Node) []*Node {
	results := Grad(outputs, grads, wrt)
	for i, result := range results {
		if result == nil {
			results[i] = Zeros(F32.Of(wrt[i].Dims...))
		}
	}
	return results
}

// selected returns the nodes whose entry in mask is true.
func selected(nodes []*Node, mask []bool) []*Node {
	var kept []*Node
	for i, n := range nodes {
		if mask[i] {
			kept = append(kept, n)
		}
	}
	return kept
}

// expanded undoes selected. It puts nodes where mask is true, and nil elsewhere.
func expanded(nodes []*Node, mask []bool) []*Node {
	all := make([]*Node, len(mask))
	for i, present := range mask {
		if present {
			all[i] = nodes[0]
			nodes = nodes[1:]
		}
	}
	return all
}

// forEach applies f to each chunk of rows.
// Over the chunks, it concatenates f's perRow results and sums its summed results.
func (c Chunks) forEach(rows []*Node, f func(chunk []*Node) (perRow, summed []*Node)) (perRow, summed []*Node) {
	total := rows[0].Dims[0]
	check(total%c.Size == 0, "%d rows in chunks of %d", total, c.Size)
	if total == c.Size {
		return f(rows)
	}
	chunkAt := func(start *Node) []*Node {
		chunk := make([]*Node, len(rows))
		for i, x := range rows {
			chunk[i] = Rows(x, start, c.Size)
		}
		return chunk
	}

	// This call of f only finds the shapes of its results. Nothing depends on it, so no program computes it.
	perRow, summed = f(chunkAt(Int(0)))
	var state []*Node
	for _, part := range perRow {
		state = append(state, Zeros(part.resized(0, total)))
	}
	for _, term := range summed {
		state = append(state, Zeros(term.Shape))
	}

	state = For(c.count(total), state, func(i *Node, state []*Node) []*Node {
		start := Mul(i, Int(c.Size))
		parts, terms := f(chunkAt(start))
		for j, part := range parts {
			state[j] = SetRows(state[j], start, part)
		}
		sums := state[len(parts):]
		for j, term := range terms {
			sums[j] = Add(sums[j], term)
		}
		return state
	})
	return state[:len(perRow)], state[len(perRow):]
}

// count returns the number of chunks to compute, out of a total number of rows.
func (c Chunks) count(total int) *Node {
	if c.Used == nil {
		return Int(total / c.Size)
	}
	return Div(Add(c.Used, Int(c.Size-1)), Int(c.Size))
}
