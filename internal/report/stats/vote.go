package stats

import (
	"math"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

// A ballot holds the answers that the verifier extracted from a prompt's samples, for the majority vote.
type ballot struct {
	candidates []candidate
	indexOf    map[string]int // each answer's index in candidates; not valid after merging
	merged     bool           // equivalent answers have been merged
	// correctLacksAnswer says that a correct sample has no extracted answer, which makes any vote meaningless.
	correctLacksAnswer bool
}

// A candidate is one answer and the samples that gave it.
type candidate struct {
	answer string
	votes  tally // counts those samples, and sums their verdicts
}

func (b *ballot) add(answer string, correct float64) {
	if answer == "" {
		b.correctLacksAnswer = b.correctLacksAnswer || correct == 1
		return
	}
	if b.indexOf == nil {
		b.indexOf = map[string]int{}
	}
	index, seen := b.indexOf[answer]
	if !seen {
		index = len(b.candidates)
		b.indexOf[answer] = index
		b.candidates = append(b.candidates, candidate{answer: answer})
	}
	b.candidates[index].votes.add(correct)
}

// candidates returns the prompt's distinct answers. It may be called only after all the samples are in.
// Only math answers are merged by their value: for Countdown, say, 3+5 and 2*4 are different answers.
func (p *prompt) candidates() []candidate {
	isMath := p.verifier == "" || strings.Contains(p.verifier, "math")
	if isMath && !p.votes.merged {
		p.votes.candidates = mergeEquivalent(p.votes.candidates, mathanswer.Same)
		p.votes.merged = true
	}
	return p.votes.candidates
}

// shortlistSize limits the comparisons for each answer. An answer is compared with this many of the most popular
// answers, and for each of its [mathanswer.Keys], with this many answers that share the key.
const shortlistSize = 16

// mergeEquivalent merges the candidates whose answers are equivalent, in linear time. With more than shortlistSize
// candidates it may miss a match: two answers that are only loosely equal, such as a number and its rounding, share no
// key. They are merged only if one of them is among the most popular answers.
func mergeEquivalent(candidates []candidate, same func(a, b string) bool) []candidate {
	hasMany := len(candidates) > shortlistSize
	if hasMany {
		slices.SortStableFunc(candidates, func(a, b candidate) int { return b.votes.count - a.votes.count })
	}
	var merged []candidate
	indicesByKey := map[string][]int{} // indices into merged
	for _, next := range candidates {
		var keys []string
		if hasMany {
			keys = slices.Compact(slices.Sorted(slices.Values(mathanswer.Keys(next.answer))))
		}
		indices := shortlist(len(merged), keys, indicesByKey)
		found := slices.IndexFunc(indices, func(i int) bool { return same(merged[i].answer, next.answer) })
		if found >= 0 {
			votes := &merged[indices[found]].votes
			votes.count += next.votes.count
			votes.sum += next.votes.sum
			continue
		}
		for _, key := range keys {
			if len(indicesByKey[key]) < shortlistSize {
				indicesByKey[key] = append(indicesByKey[key], len(merged))
			}
		}
		merged = append(merged, next)
	}
	return merged
}

// shortlist returns the indices of the merged candidates with which to compare an answer that has these keys. Count is
// the number of merged candidates so far.
func shortlist(count int, keys []string, indicesByKey map[string][]int) []int {
	var indices []int
	for i := range min(shortlistSize, count) {
		indices = append(indices, i)
	}
	for _, key := range keys {
		indices = append(indices, indicesByKey[key]...)
	}
	slices.Sort(indices)
	return slices.Compact(indices)
}

func (p *prompt) canVote() bool { return p.attempts() > 0 && !p.votes.correctLacksAnswer }

// majority returns the chance that the most common answer is correct, if a tie is broken at random.
func (p *prompt) majority() float64 {
	if !p.canVote() {
		return math.NaN()
	}
	mostVotes := 0
	for _, c := range p.candidates() {
		mostVotes = max(mostVotes, c.votes.count)
	}
	if mostVotes == 0 {
		return 0
	}
	var winners tally
	for _, c := range p.candidates() {
		if c.votes.count == mostVotes {
			winners.add(c.votes.mean())
		}
	}
	return winners.mean()
}

func (p *prompt) distinctCorrectAnswers() float64 {
	count := 0.0
	for _, c := range p.candidates() {
		count += indicator(c.votes.sum > 0)
	}
	return valueIf(p.canVote(), count)
}
