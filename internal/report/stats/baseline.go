package stats

import (
	"errors"
	"fmt"
)

// A pairing finds each prompt's counterpart in a baseline, and counts the pairs that do not compare like with like.
type pairing struct {
	baseline *Evaluation
	// These hold the baseline's prompts of the current partition, split into subsets and not.
	bySubset promptIndex
	merged   promptIndex

	prompts       int
	unpaired      int
	unevenSamples int // the two sides have different numbers of samples
	goldOnOneSide int
}

// load reads one partition of the baseline. A prompt is in the same partition on both sides.
func (b *pairing) load(partition int) error {
	var err error
	b.bySubset, err = b.baseline.readPrompts(partition, false)
	if err != nil || len(b.baseline.config.By) == 0 {
		return err
	}
	b.merged, err = b.baseline.readPrompts(partition, true)
	return err
}

// counterpart returns the baseline's version of a prompt, or nil. It comes from the same subset if the baseline has
// that subset, as with --by level. Otherwise it comes from all of the baseline's rows, as with --by policy.
func (b *pairing) counterpart(p *prompt, in *subset) *prompt {
	other := b.merged.byKey[promptKey{id: p.key.id}]
	if same, ok := b.baseline.subsetsByKey[in.key]; ok {
		other = b.bySubset.byKey[promptKey{subset: same.index, id: p.key.id}]
	}
	b.prompts++
	if other == nil {
		b.unpaired++
		return nil
	}
	if other.samples != p.samples {
		b.unevenSamples++
	}
	if other.lacksGold() != p.lacksGold() {
		b.goldOnOneSide++
	}
	return other
}

// check returns an error if nothing could be compared with e, and otherwise warnings about what could not.
func (b *pairing) check(e *Evaluation) (warnings []string, err error) {
	if e.anonymousRows > 0 || b.baseline.anonymousRows > 0 {
		return nil, errors.New("--baseline pairs rows by their prompt, and these name none; " +
			"if a column does, use --column prompt_id=NAME")
	}
	if b.unpaired == b.prompts {
		return nil, errors.New("the baseline has none of the input's prompts; " +
			"if their wording differs, pair them with --column prompt_id=NAME")
	}
	if b.unpaired > 0 {
		warnings = append(warnings, fmt.Sprintf("the baseline lacks %d of %d prompts, which the comparison leaves out",
			b.unpaired, b.prompts))
	}
	if b.goldOnOneSide > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of %d prompts have a usable gold on one side only, "+
			"so the comparison of scores leaves them out", b.goldOnOneSide, b.prompts))
	}
	if b.unevenSamples > 0 {
		warnings = append(warnings, fmt.Sprintf("%d prompts have another number of samples in the baseline, "+
			"which alone changes majority, distinct_correct and flat_groups", b.unevenSamples))
	}
	return warnings, nil
}
