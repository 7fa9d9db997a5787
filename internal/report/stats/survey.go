package stats

import (
	"cmp"
	"fmt"
	"slices"
)

// traits are the facts about a subset's prompts that decide which metrics apply, and with which intervals.
// Each is true if it holds for any prompt.
type traits struct {
	severalAttempts    bool
	hasVotes           bool // a sample has an extracted answer
	correctLacksAnswer bool // a correct sample has no extracted answer
	hasCompletions     bool
	rewardOutsideUnit  bool

	meanOutsideUnit  map[string]bool // for each column of --mean: a prompt's mean lies outside [0, 1]
	hasValues        map[string]bool // for each name from a [columnReader]: a sample has a value
	valueOutsideUnit map[string]bool // for each such name: a value lies outside [0, 1]
}

func newTraits() traits {
	return traits{
		meanOutsideUnit:  map[string]bool{},
		hasValues:        map[string]bool{},
		valueOutsideUnit: map[string]bool{},
	}
}

func (t *traits) add(p *prompt) {
	t.severalAttempts = t.severalAttempts || p.attempts() > 1
	t.hasVotes = t.hasVotes || p.votes.candidates != nil
	t.correctLacksAnswer = t.correctLacksAnswer || p.votes.correctLacksAnswer
	t.hasCompletions = t.hasCompletions || p.hasCompletions
	t.rewardOutsideUnit = t.rewardOutsideUnit || p.rewardOutsideUnit
	for column, sum := range p.means {
		if outsideUnit(sum.mean()) {
			t.meanOutsideUnit[column] = true
		}
	}
	for name, values := range p.values {
		t.hasValues[name] = true
		if slices.ContainsFunc(values, outsideUnit) {
			t.valueOutsideUnit[name] = true
		}
	}
}

// A survey is the result of the first pass: what must be known about all the prompts before metrics are chosen.
type survey struct {
	traits        []traits // the traits of each subset
	fewestSamples *prompt  // the prompt with the fewest samples; a tie goes to the earliest

	prompts            int
	promptsWithoutGold int
	promptsByAttempts  map[int]int // how many of the prompts with a gold have each number of attempts

	samples          int
	withVerdict      int
	withOnlyReward   int
	uncheckedSamples int
}

func (e *Evaluation) survey() (*survey, error) {
	s := &survey{promptsByAttempts: map[int]int{}}
	for range e.subsets {
		s.traits = append(s.traits, newTraits())
	}
	for partition := range partitions {
		prompts, err := e.readPrompts(partition, splitBySubset)
		if err != nil {
			return nil, err
		}
		for _, p := range prompts.inOrder {
			s.add(p)
		}
	}
	return s, nil
}

func (s *survey) add(p *prompt) {
	s.traits[p.key.subset].add(p)
	s.prompts++
	s.samples += p.samples
	s.withVerdict += p.correct.count
	s.withOnlyReward += p.samples - p.unscorable - p.correct.count
	s.uncheckedSamples += p.unchecked()
	if p.lacksGold() {
		s.promptsWithoutGold++
	} else {
		s.promptsByAttempts[p.attempts()]++
	}
	fewest := s.fewestSamples
	if fewest == nil || cmp.Or(p.samples-fewest.samples, p.firstRow-fewest.firstRow) < 0 {
		s.fewestSamples = p
	}
}

// hasVerdicts reports whether the report has pass@k. It is false if the scored rows have only rewards.
func (s *survey) hasVerdicts() bool { return s.withVerdict > 0 || s.withOnlyReward == 0 }

// chooseKs returns the default values of k if wanted is empty, and checks that every prompt has enough samples.
func (s *survey) chooseKs(wanted []int) ([]int, error) {
	available := s.fewestSamples.samples
	if len(wanted) == 0 {
		return slices.Compact([]int{1, available}), nil
	}
	k := slices.Max(wanted)
	if k > available {
		return nil, fmt.Errorf("%s: pass@%d needs %d samples of each prompt, and this one has %d; "+
			"lower --k or use sample -n %d", s.fewestSamples.where, k, k, available, k)
	}
	return wanted, nil
}

// warnings tell the user which rows the metrics leave out, or count in a special way.
func (s *survey) warnings(anonymousRows int, ks []int, uncheckedReward float64, testsRanking bool) []string {
	var warnings []string
	warnf := func(text string, args ...any) { warnings = append(warnings, fmt.Sprintf(text, args...)) }
	if anonymousRows > 0 {
		warnf("the rows name no prompt, so each counts as a prompt of its own; if a column does, use --column prompt_id=NAME")
	}
	if s.promptsWithoutGold > 0 {
		warnf("%d of %d prompts have no usable gold, and are left out of pass@k and reward", s.promptsWithoutGold, s.prompts)
	}
	if s.withOnlyReward > 0 && !testsRanking { // preferences have no verdicts
		warnf("%d of %d rows have a reward but no correct, which pass@k needs; verify --correct-at REWARD sets it",
			s.withOnlyReward, s.samples)
	}
	if s.uncheckedSamples > 0 {
		outcome := "not passed"
		if !s.hasVerdicts() {
			outcome = fmt.Sprintf("a reward of %g", uncheckedReward)
		}
		warnf("%d of %d rows could not be checked, and count as %s", s.uncheckedSamples, s.samples, outcome)
	}
	for _, k := range ks {
		leftOut := s.promptsWithFewerAttempts(k)
		if s.hasVerdicts() && leftOut > 0 {
			warnf("pass@%d leaves out %d of %d prompts, which have too few samples with correct", k, leftOut, s.prompts)
		}
	}
	return warnings
}

func (s *survey) promptsWithFewerAttempts(k int) int {
	count := 0
	for attempts, prompts := range s.promptsByAttempts {
		if attempts < k {
			count += prompts
		}
	}
	return count
}
