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
	indexOf    map[string]int // of each answer in candidates, until they are merged
	merged     bool           // equivalent answers have been merged
	// hasHidden says that a correct sample has no extracted answer, which makes any vote meaningless.
	hasHidden bool
}

// A candidate is one answer and the samples that gave it.
type candidate struct {
	answer string
	votes  tally // counts those samples, and sums their verdicts
}

func (b *ballot) add(answer string, correct float64) {
	if answer == "" {
		b.hasHidden = b.hasHidden || correct == 1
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

// shortlistSize bounds the comparisons of one answer. It is compared with this many of the most popular answers,
// and with this many of those that share each of its keys.
const shortlistSize = 16

// mergeEquivalent merges the candidates whose answers are the same, in time that is linear in their number.
// Among many candidates, an answer that equals another only loosely, for example as its rounding, shares no key
// with it. The two are then merged only if the other is one of the most popular.
func mergeEquivalent(candidates []candidate, same func(a, b string) bool) []candidate {
	hasMany := len(candidates) > shortlistSize
	if hasMany {
		slices.SortStableFunc(candidates, func(a, b candidate) int { return b.votes.count - a.votes.count })
	}
	var merged []candidate
	indicesByKey := map[string][]int{} // into merged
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

// shortlist returns the indices, out of count merged candidates, to compare an answer with that has these keys.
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

func (p *prompt) canVote() bool { return p.attempts() > 0 && !p.votes.hasHidden }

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
