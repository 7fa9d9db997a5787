package loss

import "github.com/rlpipe/rlpipe/internal/base/method"

var regressionMethod = method.Entry[Loss]{
	Name:    "regression",
	Summary: "trains a reward model: the squared error between its score and the row's reward",
	New:     func() Loss { return regression{} },
}

// regression is (score − reward)², as in transformers for a classifier with one label.
type regression struct{ everyRow }

func (regression) Traits() Traits {
	return Traits{Aggregation: SeqMean, Needs: RowScores | Rewards, AnyPolicy: true}
}

func (regression) Compute(rows []*Row) error {
	for _, row := range rows {
		residual := row.score() - row.Reward
		row.Tokens[0].Result = Result{Loss: residual * residual, ValueGrad: 2 * residual}
	}
	return nil
}
