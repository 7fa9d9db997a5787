package stats

import (
	"fmt"
	"slices"
)

// traits say which metrics some prompts allow.
type traits struct {
	several, votes, hiddenVotes, completions bool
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
	t.several = t.several || p.correct.count > 1
	t.votes, t.hiddenVotes = t.votes || p.votes.pools != nil, t.hiddenVotes || p.votes.hidden
	t.completions, t.rewardIsNoShare = t.completions || p.hasCompletions, t.rewardIsNoShare || p.rewardIsNoShare
	t.qualityIsNoShare = t.qualityIsNoShare || slices.ContainsFunc(p.qualities, func(q float64) bool { return q < 0 || q > 1 })
}

// A survey is what must be known of all prompts before any metric can be chosen.
type survey struct {
	traits                                 []traits // by subset
	prompts, samples, unscorable, unjudged int
	fewest                                 *prompt     // the first with the fewest samples
	byVerdicts                             map[int]int // how many prompts have so many
}

func (e *Evaluation) survey() (*survey, error) {
	s := &survey{traits: make([]traits, len(e.subsets)), byVerdicts: map[int]int{}}
	for part := range parts {
		prompts, _, err := e.prompts(part, false)
		if err != nil {
			return nil, err
		}
		for _, p := range prompts {
			s.traits[p.subset].add(p)
			s.prompts, s.samples = s.prompts+1, s.samples+p.samples
			s.unscorable, s.unjudged = s.unscorable+p.unscorable, s.unjudged+p.samples-p.unscorable-p.correct.count
			if s.byVerdicts[p.correct.count]++; s.fewest == nil || p.samples < s.fewest.samples || p.samples == s.fewest.samples && p.ordinal < s.fewest.ordinal {
				s.fewest = p
			}
		}
	}
	return s, nil
}

func (s *survey) judged() bool { return s.byVerdicts[0] < s.prompts }

func (s *survey) warnings(anonymous int, ks []int) []string {
	var warnings []string
	warn := func(count int, text string, args ...any) {
		if count > 0 {
			warnings = append(warnings, fmt.Sprintf(text, args...))
		}
	}
	warn(anonymous, "the rows name no prompt, so each counts as a prompt of its own; if a column does, use --column prompt_id=NAME")
	warn(s.unscorable, "%d of %d rows could not be scored; they are left out of pass@k and reward, not counted as wrong", s.unscorable, s.samples)
	warn(s.unjudged, "%d of %d rows have a reward but no correct, which pass@k needs; verify --correct-at REWARD sets it", s.unjudged, s.samples)
	for _, k := range ks {
		short := 0
		for verdicts, prompts := range s.byVerdicts {
			if verdicts < k && s.judged() {
				short += prompts
			}
		}
		warn(short, "pass@%d leaves out %d of %d prompts, which have too few scored samples", k, short, s.prompts)
	}
	return warnings
}
