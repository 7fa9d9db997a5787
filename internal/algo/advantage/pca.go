package advantage

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A pca holds the mean of some vectors and, as columns, their principal directions. A direction in which they do not vary is zero.
type pca struct {
	mean       []float64
	directions *mat.Dense
}

func (p pca) centred(vectors [][]float64) *mat.Dense {
	x := mat.NewDense(len(vectors), len(p.mean), nil)
	for i, v := range vectors {
		floats.SubTo(x.RawRowView(i), v, p.mean)
	}
	return x
}

func (p pca) project(vectors [][]float64) *mat.Dense {
	return product(p.centred(vectors), p.directions)
}

func product(a, b mat.Matrix) *mat.Dense {
	var c mat.Dense
	c.Mul(a, b)
	return &c
}

// rightVectors are orthonormal columns that span the rows of x, by falling singular value.
func rightVectors(x mat.Matrix) (*mat.Dense, []float64) {
	var svd mat.SVD
	var v mat.Dense
	if !svd.Factorize(x, mat.SVDThinV) {
		panic("the singular values of finite numbers did not converge")
	}
	svd.VTo(&v)
	return &v, svd.Values(nil)
}

// fitPCA finds up to k directions. For many wide vectors it iterates from a random subspace, as an
// exact answer would take time in the cube of their width.
func fitPCA(vectors [][]float64, k int) pca {
	const spare, iterations = 16, 4
	p := pca{mean: make([]float64, len(vectors[0]))}
	for _, v := range vectors {
		floats.AddScaled(p.mean, 1/float64(len(vectors)), v)
	}
	x := p.centred(vectors)
	n, width := x.Dims()
	var directions *mat.Dense
	var sizes []float64
	if min(n, width) <= 2*(k+spare) {
		directions, sizes = rightVectors(x)
	} else {
		basis, stream := mat.NewDense(width, k+spare, nil), random.New("pca")
		basis.Apply(func(int, int, float64) float64 { return stream.Uniform() - 0.5 }, basis)
		for range iterations {
			basis, _ = rightVectors(product(product(x, basis).T(), x))
		}
		directions, sizes = rightVectors(product(x, basis))
		directions = product(basis, directions)
	}
	p.directions = mat.DenseCopyOf(directions.Slice(0, width, 0, min(k, len(sizes))))
	for j := range min(k, len(sizes)) {
		if sizes[j] <= 1e-6*max(sizes[0], floats.Norm(p.mean, 2)) { // the inputs were float32
			p.directions.SetCol(j, make([]float64, width))
		}
	}
	return p
}
