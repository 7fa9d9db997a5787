package main

import (
	"fmt"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cli"
	"github.com/rlpipe/rlpipe/internal/verifier"
)

// A checker applies a verifier, and sees that no row goes unscored in silence.
type checker struct {
	stage            *cli.Stage
	verify           verifier.Verifier
	rows, unscorable int
}

func (c *checker) check(rows *format.Batch) (*format.Batch, error) {
	verdicts, err := c.verify(rows)
	if err != nil {
		return nil, err
	}
	var failed, unscorable []int
	for i, verdict := range verdicts {
		if verdict.Failed {
			failed = append(failed, i)
		}
		if verdict.Reward == nil {
			unscorable = append(unscorable, i)
		}
	}
	// A failing checker is reported every time. Rows without a gold answer are routine in some data.
	switch {
	case len(failed) == rows.Len():
		return nil, fmt.Errorf("%s: the checker failed on every row of the step: %s", rows.Where(0), verdicts[0].Reason)
	case len(failed) > 0:
		c.stage.Warnf("%s: the checker failed on %d of the step's %d rows, which get a null reward: %s",
			rows.Where(failed[0]), len(failed), rows.Len(), verdicts[failed[0]].Reason)
	case len(unscorable) > 0 && c.unscorable == 0:
		c.stage.Warnf("%s: %s; such rows get a null reward", rows.Where(unscorable[0]), verdicts[unscorable[0]].Reason)
	}
	c.rows += rows.Len()
	c.unscorable += len(unscorable)
	return verifier.Set(rows, verdicts), nil
}

func (c *checker) summarise() {
	if c.unscorable > 0 {
		c.stage.Warnf("%d of %d rows could not be scored; the reason column says why", c.unscorable, c.rows)
	}
}
