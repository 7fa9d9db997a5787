package stats

import (
	"math"
	"slices"
)

// A prompt sums up the samples of one prompt. Those of its methods that return a metric give NaN where the metric
// is undefined.
//
// A sample that has neither a reward nor a verdict is unscorable, for one of two reasons. If no sample of the prompt
// has a score and no checker failed, the prompt lacks a usable gold. That says nothing about the policy, so the
// prompt is left out. Otherwise the sample is unchecked, and counts as not passed. To leave it out would favour
// a policy whose bad completions break the checker.
type prompt struct {
	key      promptKey
	firstRow int // the number of its first row in the input
	origin

	samples        int
	unscorable     int
	anyCheckFailed bool

	correct   tally
	reward    tally
	length    tally
	truncated tally
	// rewardOutsideUnit says that some reward is below 0 or above 1.
	rewardOutsideUnit bool

	means  map[string]tally     // the sum and count for each column of --mean
	values map[string][]float64 // the samples' values, by the name that a [columnReader] gave

	groups             []*group
	votes              ballot
	hasCompletions     bool
	correctCompletions map[string]bool // the hashes of the correct completions
}

// An origin is what the first row of a prompt says about the prompt as a whole.
type origin struct {
	where    string // the file and line
	verifier string
	labels   []namedText // the non-empty cells in the label columns of each [columnReader]
}

// label returns the prompt's text in one of the label columns.
func (o origin) label(column string) string {
	for _, label := range o.labels {
		if label.name == column {
			return label.text
		}
	}
	return ""
}

// A group is the samples from one draw of a prompt, which training would compare with each other.
type group struct {
	name   string
	scores []float64 // rewards, or verdicts where there are no rewards
	ranks  []float64 // for each of the scores, the value in the column of [RankedBy]
	// These two lists cover the samples that have both a length and a verdict.
	lengths []float64
	correct []float64
}

// isComparable reports whether the group has more than one scored sample.
func (g *group) isComparable() bool { return len(g.scores) > 1 }

func (p *prompt) add(s sample) {
	p.samples++
	p.reward.add(s.reward)
	p.correct.add(s.correct)
	p.length.add(s.length)
	p.truncated.add(s.truncated)
	p.rewardOutsideUnit = p.rewardOutsideUnit || outsideUnit(s.reward)
	p.addNamedNumbers(s)

	score := s.reward
	if math.IsNaN(score) {
		score = s.correct
	}
	if math.IsNaN(score) {
		p.unscorable++
		p.anyCheckFailed = p.anyCheckFailed || s.checkFailed
		p.votes.add(s.extracted, 0)
		return
	}
	g := p.groupNamed(s.group)
	g.scores = append(g.scores, score)
	g.ranks = append(g.ranks, s.rank())
	if !math.IsNaN(s.correct) {
		p.addVerdict(s, g)
	}
}

func (p *prompt) addNamedNumbers(s sample) {
	for _, number := range s.means {
		if p.means == nil {
			p.means = map[string]tally{}
		}
		sum := p.means[number.name]
		sum.add(number.value)
		p.means[number.name] = sum
	}
	for _, number := range s.values {
		if p.values == nil {
			p.values = map[string][]float64{}
		}
		p.values[number.name] = append(p.values[number.name], number.value)
	}
}

func (p *prompt) addVerdict(s sample, g *group) {
	if !math.IsNaN(s.length) {
		g.lengths = append(g.lengths, s.length)
		g.correct = append(g.correct, s.correct)
	}
	p.votes.add(s.extracted, s.correct)
	p.hasCompletions = p.hasCompletions || s.completionHash != ""
	if s.correct == 1 {
		if p.correctCompletions == nil {
			p.correctCompletions = map[string]bool{}
		}
		p.correctCompletions[s.completionHash] = true
	}
}

func (p *prompt) groupNamed(name string) *group {
	for _, g := range slices.Backward(p.groups) { // the group is nearly always the last
		if g.name == name {
			return g
		}
	}
	added := &group{name: name}
	p.groups = append(p.groups, added)
	return added
}

// lacksGold reports whether the prompt has no usable gold answer: no sample has a score, yet no checker failed.
func (p *prompt) lacksGold() bool { return p.unscorable == p.samples && !p.anyCheckFailed }

// unchecked returns the number of samples that have no score and count as not passed.
func (p *prompt) unchecked() int {
	if p.lacksGold() {
		return 0
	}
	return p.unscorable
}

// attempts returns the number of samples that count as either passed or not passed.
func (p *prompt) attempts() int {
	if p.correct.count == 0 && p.reward.count > 0 { // a reward alone does not say what passing is
		return 0
	}
	return p.correct.count + p.unchecked()
}

// meanReward returns the mean reward, counting each unchecked sample as uncheckedReward. If uncheckedReward is NaN,
// unchecked samples are left out.
func (p *prompt) meanReward(uncheckedReward float64) float64 {
	rewards := p.reward
	for range p.unchecked() {
		rewards.add(uncheckedReward)
	}
	return rewards.mean()
}

// meanOverGroups averages a value over the comparable groups for which it is defined.
func (p *prompt) meanOverGroups(valueOf func(*group) float64) float64 {
	var values tally
	for _, g := range p.groups {
		if g.isComparable() {
			values.add(valueOf(g))
		}
	}
	return values.mean()
}

func outsideUnit(value float64) bool { return value < 0 || value > 1 }

func allEqual(values []float64) bool {
	return !slices.ContainsFunc(values, func(value float64) bool { return value != values[0] })
}
