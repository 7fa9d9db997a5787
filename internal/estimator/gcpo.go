package estimator

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/columns"
	"github.com/rlpipe/rlpipe/internal/random"
)

// embeddings give a vector for one row.
var embeddings = map[string]func(rows *format.Batch, row int) ([]float64, error){
	"bigrams": bigramCounts, "hidden": columns.CompletionHidden.At, "column": columns.Embedding.At,
}

func bigramCounts(rows *format.Batch, row int) ([]float64, error) {
	const bucketBits = 12
	tokens, err := format.Tokens.Get(rows.Slice(row, row+1))
	if err != nil {
		return nil, err
	}
	counts, before := make([]float64, 1<<bucketBits), int32(-1)
	for _, token := range tokens[0] {
		counts[(uint64(uint32(before))<<32|uint64(uint32(token)))*0x9e3779b97f4a7c15>>(64-bucketBits)]++
		before = token
	}
	return counts, nil
}

// gcpo shares each group's reward among its positive rollouts by what each adds to the volume that they span.
func gcpo(s *Step, embed func(*format.Batch, int) ([]float64, error), eta float64, divide bool) error {
	for _, g := range s.Groups {
		positive := g.where(isPositive)
		vectors := make([][]float64, len(positive))
		for i, r := range positive {
			v, err := embed(s.Rows, r.Row)
			if err != nil {
				return err
			} else if vectors[i] = v; len(v) != len(vectors[0]) {
				return fmt.Errorf("%s: the embeddings differ in length", s.Rows.Where(r.Row))
			}
			floats.Scale(r.Reward*math.Sqrt(eta)/max(floats.Norm(v, 2), 1e-12), v)
		}
		credit, total := shapley(vectors), floats.Sum(positive.values(reward))
		for i, r := range positive {
			if sum := floats.Sum(credit); sum > 0 {
				// Equal credits that differ by rounding must not become a gradient.
				r.Reward = float64(float32(total * credit[i] / sum))
			}
		}
		if g.drGRPO(); divide {
			g.grpo(grpoEps)
		}
	}
	return nil
}

// shapley gives each vector its mean gain in ln det(I + Gram matrix), over the orders in which they can join.
func shapley(vectors [][]float64) []float64 {
	const mostForExact, orders = 12, 256
	n := len(vectors)
	credit := make([]float64, n)
	if n == 0 {
		return credit
	}
	gram := mat.NewSymDense(n, nil)
	for i := range n {
		for j := range i {
			gram.SetSym(i, j, floats.Dot(vectors[i], vectors[j]))
		}
		gram.SetSym(i, i, 1+floats.Dot(vectors[i], vectors[i]))
	}
	// The diagonal of a Cholesky factor holds what each member adds to those before it.
	gains := func(members []int) []float64 {
		var part mat.SymDense
		var factor mat.Cholesky
		part.SubsetSym(gram, members)
		gains := make([]float64, len(members))
		if factor.Factorize(&part) {
			for i := range gains {
				gains[i] = 2 * math.Log(factor.RawU().At(i, i))
			}
		}
		return gains
	}
	if n > mostForExact {
		order, stream := indices(n), random.New("shapley")
		// Every turn of an order is used, so that each member has each place equally often.
		shuffles := (orders + n - 1) / n
		for range shuffles {
			random.Shuffle(stream, order)
			for range n {
				for i, gain := range gains(order) {
					credit[order[i]] += gain / float64(shuffles*n)
				}
				order = append(order[1:], order[0])
			}
		}
		return credit
	}
	volumes := make([]float64, 1<<n)
	for subset := uint(1); subset < 1<<n; subset++ {
		members := slices.DeleteFunc(indices(n), func(i int) bool { return subset>>i&1 == 0 })
		volumes[subset] = floats.Sum(gains(members))
		size := float64(bits.OnesCount(subset))
		chance := math.Gamma(size) * math.Gamma(float64(n)-size+1) / math.Gamma(float64(n)+1)
		for _, i := range members {
			credit[i] += chance * (volumes[subset] - volumes[subset&^(1<<i)])
		}
	}
	return credit
}

func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
