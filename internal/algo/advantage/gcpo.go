package advantage

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// embeddings give a vector for one row.
var embeddings = map[string]func(rows *format.Batch, row int) ([]float64, error){
	"bigrams": bigramCounts, "hidden": vectorIn(format.CompletionHidden), "column": vectorIn(format.NewColumn[[]float32]("embedding")),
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
		sum := floats.Sum(credit)
		for i, r := range positive {
			if sum > 0 {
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
	const mostForExact = 12
	if len(vectors) > mostForExact {
		return sampledShapley(vectors)
	}
	n := len(vectors)
	credit := make([]float64, n)
	gram := newBand(vectors, indices(n), n)
	volumes := make([]float64, 1<<n)
	for subset := uint(1); subset < 1<<n; subset++ {
		members := slices.DeleteFunc(indices(n), func(i int) bool { return subset>>i&1 == 0 })
		volumes[subset] = floats.Sum(gram.gains(members))
		size := float64(bits.OnesCount(subset))
		chance := math.Gamma(size) * math.Gamma(float64(n)-size+1) / math.Gamma(float64(n)+1)
		for _, i := range members {
			credit[i] += chance * (volumes[subset] - volumes[subset&^(1<<i)])
		}
	}
	return credit
}

// sampledShapley averages over random orders. An order costs the cube of its length, so each is cut off after
// mostInTeam members: in a larger group, a vector is valued by what it adds to a random team of that size.
func sampledShapley(vectors [][]float64) []float64 {
	const mostInTeam, gainsForEach = 64, 256
	n := len(vectors)
	team := min(n, mostInTeam)
	shuffles := (gainsForEach + team - 1) / team
	credit := make([]float64, n)
	order := indices(n)
	stream := random.New("shapley")
	for range shuffles {
		random.Shuffle(stream, order)
		gram := newBand(vectors, order, team)
		// The order is a ring, and a team starts at each of its places. So each member has each place in a team equally often.
		for start := range n {
			places := indices(team)
			for i := range places {
				places[i] += start
			}
			for i, gain := range gram.gains(places) {
				credit[order[places[i]%n]] += gain / float64(shuffles*team)
			}
		}
	}
	return credit
}

// A band is the part of I + Gram matrix near the diagonal, for vectors in a ring.
// band[i][k] belongs to the vectors at the places i and i+k.
type band [][]float64

func newBand(vectors [][]float64, order []int, width int) band {
	b := make(band, len(order))
	for i, member := range order {
		b[i] = make([]float64, width)
		for k := range width {
			b[i][k] = floats.Dot(vectors[member], vectors[order[(i+k)%len(order)]])
		}
		b[i][0]++
	}
	return b
}

// gains returns what the vector at each of the rising places adds to those before it.
// That is the diagonal of a Cholesky factor.
func (b band) gains(places []int) []float64 {
	part := mat.NewSymDense(len(places), nil)
	for i, place := range places {
		for j := i; j < len(places); j++ {
			part.SetSym(i, j, b[place%len(b)][places[j]-place])
		}
	}
	gains := make([]float64, len(places))
	var factor mat.Cholesky
	if factor.Factorize(part) {
		for i := range gains {
			gains[i] = 2 * math.Log(factor.RawU().At(i, i))
		}
	}
	return gains
}

func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// vectorIn reads a row's vector from a column.
func vectorIn(column format.Column[[]float32]) func(*format.Batch, int) ([]float64, error) {
	return func(rows *format.Batch, row int) ([]float64, error) { return format.FloatsAt(column, rows, row) }
}
