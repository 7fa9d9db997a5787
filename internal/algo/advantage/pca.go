package advantage

import (
	"errors"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A pca is a principal component analysis of some vectors.
type pca struct {
	mean []float64
	// components is [width, k], with a unit vector in each column. A component without variance is all zeros.
	components *mat.Dense
}

// oversampling is how many extra directions randomizedSingularVectors computes, to make the first k more accurate.
const oversampling = 16

// fitPCA finds up to k principal components.
func fitPCA(vectors [][]float64, k int) (pca, error) {
	width := len(vectors[0])
	p := pca{mean: make([]float64, width)}
	for _, vector := range vectors {
		floats.AddScaled(p.mean, 1/float64(len(vectors)), vector)
	}
	x := p.centered(vectors)

	var components *mat.Dense
	var singularValues []float64
	var err error
	if min(len(vectors), width) <= 2*(k+oversampling) {
		components, singularValues, err = rightSingularVectors(x)
	} else {
		components, singularValues, err = randomizedSingularVectors(x, k+oversampling)
	}
	if err != nil {
		return pca{}, err
	}

	k = min(k, len(singularValues))
	p.components = mat.DenseCopyOf(components.Slice(0, width, 0, k))
	// The vectors were stored as float32, so variation below this level is rounding.
	noiseLevel := 1e-6 * max(singularValues[0], floats.Norm(p.mean, 2))
	for j := range k {
		if singularValues[j] <= noiseLevel {
			p.components.SetCol(j, make([]float64, width))
		}
	}
	return p, nil
}

// project returns the vectors' coordinates along the components, as [vectors, k].
func (p pca) project(vectors [][]float64) *mat.Dense {
	return matMul(p.centered(vectors), p.components)
}

// centered returns the vectors minus the mean, as the rows of a matrix.
func (p pca) centered(vectors [][]float64) *mat.Dense {
	x := mat.NewDense(len(vectors), len(p.mean), nil)
	for i, vector := range vectors {
		floats.SubTo(x.RawRowView(i), vector, p.mean)
	}
	return x
}

// rightSingularVectors returns orthonormal columns that span the rows of x, and their singular values, largest first.
func rightSingularVectors(x mat.Matrix) (*mat.Dense, []float64, error) {
	var svd mat.SVD
	if !svd.Factorize(x, mat.SVDThinV) {
		return nil, nil, errors.New("the singular value decomposition of the hidden states did not converge")
	}
	var vectors mat.Dense
	svd.VTo(&vectors)
	return &vectors, svd.Values(nil), nil
}

// randomizedSingularVectors approximates the first k results of rightSingularVectors by power iteration from a random
// subspace. The exact answer would take time in the cube of the width.
func randomizedSingularVectors(x *mat.Dense, k int) (vectors *mat.Dense, values []float64, err error) {
	const iterations = 4
	_, width := x.Dims()
	stream := random.New("pca")
	basis := mat.NewDense(width, k, nil)
	basis.Apply(func(int, int, float64) float64 { return stream.Uniform() - 0.5 }, basis)
	for range iterations {
		projected := matMul(x, basis)
		basis, _, err = rightSingularVectors(matMul(projected.T(), x))
		if err != nil {
			return nil, nil, err
		}
	}
	inBasis, values, err := rightSingularVectors(matMul(x, basis))
	if err != nil {
		return nil, nil, err
	}
	return matMul(basis, inBasis), values, nil
}

func matMul(a, b mat.Matrix) *mat.Dense {
	var product mat.Dense
	product.Mul(a, b)
	return &product
}
