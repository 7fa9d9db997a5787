package loss

import (
	"math"
	"slices"
)

// festBetas are for a row whose whole group failed, another wrong row, and a correct one.
var festBetas = map[string][3]float64{"grpo": {0.005, 0.01, 0.05}, "dpo": {0.1, 0.01, 0.01}}

// pairs finds a group's demonstration, and the rollouts that it is compared with. Without one there are none.
func pairs(group []*Row) (shown *Row, rollouts []*Row) {
	at := slices.IndexFunc(group, func(r *Row) bool { return r.Demonstration })
	if at < 0 {
		return nil, nil
	}
	return group[at], slices.DeleteFunc(scoredOf(group), func(r *Row) bool { return r.Demonstration })
}

// fest gives each pair's beta and lead to push, which returns the rollout's Push and Cost. The demonstration takes
// the opposite of every push. The lead is how much more the demonstration has gained since the reference.
func fest(betas [3]float64, weigh func(shown, rollouts []*Row), push func(beta, lead float64) (float64, float64), apply func(*Row)) Loss {
	gain := func(r *Row) float64 {
		return r.mean(func(t *Token) float64 { return t.LogProb - t.Ref }) * float64(len(r.Tokens))
	}
	return Loss{Aggregate: "token-mean", Needs: Verdicts | Ref | Old, AnyPolicy: true, Apply: apply, Prepare: func(rows []*Row, _ bool) {
		for _, row := range rows {
			row.Idle = true
		}
		var partners, all []*Row
		for _, group := range groupsOf(rows) {
			shown, rollouts := pairs(group)
			for _, row := range rollouts {
				partners, all, row.Idle, shown.Idle = append(partners, shown), append(all, row), false, false
			}
		}
		weigh(partners, all)
	}, Compare: func(group []*Row) {
		for _, row := range group {
			row.Push, row.Cost = 0, 0
		}
		shown, rollouts := pairs(group)
		for _, row := range rollouts {
			beta, lead := betas[1], gain(shown)-gain(row)
			if row.Correct {
				beta = betas[2]
			} else if row.GroupAccuracy == 0 {
				beta = betas[0]
			}
			row.Push, row.Cost = push(beta, lead)
			shown.Push -= row.Push
			row.Step.Report("demonstration_weight", sigmoid(-beta*lead))
		}
	}}
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func festGRPO(betas [3]float64) Loss {
	bounds := Bounds{Low: 0.2, High: 0.3}
	return fest(betas, func(shown, rollouts []*Row) {
		Aggregations["token-mean"].Weigh(shown) // a demonstration counts once for each of its pairs
		Aggregations["token-mean"].Weigh(rollouts)
	}, func(beta, lead float64) (float64, float64) { return -sigmoid(-beta * lead), 0 }, func(row *Row) {
		for i := range row.Tokens {
			t := &row.Tokens[i]
			if t.Advantage = row.Push; row.Demonstration {
				t.Loss, t.G = -row.Push*t.LogProb, row.Push
			} else {
				bounds.clip(t, t.Ratio())
			}
		}
	})
}

func festDPO(betas [3]float64, weight float64) Loss {
	return fest(betas, func(shown, rollouts []*Row) {
		for i, row := range rollouts {
			row.Weight, shown[i].Weight = weight/float64(len(rollouts)), weight/float64(len(rollouts))
		}
	}, func(beta, lead float64) (float64, float64) {
		x := beta * lead
		return -beta * sigmoid(-x), max(-x, 0) + math.Log1p(math.Exp(-math.Abs(x)))
	}, func(row *Row) {
		for i := range row.Tokens {
			row.Tokens[i].Loss, row.Tokens[i].G = row.Cost/float64(len(row.Tokens)), row.Push
		}
	})
}
