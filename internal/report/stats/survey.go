package stats

import (
	"cmp"
	"fmt"
	"slices"
)

// traits say which metrics some prompts allow.
type traits struct {
	several, votes, hiddenVotes, completions bool
	qualities                                bool
	rewardIsNoShare, qualityIsNoShare        bool
	meanIsNoShare                            map[string]bool
}

func (t *traits) add(p *prompt) {
	for name, sum := range p.means {
		if t.meanIsNoShare == nil {
			t.meanIsNoShare = map[string]bool{}
		}
		t.meanIsNoShare[name] = t.meanIsNoShare[name] || sum.mean() < 0 || sum.mean() > 1
	}
	t.several = t.several || p.attempts() > 1
	t.qualities = t.qualities || len(p.qualities) > 0
	t.votes, t.hiddenVotes = t.votes || p.votes.pools != nil, t.hiddenVotes || p.votes.hidden
	t.completions, t.rewardIsNoShare = t.completions || p.hasCompletions, t.rewardIsNoShare || p.rewardIsNoShare
	t.qualityIsNoShare = t.qualityIsNoShare || slices.ContainsFunc(p.qualities, func(q float64) bool { return q < 0 || q > 1 })
}

// A survey is what must be known of all prompts before any metric can be chosen.
type survey struct {
	traits []traits // by subset
	fewest *prompt  // the first with the fewest samples

	prompts     int
	withoutGold int
	byAttempts  map[int]int // how many of the prompts with a gold have so many

	samples   int
	verdicts  int // samples that have correct
	unjudged  int // samples that have only a reward
	unchecked int
}

func (e *Evaluation) survey() (*survey, error) {
	s := &survey{traits: make([]traits, len(e.subsets)), byAttempts: map[int]int{}}
	for part := range parts {
		prompts, _, err := e.prompts(part, false)
		if err != nil {
			return nil, err
		}
		for _, p := range prompts {
			s.add(p)
		}
	}
	return s, nil
}

func (s *survey) add(p *prompt) {
	s.traits[p.subset].add(p)
	s.prompts++
	s.samples += p.samples
	s.verdicts += p.correct.count
	s.unjudged += p.samples - p.unscorable - p.correct.count
	s.unchecked += p.unchecked()
	if p.lacksGold() {
		s.withoutGold++
	} else {
		s.byAttempts[p.attempts()]++
	}
	if s.fewest == nil || cmp.Or(p.samples-s.fewest.samples, p.ordinal-s.fewest.ordinal) < 0 {
		s.fewest = p
	}
}

// judged reports whether pass@k is the headline. It is, unless the scored rows have nothing but rewards.
func (s *survey) judged() bool { return s.verdicts > 0 || s.unjudged == 0 }

func (s *survey) warnings(anonymous int, ks []int, fallback float64) []string {
	var warnings []string
	warn := func(count int, text string, args ...any) {
		if count > 0 {
			warnings = append(warnings, fmt.Sprintf(text, args...))
		}
	}
	warn(anonymous, "the rows name no prompt, so each counts as a prompt of its own; "+
		"if a column does, use --column prompt_id=NAME")
	warn(s.withoutGold, "%d of %d prompts have no usable gold, and are left out of pass@k and reward",
		s.withoutGold, s.prompts)
	warn(s.unjudged, "%d of %d rows have a reward but no correct, which pass@k needs; verify --correct-at REWARD sets it",
		s.unjudged, s.samples)
	if !s.judged() {
		warn(s.unchecked, "%d of %d rows could not be checked, and count as a reward of %g", s.unchecked, s.samples, fallback)
		return warnings
	}
	warn(s.unchecked, "%d of %d rows could not be checked, and count as not passed", s.unchecked, s.samples)
	for _, k := range ks {
		short := 0
		for attempts, prompts := range s.byAttempts {
			if attempts < k {
				short += prompts
			}
		}
		warn(short, "pass@%d leaves out %d of %d prompts, which have too few samples with correct", k, short, s.prompts)
	}
	return warnings
}
