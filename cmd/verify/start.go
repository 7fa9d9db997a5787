package main

import (
	"fmt"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cluster/shard"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// A run is stopped once this many groups were unscorable against expectation, and no row was scored.
const (
	// One group alone may be the one prompt that a reward function cannot handle.
	groupsToStop = 2
	// Any shard can stop the run, and among many of them one will draw a few bad prompts.
	shardGroupsToStop = 8
)

// A startWatch stops a training run in which no row can be scored, which would otherwise sample
// all its steps and learn nothing. One scored row ends the watch.
type startWatch struct {
	began   bool
	resumed bool // the first step was not step 0, so the run has passed this test before
	scored  bool
	sharded bool

	noGold        bool            // prompts found no usable gold in all the data
	groups        map[string]bool // unscorable, though prompts saw nothing wrong with their gold
	where, reason string          // of the first row that counts against the run
}

// see takes in row i, which belongs to a step.
func (w *startWatch) see(rows *format.Batch, i int, step int64, verdict verifier.Verdict) {
	// Rows that have a reward already are stored rollouts, which someone is checking again.
	if w.scored || !rows.Has(format.Step.Name()) || rows.Has(format.Reward.Name()) {
		return
	}
	if !w.began {
		w.began = true
		w.resumed = step > 0
		w.sharded = rows.Has(shard.Count.Name())
		w.groups = map[string]bool{}
	}
	if verdict.Reward != nil {
		w.scored = true
		return
	}
	othersHaveGold, lacksGold := rows.Value(format.OthersHaveGold.Name(), i).(bool)
	switch {
	case verdict.Failed: // --max-failures is the limit for these
		return
	case format.LacksCompletion(rows, i): // as when sample skips a prompt that is too long
		return
	case lacksGold && othersHaveGold: // an unlucky draw
		return
	case lacksGold && !verdict.Abstained: // a checker of the user's own may need no gold
		w.noGold = true
	case w.resumed:
		return
	default:
		w.groups[fmt.Sprint(step, " ", rows.Value(format.Group.Name(), i))] = true
	}
	if w.where == "" {
		w.where, w.reason = rows.Where(i), verdict.Reason
	}
}

// judge is called at the end of each step.
func (w *startWatch) judge() error {
	enough := groupsToStop
	if w.sharded {
		enough = shardGroupsToStop
	}
	switch {
	case w.scored:
		return nil
	case w.noGold:
		return fmt.Errorf("%s: %s, and no row of the data has a usable gold, so the run would learn nothing; "+
			"name the golds with prompts --column answer=NAME, or give verify a checker for them", w.where, w.reason)
	case len(w.groups) >= enough:
		return fmt.Errorf("%s: %s, and no row of the run could be scored, so it would learn nothing; "+
			"check that the verifier suits the data or, if few prompts are like these, raise --batch", w.where, w.reason)
	}
	return nil
}
