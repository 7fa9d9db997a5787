package stats

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// A pairing finds each prompt's twin in a baseline, and counts what is not compared like with like.
type pairing struct {
	baseline                  *Evaluation
	split, whole              map[promptKey]*prompt // of one part
	prompts, unpaired, uneven int
	goldOnOneSide             int
}

func (b *pairing) load(part int) error {
	var splitErr, wholeErr error
	_, b.split, splitErr = b.baseline.prompts(part, false)
	if len(b.baseline.by) > 0 {
		_, b.whole, wholeErr = b.baseline.prompts(part, true)
	}
	return cmp.Or(splitErr, wholeErr)
}

// twin comes from the same subset if the baseline has it, as with --by level, and else from all rows, as with --by policy.
func (b *pairing) twin(p *prompt, s *subset) *prompt {
	twin := b.whole[promptKey{id: p.id}]
	if same := b.baseline.byKey[s.key]; same != nil {
		twin = b.split[promptKey{same.number, p.id}]
	}
	if b.prompts++; twin == nil {
		b.unpaired++
	} else if twin.samples != p.samples {
		b.uneven++
	}
	if twin != nil && twin.lacksGold() != p.lacksGold() {
		b.goldOnOneSide++
	}
	return twin
}

// check fails if nothing could be compared.
func (b *pairing) check(e *Evaluation) (warnings []string, err error) {
	if e.anonymous > 0 || b.baseline.anonymous > 0 {
		return nil, errors.New("--baseline pairs rows by their prompt, and these name none; if a column does, use --column prompt_id=NAME")
	}
	if b.unpaired == b.prompts {
		return nil, errors.New("the baseline has none of the input's prompts; if their wording differs, pair them with --column prompt_id=NAME")
	}
	if b.unpaired > 0 {
		warnings = append(warnings, fmt.Sprintf("the baseline lacks %d of %d prompts, which the comparison leaves out", b.unpaired, b.prompts))
	}
	if b.goldOnOneSide > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"%d of %d prompts have a usable gold on one side only, so the comparison of scores leaves them out",
			b.goldOnOneSide, b.prompts))
	}
	if b.uneven > 0 {
		warnings = append(warnings, fmt.Sprintf("%d prompts have another number of samples in the baseline, which alone changes majority, distinct_correct and flat_groups", b.uneven))
	}
	return warnings, nil
}

// compared estimates the baseline's value and the difference from it, over the prompts that have the
// metric on both sides. It returns nothing if there are none.
func (m *metric) compared() []result {
	before, change, limits := m.before.moments(), m.change.moments(), m.bounds
	if change.n == 0 {
		return nil
	}
	if before.low < limits.low || before.high > limits.high {
		limits = anything // the baseline's rewards, say, are no shares
	}
	span := limits.high - limits.low
	difference := change.student().within(bounds{-span, span})
	if limits == share {
		difference = change.shareDifference()
	}
	return []result{{m.name + "_baseline", before.estimate(limits)}, {m.name + "_diff", difference}}
}

// add takes a prompt's value, and that of its twin, which may be nil.
func (m *metric) add(p, twin *prompt) {
	value, in := m.of(p), cell{}
	if m.balanced {
		in = cell{p.category, p.task}
	}
	if m.values.add(in, value); twin != nil && !math.IsNaN(value) {
		before := m.of(twin)
		m.before.add(in, before)
		m.change.add(in, value-before)
	}
}
