package score

// This file runs a critic, which reads the rows' own token ids.

import (
	"fmt"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// runCritic gives use each example's values.
func (sc *scorer) runCritic(m *model.Model, examples []*train.Example, use func(*train.Example, train.Scores)) error {
	if hasScalarHead(m) {
		return sc.run(m, examples, use)
	}
	if !sc.config.Critic && sc.loader.Info.Fixed[policy.HeadKey] != policy.CriticHead {
		return fmt.Errorf("%s is not a classifier with one label, so it has no values; update --loss value trains one",
			sc.config.CriticModel)
	}
	for _, e := range examples { // this is version 0 of a critic that gets a new head, whose values start at 0
		use(e, train.Scores{Values: make([]float64, len(e.Scored))})
	}
	return nil
}
