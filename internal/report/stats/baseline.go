package stats

import (
	"errors"
	"fmt"
)

// A pairing finds each prompt's counterpart in a baseline, and counts the pairs that are not fully comparable.
type pairing struct {
	baseline *Evaluation
	// These hold the baseline's prompts in the current partition: split by the subsets of --by, and with all subsets
	// merged.
	bySubset promptIndex
	merged   promptIndex

	prompts       int
	unpaired      int
	unevenSamples int // prompts whose number of samples differs between the input and the baseline
	goldOnOneSide int
}

// load reads one partition of the baseline. A prompt is in the same partition on both sides.
func (pairs *pairing) load(partition int) error {
	var err error
	pairs.bySubset, err = pairs.baseline.readPrompts(partition, splitBySubset)
	if err != nil || len(pairs.baseline.config.By) == 0 {
		return err
	}
	pairs.merged, err = pairs.baseline.readPrompts(partition, ignoreSubsets)
	return err
}

// counterpart returns the baseline's version of a prompt, or nil. It comes from the same subset if the baseline has
// that subset, as with --by level. Otherwise it comes from all of the baseline's rows, as with --by policy.
func (pairs *pairing) counterpart(p *prompt, in *subset) *prompt {
	other := pairs.merged.byKey[promptKey{id: p.key.id}]
	if same, ok := pairs.baseline.subsetsByKey[in.key]; ok {
		other = pairs.bySubset.byKey[promptKey{subset: same.index, id: p.key.id}]
	}
	pairs.prompts++
	if other == nil {
		pairs.unpaired++
		return nil
	}
	if other.samples != p.samples {
		pairs.unevenSamples++
	}
	if other.lacksGold() != p.lacksGold() {
		pairs.goldOnOneSide++
	}
	return other
}

// check returns an error if no prompt of e could be paired. Otherwise it warns of prompts that compare badly.
func (pairs *pairing) check(e *Evaluation) (warnings []string, err error) {
	if e.anonymousRows > 0 || pairs.baseline.anonymousRows > 0 {
		return nil, errors.New("--baseline pairs rows by their prompt, and these name none; " +
			"if a column does, use --column prompt_id=NAME")
	}
	if pairs.unpaired == pairs.prompts {
		return nil, errors.New("the baseline has none of the input's prompts; " +
			"if their wording differs, pair them with --column prompt_id=NAME")
	}
	if pairs.unpaired > 0 {
		warnings = append(warnings, fmt.Sprintf("the baseline lacks %d of %d prompts, which the comparison leaves out",
			pairs.unpaired, pairs.prompts))
	}
	if pairs.goldOnOneSide > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of %d prompts have a usable gold on one side only, "+
			"so the comparison of scores leaves them out", pairs.goldOnOneSide, pairs.prompts))
	}
	if pairs.unevenSamples > 0 {
		warnings = append(warnings, fmt.Sprintf("%d prompts have another number of samples in the baseline, "+
			"which alone changes majority, distinct_correct and flat_groups", pairs.unevenSamples))
	}
	return warnings, nil
}
