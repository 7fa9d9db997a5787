package procedure

import (
	"fmt"

	"github.com/rlpipe/rlpipe/internal/base/method"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/train"
)

var restartMethod = method.Entry[train.Procedure]{
	Name:    "restart",
	Summary: "starts the optimizer afresh every few steps",
	New:     func() train.Procedure { return &restart{} },
}

// restart clears the optimizer's moments and its count of updates, as if each period were a run of its own.
// SGAC trains that way on each prompt that it selects.
type restart struct {
	train.Plain
	every int
}

func (r *restart) Settings() []method.Setting {
	return []method.Setting{method.Int(&r.every, "every", 5, "steps between restarts").Min(1)}
}

func (r *restart) FinishStep(t *train.Trainer, step int64, _ func(string, float64)) error {
	moments := t.Optimizer.Moments()
	if !endsPeriod(step, r.every) || len(moments) == 0 {
		return nil
	}
	t.Updates = 0
	_, err := t.RunOnEach(t.Trained(), train.WeightProgram{
		Key: fmt.Sprint("clear ", moments),
		Build: func(_ *g.Node, state train.State) g.Named {
			zeros := g.Named{}
			for _, moment := range moments {
				zeros[moment] = g.Scale(state(moment), 0)
			}
			return zeros
		},
	})
	return err
}
