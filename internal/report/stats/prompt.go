package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// A sample is what the metrics need of one row. NaN stands for a number that the row lacks.
type sample struct {
	reward, correct, length, truncated, quality float64
	checkFailed                                 float64 // 1 if the checker failed, or had no completion to check
	group, extracted                            string
	completion                                  string // its digest
	means                                       []named
}

type named struct {
	name  string
	value float64
}

// A prompt sums up its samples. Its methods that return a metric give NaN where that is undefined.
type prompt struct {
	promptKey
	where                              string // its first row
	ordinal                            int    // of that row
	verifier, task, category           string
	samples, unscorable                int
	checkFailed                        bool // on some sample
	correct, reward, length, truncated tally
	rewardIsNoShare                    bool // some reward lies outside [0, 1]
	means                              map[string]tally
	qualities                          []float64
	groups                             []*group
	votes                              ballot
	correctCompletions                 map[string]bool
	hasCompletions                     bool
}

// A tally sums a value over the samples that have it.
type tally struct {
	count int
	sum   float64
}

func (t *tally) add(value float64) {
	if !math.IsNaN(value) {
		t.count, t.sum = t.count+1, t.sum+value
	}
}

// mean is NaN if nothing was added.
func (t *tally) mean() float64 { return t.sum / float64(t.count) }

// A group is the samples of one draw of a prompt, which training would compare.
type group struct {
	name             string
	scores           []float64 // rewards, or verdicts where there are none
	lengths, correct []float64 // of the samples that have both
}

func (p *prompt) add(s sample) {
	p.samples++
	p.reward.add(s.reward)
	p.correct.add(s.correct)
	p.length.add(s.length)
	p.truncated.add(s.truncated)
	for _, m := range s.means {
		if p.means == nil {
			p.means = map[string]tally{}
		}
		sum := p.means[m.name]
		sum.add(m.value)
		p.means[m.name] = sum
	}
	p.rewardIsNoShare = p.rewardIsNoShare || s.reward < 0 || s.reward > 1
	if !math.IsNaN(s.quality) {
		p.qualities = append(p.qualities, s.quality)
	}
	score := s.reward
	if math.IsNaN(score) {
		score = s.correct
	}
	if math.IsNaN(score) {
		p.unscorable++
		p.checkFailed = p.checkFailed || s.checkFailed == 1
		p.votes.add(s.extracted, 0)
		return
	}
	g := p.groupNamed(s.group)
	g.scores = append(g.scores, score)
	if math.IsNaN(s.correct) {
		return
	}
	if !math.IsNaN(s.length) {
		g.lengths, g.correct = append(g.lengths, s.length), append(g.correct, s.correct)
	}
	p.votes.add(s.extracted, s.correct)
	if p.hasCompletions = p.hasCompletions || s.completion != ""; s.correct == 1 {
		if p.correctCompletions == nil {
			p.correctCompletions = map[string]bool{}
		}
		p.correctCompletions[s.completion] = true
	}
}

func (p *prompt) groupNamed(name string) *group {
	for _, g := range slices.Backward(p.groups) {
		if g.name == name {
			return g
		}
	}
	p.groups = append(p.groups, &group{name: name})
	return p.groups[len(p.groups)-1]
}

// lacksGold reports whether no completion could have been scored, which says nothing about the policy.
func (p *prompt) lacksGold() bool { return p.unscorable == p.samples && !p.checkFailed }

// unchecked is the number of samples that have no score and count as not passed. To leave them out
// would favour a policy whose bad completions break the checker.
func (p *prompt) unchecked() int {
	if p.lacksGold() {
		return 0
	}
	return p.unscorable
}

// attempts is the number of samples that either passed or did not.
func (p *prompt) attempts() int {
	if p.correct.count == 0 && p.reward.count > 0 { // a reward alone does not say what passing is
		return 0
	}
	return p.correct.count + p.unchecked()
}

func (p *prompt) passAt(k int) float64 {
	if p.attempts() < k {
		return math.NaN()
	}
	return PassAtK(p.attempts(), int(p.correct.sum), k)
}

// rewardWith is the mean reward if each unchecked sample gets fallback. With NaN they are left out.
func (p *prompt) rewardWith(fallback float64) float64 {
	rewards := p.reward
	for range p.unchecked() {
		rewards.add(fallback)
	}
	return rewards.mean()
}

// overGroups averages a value over the groups that have it, and have samples to compare.
func (p *prompt) overGroups(of func(*group) float64) float64 {
	var t tally
	for _, g := range p.groups {
		if len(g.scores) > 1 {
			t.add(of(g))
		}
	}
	return t.mean()
}

func (p *prompt) flatGroups() float64 {
	return p.overGroups(func(g *group) float64 { return indicator(allEqual(g.scores)) })
}

func (p *prompt) lengthCorrelation() float64 {
	return p.overGroups(func(g *group) float64 {
		if allEqual(g.lengths) || allEqual(g.correct) {
			return math.NaN()
		}
		return stat.Correlation(g.lengths, g.correct, nil)
	})
}

// bestOf is the expected highest score among k samples, where score rises with the quality.
// An unchecked sample scores 0.
func (p *prompt) bestOf(k int, score func(quality float64) float64) float64 {
	n := len(p.qualities) + p.unchecked()
	if n < k {
		return math.NaN()
	}
	// Each rise from one score to the next is gained if the k hold a sample at least that good.
	var expected, below float64
	for i, quality := range slices.Sorted(slices.Values(p.qualities)) {
		expected += (score(quality) - below) * PassAtK(n, len(p.qualities)-i, k)
		below = score(quality)
	}
	return min(expected, below) // whatever the rounding
}
