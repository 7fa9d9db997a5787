package graph

import (
	"fmt"
	"strings"
)

// Einsum returns a product of two tensors in Einstein's notation, such as "ik,jk->ij". It sums in float32.
//
// Every letter must appear in at least two of the three terms. The operands must have the same type,
// and the backward pass rounds the gradient to that type before it multiplies.
func Einsum(spec string, a, b *Node) *Node {
	operands, outputLetters, _ := strings.Cut(spec, "->")
	aLetters, bLetters, _ := strings.Cut(operands, ",")
	fits := len(aLetters) == a.rank() && len(bLetters) == b.rank() && a.DType == b.DType
	check(fits, "%s of %s and %s", spec, a.Shape, b.Shape)

	var batch, contracted axisPairs
	var batchLetters, freeLetters string
	sizes := map[rune]int{}
	for aAxis, letter := range aLetters {
		sizes[letter] = a.Dims[aAxis]
		bAxis := strings.IndexRune(bLetters, letter)
		check(bAxis < 0 || a.Dims[aAxis] == b.Dims[bAxis], "%s of %s and %s", spec, a.Shape, b.Shape)
		switch {
		case bAxis < 0:
			freeLetters += string(letter)
		case strings.ContainsRune(outputLetters, letter):
			batch.add(aAxis, bAxis)
			batchLetters += string(letter)
		default:
			contracted.add(aAxis, bAxis)
		}
	}
	for bAxis, letter := range bLetters {
		if !strings.ContainsRune(aLetters, letter) {
			sizes[letter] = b.Dims[bAxis]
			freeLetters += string(letter)
		}
	}

	// StableHLO's dot_general puts the batch axes first, then a's free axes, then b's. A transpose follows it.
	dotLetters := batchLetters + freeLetters
	var dims, order []int
	for i, letter := range dotLetters {
		dims = append(dims, sizes[letter])
		order = append(order, strings.IndexByte(dotLetters, outputLetters[i]))
	}
	y := newNode("dot_general", dotAttributes(batch, contracted, a.DType), F32.Of(dims...), a, b)
	y.withGrads(
		func(grad *Node) *Node {
			return Einsum(dotLetters+","+bLetters+"->"+aLetters, Convert(grad, b.DType), b)
		},
		func(grad *Node) *Node {
			return Einsum(dotLetters+","+aLetters+"->"+bLetters, Convert(grad, a.DType), a)
		},
	)
	return Transpose(y, order...)
}

// axisPairs matches axes of a product's left operand with axes of its right operand.
type axisPairs struct{ left, right []int }

func (p *axisPairs) add(left, right int) {
	p.left = append(p.left, left)
	p.right = append(p.right, right)
}

func dotAttributes(batch, contracted axisPairs, operandType DType) string {
	precision := "DEFAULT"
	if operandType == F32 {
		precision = "HIGHEST" // a GPU would otherwise use TF32, which keeps only ten bits of each operand
	}
	return fmt.Sprintf("{dot_dimension_numbers = #stablehlo.dot<"+
		"lhs_batching_dimensions = [%s], rhs_batching_dimensions = [%s], "+
		"lhs_contracting_dimensions = [%s], rhs_contracting_dimensions = [%s]>, "+
		"precision_config = [#stablehlo<precision %[5]s>, #stablehlo<precision %[5]s>]}",
		commaList(batch.left), commaList(batch.right), commaList(contracted.left), commaList(contracted.right),
		precision)
}
