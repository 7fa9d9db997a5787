package run

import (
	"os"
	"testing"
)

// upTo returns the versions from one to another, both included.
func upTo(from, to int64) (all []int64) {
	for version := from; version <= to; version++ {
		all = append(all, version)
	}
	return all
}

func TestTheDefaultKeepsSomeAdaptersAndWhatIsNeeded(t *testing.T) {
	d := newDir(t)
	info := plan(30)
	info.Fixed["score --policy"] = `"7"`
	tr := begin(t, d, info, Saving{})
	commitUpTo(t, tr, 4, 0)
	check(t, d.Keep(2))
	check(t, os.Mkdir(d.path("mine"), 0o777))
	check(t, os.Symlink("../policy/000003", d.path("mine", "for-the-paper")))
	commitUpTo(t, tr, 30, 0)
	same(t, append([]int64{2, 3, 5, 7, 10, 15, 20}, upTo(21, 30)...), versions(t, d, policyDir))
}

func TestTheDefaultIsBoundedAndNeverWantsBackWhatItPruned(t *testing.T) {
	for latest := int64(1); latest <= 2000; latest++ {
		kept := 0
		for version := int64(1); version <= latest; version++ {
			if !(Saving{}).keeps(version, latest) {
				continue
			}
			kept++
			if !(Saving{}).keeps(version, latest-1) {
				t.Fatalf("at %d it wants the pruned policy %d", latest, version)
			}
		}
		if kept > keptAdapters+keptMilestones {
			t.Fatalf("at %d it keeps %d policies", latest, kept)
		}
	}
}

func TestTheDefaultSparesWhatAnotherRuleKept(t *testing.T) {
	d := newDir(t)
	train(t, d, 12, Saving{KeepLast: 100})
	train(t, d, 25, Saving{})
	same(t, append(upTo(1, 12), upTo(15, 25)...), versions(t, d, policyDir))
}

// On a full disk the next step cannot be written, so pruning must not wait for it.
func TestAResumePrunesBeforeItWrites(t *testing.T) {
	d := newDir(t)
	train(t, d, 8, Saving{})
	begin(t, d, plan(9), Saving{KeepLast: 2, Lag: 1})
	same(t, []int64{6, 7, 8}, versions(t, d, policyDir))
}

func TestAResumeNeverReplacesAKeptPolicy(t *testing.T) {
	d := newDir(t)
	tr := begin(t, d, plan(9), Saving{SaveEvery: 2})
	commitUpTo(t, tr, 5, 0)
	tr.Close()
	wantError(t, d.Keep(5), "later than its last checkpoint")
	check(t, d.Keep(4))
	check(t, os.Remove(d.path("checkpoint/000004/optimizer")))
	_, err := d.Begin(t.Context(), plan(9), Saving{})
	wantError(t, err, "another run began from its policy 4")
	same(t, upTo(1, 5), versions(t, d, policyDir))
}

func TestAResumedPipelineWaitsForWhatItsUpdateWrites(t *testing.T) {
	d := newDir(t)
	tr := begin(t, d, plan(3), Saving{})
	commitUpTo(t, tr, 2, 0)
	tr.Close()
	tree{"policy/000002/weights": "weights ?\n"}.writeTo(t, d)

	waiter := d.Waiter(true)
	_, err := waiter.Wait(t.Context(), 1, nil)
	check(t, err)
	// The fourth notice comes later than a dead update is given up on.
	notices := 0
	p, err := waiter.Wait(t.Context(), 2, func(string) {
		notices++
		if notices == 4 {
			commitUpTo(t, begin(t, d, plan(3), Saving{}), 2, 0)
		}
	})
	check(t, err)
	same(t, d.policy(2), p)
	same(t, "weights 2\n", snapshot(t, d)["policy/000002/weights"])
}

func TestPruningKeepsWhatTheFlagsAndTheLagNeed(t *testing.T) {
	for name, c := range map[string]struct {
		saving                Saving
		lag                   int64
		policies, checkpoints []int64
	}{
		"adapters":    {policies: upTo(1, 9), checkpoints: upTo(8, 9)},
		"full":        {saving: Saving{FullModel: true}, policies: upTo(8, 9), checkpoints: upTo(8, 9)},
		"full, lag 2": {saving: Saving{FullModel: true}, lag: 2, policies: upTo(6, 9), checkpoints: upTo(8, 9)},
		"last 1":      {saving: Saving{KeepLast: 1}, policies: upTo(8, 9), checkpoints: upTo(8, 9)},
		"last 4":      {saving: Saving{KeepLast: 4, FullModel: true}, policies: upTo(6, 9), checkpoints: upTo(8, 9)},
		"every 3":     {saving: Saving{KeepEvery: 3}, policies: []int64{3, 6, 8, 9}, checkpoints: upTo(8, 9)},
		"sparse": {
			saving: Saving{SaveEvery: 4, FullModel: true}, lag: 1,
			policies: []int64{3, 4, 7, 8, 9}, checkpoints: []int64{4, 8},
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDir(t)
			commitUpTo(t, begin(t, d, plan(20), c.saving), 9, c.lag)
			same(t, c.policies, versions(t, d, policyDir))
			same(t, c.checkpoints, versions(t, d, checkpointDir))
		})
	}
}
