package loss

import (
	"cmp"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

var festMethod = method.Entry[Loss]{
	Name:    "fest",
	Summary: "makes each group's demonstration gain more likelihood over the reference than its rollouts gain",
	New:     func() Loss { return &fest{} },
}

// fest pairs a group's demonstration with each of its rollouts. For each pair:
//
//	gain = Σ_t (log p_t − log p_ref,t), for one row
//	lead = the demonstration's gain − the rollout's gain
//	w    = σ(−β·lead)
//
// With form=dpo, a pair has the logistic loss −log σ(β·lead). With form=grpo, the rollout gets the clipped loss with an
// advantage of −w, and the demonstration gets the negative log-likelihood, weighted by the sum of w over its pairs.
//
// Source: the authors' code.
type fest struct {
	form      string
	betas     festBetas
	betaScale float64
	dpoWeight float64

	// These describe the current mini-batch.
	advantages map[*Row]float64 // the weight of the gradient of each of the row's log-probabilities
	pairLosses map[*Row]float64 // the loss of each rollout's pair, with form=dpo
}

// festBetas are for a rollout whose whole group failed, for any other wrong rollout, and for a correct rollout.
type festBetas struct{ failed, wrong, correct float64 }

var publishedFESTBetas = map[string]festBetas{
	"grpo": {failed: 0.005, wrong: 0.01, correct: 0.05},
	"dpo":  {failed: 0.1, wrong: 0.01, correct: 0.01},
}

var festRange = clipRange{low: 0.2, high: 0.3}

func (f *fest) Settings() []method.Setting {
	return []method.Setting{
		method.Choice(&f.form, "form", []string{"grpo", "dpo"}, "weighted likelihood and a clipped loss, or a logistic loss"),
		method.Float(&f.betas.failed, "failed", 0, "beta where the whole group failed; 0 means the published value").Min(0),
		method.Float(&f.betas.wrong, "wrong", 0, "beta for any other wrong row; 0 means the published value").Min(0),
		method.Float(&f.betas.correct, "correct", 0, "beta for a correct row; 0 means the published value").Min(0),
		method.Float(&f.betaScale, "scale", 1, "multiplies the betas; the published ones suit very long rows").Above(0),
		method.Float(&f.dpoWeight, "weight", 0.01, "the weight of the logistic loss").Min(0),
	}
}

func (*fest) Traits() Traits {
	return Traits{Aggregation: TokenMean, Needs: Verdicts | RefLogProbs | OldLogProbs, AnyPolicy: true}
}

func (f *fest) Prepare(minibatch []*Row, _ bool) error {
	f.advantages = map[*Row]float64{}
	f.pairLosses = map[*Row]float64{}
	for _, row := range minibatch {
		row.Skip = true
	}
	var demonstrations, rollouts []*Row // the two sides of each pair
	for _, group := range Groups(minibatch) {
		demonstration, paired := pairsIn(group)
		for _, rollout := range paired {
			demonstration.Skip = false
			rollout.Skip = false
			demonstrations = append(demonstrations, demonstration)
			rollouts = append(rollouts, rollout)
		}
	}
	if f.form == "grpo" {
		Aggregations[TokenMean].Weigh(demonstrations) // A demonstration counts once for every pair that it is in.
		Aggregations[TokenMean].Weigh(rollouts)
		return nil
	}
	for _, row := range slices.Concat(demonstrations, rollouts) {
		row.Weight = f.dpoWeight / float64(len(rollouts))
	}
	return nil
}

func (f *fest) CompareGroup(group []*Row) {
	demonstration, rollouts := pairsIn(group)
	for _, rollout := range rollouts {
		beta := f.betaFor(rollout)
		logit := beta * (gainSinceReference(demonstration) - gainSinceReference(rollout))
		weight := sigmoid(-logit)
		rollout.Step.Report("demonstration_weight", weight)
		if f.form == "dpo" {
			weight *= beta
			f.pairLosses[rollout] = max(-logit, 0) + math.Log1p(math.Exp(-math.Abs(logit)))
		}
		f.advantages[rollout] = -weight
		f.advantages[demonstration] += weight
	}
}

func (f *fest) Compute(rows []*Row) error {
	for _, row := range rows {
		advantage := f.advantages[row]
		for token := range tokensOf(row) {
			switch {
			case f.form == "dpo":
				token.Result = Result{Loss: f.pairLosses[row] / float64(len(row.Tokens)), Grad: -advantage}
			case row.Demonstration:
				token.weighLikelihood(advantage)
			default:
				token.Result = festRange.clipped(advantage, token.Ratio())
			}
		}
	}
	return nil
}

func (f *fest) betaFor(rollout *Row) float64 {
	published := publishedFESTBetas[f.form]
	switch {
	case rollout.Correct:
		return f.betaScale * cmp.Or(f.betas.correct, published.correct)
	case rollout.GroupAccuracy == 0:
		return f.betaScale * cmp.Or(f.betas.failed, published.failed)
	default:
		return f.betaScale * cmp.Or(f.betas.wrong, published.wrong)
	}
}

// pairsIn finds a group's demonstration, and the scored rollouts that it is paired with. It returns nil, nil if the
// group has no demonstration.
func pairsIn(group []*Row) (demonstration *Row, rollouts []*Row) {
	isDemonstration := func(r *Row) bool { return r.Demonstration }
	at := slices.IndexFunc(group, isDemonstration)
	if at < 0 {
		return nil, nil
	}
	return group[at], slices.DeleteFunc(withRewards(group), isDemonstration)
}

func gainSinceReference(row *Row) float64 {
	return row.mean(func(t *Token) float64 { return t.LogProb - t.RefLogProb }) * float64(len(row.Tokens))
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
