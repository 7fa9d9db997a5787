package advantage

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// shapleyValues returns how much each vector adds to the log-volume ln det(I + Gram matrix) of the vectors before it,
// averaged over all orders of the vectors. GCPO shares out rewards by these values.
func shapleyValues(vectors [][]float64) []float64 {
	const maxForExact = 12 // The exact sum goes through 2ⁿ subsets.
	if len(vectors) > maxForExact {
		return sampledShapleyValues(vectors)
	}
	return exactShapleyValues(vectors)
}

func exactShapleyValues(vectors [][]float64) []float64 {
	n := len(vectors)
	gram := newGramBand(vectors, sequence(0, n), n)
	values := make([]float64, n)
	logVolumes := make([]float64, 1<<n) // indexed by the subset's bit mask
	for subset := uint(1); subset < 1<<n; subset++ {
		var members []int
		for i := range n {
			if subset&(1<<i) != 0 {
				members = append(members, i)
			}
		}
		logVolumes[subset] = floats.Sum(gram.gains(members))
		// This is the chance that a random order starts with this subset, with a given member in its last place.
		size := len(members)
		chance := factorial(size-1) * factorial(n-size) / factorial(n)
		for _, i := range members {
			without := subset &^ (1 << i)
			values[i] += chance * (logVolumes[subset] - logVolumes[without])
		}
	}
	return values
}

// sampledShapleyValues averages over random orders. The time for an order is cubic in its length, so only a team of at
// most 64 consecutive vectors is evaluated at once. In a larger group, a vector is therefore valued by what it adds to
// a random team of that size.
func sampledShapleyValues(vectors [][]float64) []float64 {
	const maxTeamSize, samplesPerVector = 64, 256
	n := len(vectors)
	teamSize := min(n, maxTeamSize)
	shuffles := (samplesPerVector + teamSize - 1) / teamSize
	values := make([]float64, n)
	order := sequence(0, n)
	stream := random.New("shapley")
	for range shuffles {
		random.Shuffle(stream, order)
		gram := newGramBand(vectors, order, teamSize)
		// The order is a ring, and a team starts at each of its positions.
		// So every vector takes every place in a team equally often.
		for start := range n {
			for i, gain := range gram.gains(sequence(start, teamSize)) {
				values[order[(start+i)%n]] += gain / float64(shuffles*teamSize)
			}
		}
	}
	return values
}

// A gramBand is the part of I + Gram matrix near the diagonal, for vectors that are arranged in a ring.
// Its entry [i][k] is the matrix's entry for the vectors at the positions i and i+k.
type gramBand [][]float64

func newGramBand(vectors [][]float64, order []int, width int) gramBand {
	band := make(gramBand, len(order))
	for i, member := range order {
		band[i] = make([]float64, width)
		for k := range width {
			other := order[(i+k)%len(order)]
			band[i][k] = floats.Dot(vectors[member], vectors[other])
		}
		band[i][0]++ // This adds the identity matrix.
	}
	return band
}

// gains returns what the vector at each position adds to the log-volume of the vectors at the earlier positions. The
// positions must be in ascending order. The gains are the logarithms of the squared diagonal of a Cholesky factor.
func (b gramBand) gains(positions []int) []float64 {
	matrix := mat.NewSymDense(len(positions), nil)
	for i, position := range positions {
		for j := i; j < len(positions); j++ {
			matrix.SetSym(i, j, b[position%len(b)][positions[j]-position])
		}
	}
	gains := make([]float64, len(positions))
	var cholesky mat.Cholesky
	if cholesky.Factorize(matrix) {
		for i := range gains {
			gains[i] = 2 * math.Log(cholesky.RawU().At(i, i))
		}
	}
	return gains
}

// sequence returns n integers that count up from first.
func sequence(first, n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = first + i
	}
	return numbers
}

func factorial(n int) float64 { return math.Gamma(float64(n + 1)) }
