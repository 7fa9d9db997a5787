package graph

// Softplus returns log(1 + exp(x)). It stays accurate where the result is tiny, and does not overflow.
func Softplus(x *Node) *Node {
	isNegative := Less(x, Float(0))
	negativeSize := Where(isNegative, x, Neg(x))
	y := Add(Where(isNegative, Float(0), x), unary("log_plus_one", Exp(negativeSize)))
	backward := func(grads []*Node, _ []bool) []*Node { return []*Node{Mul(grads[0], Sigmoid(x))} }
	return CustomGrad([]*Node{y}, []*Node{x}, backward)[0]
}
