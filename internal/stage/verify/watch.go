package verify

import (
	"fmt"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// A run in which no row has been scored is stopped once this many groups were unexpectedly unscorable.
const (
	// One group alone may be the one prompt that a reward function cannot handle.
	groupsToStop = 2
	// The limit is higher for a shard. Any shard can stop the run, and with many shards, some shard will get only
	// unscorable prompts by chance.
	groupsToStopShard = 8
)

// An unscorableRunWatch stops a training run in which no row can be scored. Such a run would otherwise
// sample all its steps and learn nothing. The first scored row ends the watch.
type unscorableRunWatch struct {
	started   bool
	resumed   bool // the first step was not step 0, so the run has passed this test before
	sharded   bool
	anyScored bool

	dataHasNoGold    bool            // prompts found no usable gold answer in the whole data set
	unscorableGroups map[string]bool // groups that were unscorable despite a usable gold answer
	first            unscoredRow     // the first of the rows that may stop the run
}

// observe records the verdict on row i, which belongs to a training step.
func (w *unscorableRunWatch) observe(rows *format.Batch, i int, step int64, verdict verifier.Verdict) {
	// Rows that already have a reward are stored rollouts, which someone is checking again.
	if w.anyScored || !rows.Has(format.Step.Name()) || rows.Has(format.Reward.Name()) {
		return
	}
	if !w.started {
		w.started = true
		w.resumed = step > 0
		w.sharded = rows.Has(format.ShardCount.Name())
		w.unscorableGroups = map[string]bool{}
	}
	if verdict.Reward != nil {
		w.anyScored = true
		return
	}
	// The prompts stage sets this column only on the rows that lack a usable gold.
	othersHaveGold, lacksGold := rows.Value(format.OthersHaveGold.Name(), i).(bool)
	switch {
	case verdict.Crashed: // --max-failures limits the checker's failures
		return
	case format.LacksCompletion(rows, i): // as when sample skips a prompt that is too long
		return
	case lacksGold && othersHaveGold: // later steps will draw other prompts
		return
	case lacksGold && !verdict.Abstained: // a user's checker that abstains may not need a gold at all
		w.dataHasNoGold = true
	case w.resumed:
		return
	default:
		w.unscorableGroups[fmt.Sprint(step, " ", rows.Value(format.Group.Name(), i))] = true
	}
	if w.first.where == "" {
		w.first = unscoredRow{where: rows.Where(i), reason: verdict.Reason}
	}
}

// check returns an error if the run should stop. It is called at the end of each step.
func (w *unscorableRunWatch) check() error {
	limit := groupsToStop
	if w.sharded {
		limit = groupsToStopShard
	}
	switch {
	case w.anyScored:
		return nil
	case w.dataHasNoGold:
		return fmt.Errorf("%s: %s, and no row of the data has a usable gold, so the run would learn nothing; "+
			"name the golds with prompts --column answer=NAME, or give verify a checker for them",
			w.first.where, w.first.reason)
	case len(w.unscorableGroups) >= limit:
		return fmt.Errorf("%s: %s, and no row of the run could be scored, so it would learn nothing; "+
			"check that the verifier suits the data or, if few prompts are like these, raise --batch",
			w.first.where, w.first.reason)
	}
	return nil
}
