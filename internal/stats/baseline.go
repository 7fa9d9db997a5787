package stats

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/rlpipe/rlpipe/format"
)

// A Baseline gathers the rows that an Evaluation is compared with, prompt by prompt.
type Baseline struct{ split, whole *Evaluation }

// NewBaseline returns a Baseline for an Evaluation with the same by columns.
func NewBaseline(by []string) *Baseline { return &Baseline{NewEvaluation(by), NewEvaluation(nil)} }

// Add takes in more rows.
func (b *Baseline) Add(rows *format.Batch) error {
	if len(b.split.by) == 0 {
		return b.whole.Add(rows)
	}
	return cmp.Or(b.split.Add(rows), b.whole.Add(rows))
}

// twins returns the baseline's prompts to compare a subset with, by id. They come from the same
// subset if there is one, as with --by level, and else from all rows, as with --by policy.
func (b *Baseline) twins(s *subset) map[string]*prompt {
	if same := b.split.subsets[s.key]; same != nil {
		return same.byID
	}
	for _, all := range b.whole.subsets {
		return all.byID
	}
	return nil
}

// check fails if nothing can be compared, and warns of what is not compared like with like.
func (b *Baseline) check(e *Evaluation) (warnings []string, err error) {
	if e.anonymous > 0 || b.whole.anonymous > 0 {
		return nil, errors.New("--baseline pairs rows by their prompt, and these name none; if a column does, use --column prompt_id=NAME")
	}
	var prompts, unpaired, uneven int
	for _, s := range e.subsets {
		twins := b.twins(s)
		for _, p := range s.prompts {
			if prompts++; twins[p.id] == nil {
				unpaired++
			} else if twins[p.id].samples != p.samples {
				uneven++
			}
		}
	}
	if unpaired == prompts {
		return nil, errors.New("the baseline has none of the input's prompts; if their wording differs, pair them with --column prompt_id=NAME")
	}
	if unpaired > 0 {
		warnings = append(warnings, fmt.Sprintf("the baseline lacks %d of %d prompts, which the comparison leaves out", unpaired, prompts))
	}
	if uneven > 0 {
		warnings = append(warnings, fmt.Sprintf("%d prompts have another number of samples in the baseline, which alone changes majority, distinct_correct and flat_groups", uneven))
	}
	return warnings, nil
}

// compare estimates the baseline's value and the difference from it, over the prompts that have the
// metric on both sides. It returns nothing if there are none.
func (m metric) compare(prompts []*prompt, twins map[string]*prompt) []result {
	before, change := m, m
	before.of = func(p *prompt) float64 {
		if twin := twins[p.id]; twin != nil && !math.IsNaN(m.of(p)) {
			return m.of(twin)
		}
		return math.NaN()
	}
	change.of = func(p *prompt) float64 { return m.of(p) - before.of(p) }
	differences, weights := change.values(prompts)
	if len(differences) == 0 {
		return nil
	}
	for _, p := range prompts {
		if value := before.of(p); value < m.bounds.low || value > m.bounds.high {
			before.bounds = anything // the baseline's rewards, say, are no shares
		}
	}
	span := before.bounds.high - before.bounds.low
	difference := Mean(differences, weights).within(bounds{-span, span})
	if before.bounds == share {
		difference = ShareDifference(differences, weights)
	}
	return []result{{m.name + "_baseline", before.estimate(prompts)}, {m.name + "_diff", difference}}
}
