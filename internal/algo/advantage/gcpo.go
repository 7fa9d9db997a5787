package advantage

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var gcpoMethod = method.Entry[Estimator]{
	Name:    "gcpo",
	Summary: "grpo, with more of a group's reward for the correct rollouts that differ from the others",
	New:     func() Estimator { return &gcpo{} },
}

// gcpo is group cooperative policy optimization. It pays a correct rollout more if it differs from the group's other
// correct rollouts. Among the rollouts with a positive reward:
//
//	v                  = r · √eta · the rollout's unit embedding
//	the worth of a set = ln det(I + the Gram matrix of the set's vectors v)
//
// The total reward of these rollouts is divided among them in proportion to their Shapley values. GRPO then runs on the
// new rewards.
//
// Source: our reading of the abstract. By default, counts of token pairs stand in for a sentence encoder,
// so rollouts count as different if their wording differs, even if their meaning is the same.
type gcpo struct {
	embedding   string
	eta         float64
	divideByStd bool
}

// embeddingColumn holds a vector that a user's own stage has computed for each row.
var embeddingColumn = format.NewColumn[[]float32]("embedding")

func (g *gcpo) Settings() []method.Setting {
	return []method.Setting{
		method.Choice(&g.embedding, "embedding", []string{"bigrams", "hidden", "column"},
			"a rollout's embedding: counts of token pairs, the column completion_hidden, or the column embedding"),
		method.Float(&g.eta, "eta", 1, "multiplies the Gram matrix of the embeddings").Above(0),
		method.Bool(&g.divideByStd, "std", true, "divide by the group's standard deviation"),
	}
}

func (*gcpo) Needs() Needs { return Needs{Rewards: true, Groups: true} }

func (g *gcpo) Estimate(step *Step) error {
	for _, group := range step.Groups {
		if err := g.redistributeRewards(step.Rows, group.Filter(hasPositiveReward)); err != nil {
			return err
		}
		if g.divideByStd {
			setGRPOAdvantages(group)
		} else {
			group.SetAdvantages(center(group.Rewards()))
		}
	}
	return nil
}

// redistributeRewards replaces each rollout's Reward by its share of their total.
func (g *gcpo) redistributeRewards(rows *format.Batch, rollouts Group) error {
	const minNorm = 1e-12
	vectors := make([][]float64, len(rollouts))
	for i, r := range rollouts {
		vector, err := g.embed(rows, r.Row)
		if err != nil {
			return err
		}
		if i > 0 && len(vector) != len(vectors[0]) {
			return fmt.Errorf("%s: the embeddings differ in length", rows.Where(r.Row))
		}
		floats.Scale(r.Reward*math.Sqrt(g.eta)/max(floats.Norm(vector, 2), minNorm), vector)
		vectors[i] = vector
	}
	credits := shapleyValues(vectors)
	totalCredit := floats.Sum(credits)
	totalReward := floats.Sum(rollouts.Rewards())
	if totalCredit > 0 {
		for i, r := range rollouts {
			// Equal credits can differ in their last bits. Converting to float32 removes that difference, which would
			// otherwise become a gradient.
			r.Reward = float64(float32(totalReward * credits[i] / totalCredit))
		}
	}
	return nil
}

func (g *gcpo) embed(rows *format.Batch, row int) ([]float64, error) {
	switch g.embedding {
	case "hidden":
		return format.FloatsAt(format.CompletionHidden, rows, row)
	case "column":
		return format.FloatsAt(embeddingColumn, rows, row)
	}
	tokens, err := format.Tokens.Get(rows.Slice(row, row+1))
	if err != nil {
		return nil, err
	}
	return bigramCounts(tokens[0]), nil
}

// bigramCounts counts the pairs of neighboring tokens, in 4,096 buckets that are chosen by Fibonacci hashing.
func bigramCounts(tokens []int32) []float64 {
	const bucketBits = 12
	const goldenRatio = 0x9e3779b97f4a7c15 // 2⁶⁴ / φ
	counts := make([]float64, 1<<bucketBits)
	previous := int32(-1)
	for _, token := range tokens {
		pair := uint64(uint32(previous))<<32 | uint64(uint32(token))
		bucket := (pair * goldenRatio) >> (64 - bucketBits)
		counts[bucket]++
		previous = token
	}
	return counts
}
