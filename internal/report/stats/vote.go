package stats

import (
	"math"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

// A ballot holds the answers that were extracted from a prompt's samples.
type ballot struct {
	pools  []pool
	place  map[string]int // of each text in pools
	hidden bool           // some correct sample does not say what its answer is
	merged bool
}

// A pool is the votes for one answer, with their verdicts.
type pool struct {
	answer   string
	verdicts tally
}

func (b *ballot) add(answer string, correct float64) {
	if answer == "" {
		b.hidden = b.hidden || correct == 1
		return
	}
	if b.place == nil {
		b.place = map[string]int{}
	}
	if _, seen := b.place[answer]; !seen {
		b.place[answer], b.pools = len(b.pools), append(b.pools, pool{answer: answer})
	}
	b.pools[b.place[answer]].verdicts.add(correct)
}

// pools returns the votes, once all samples are in. Only the answers of math are joined by their
// value: for Countdown, say, 3+5 and 2*4 are different answers.
func (p *prompt) pools() []pool {
	b := &p.votes
	if b.merged || p.verifier != "" && !strings.Contains(p.verifier, "math") {
		return b.pools
	}
	b.pools = mergePools(b.pools, mathanswer.Same)
	b.merged = true
	return b.pools
}

// candidates bounds the comparisons of one answer: with the most popular pools, and with those of each of its keys.
const candidates = 16

// mergePools joins the pools whose answers are the same, in time that is linear in their number. Among many, an
// answer that is equal to another only loosely, as its rounding, joins it only if that is one of the most popular.
func mergePools(pools []pool, same func(a, b string) bool) []pool {
	isMany := len(pools) > candidates
	if isMany {
		slices.SortStableFunc(pools, func(a, b pool) int { return b.verdicts.count - a.verdicts.count })
	}
	var merged []pool
	byKey := map[string][]int{}
	for _, next := range pools {
		var keys []string
		if isMany {
			keys = slices.Compact(slices.Sorted(slices.Values(mathanswer.Keys(next.answer))))
		}
		var places []int
		for at := range min(candidates, len(merged)) {
			places = append(places, at)
		}
		for _, key := range keys {
			places = append(places, byKey[key]...)
		}
		slices.Sort(places)
		places = slices.Compact(places)

		found := slices.IndexFunc(places, func(at int) bool { return same(merged[at].answer, next.answer) })
		if found >= 0 {
			merged[places[found]].verdicts.count += next.verdicts.count
			merged[places[found]].verdicts.sum += next.verdicts.sum
			continue
		}
		for _, key := range keys {
			if len(byKey[key]) < candidates {
				byKey[key] = append(byKey[key], len(merged))
			}
		}
		merged = append(merged, next)
	}
	return merged
}

// majority is the chance that the commonest answer is correct, when a tie is broken at random.
func (p *prompt) majority() float64 {
	if p.attempts() == 0 || p.votes.hidden {
		return math.NaN()
	}
	var winners tally
	most := 0
	for _, pool := range p.pools() {
		if pool.verdicts.count > most {
			winners, most = tally{}, pool.verdicts.count
		}
		if pool.verdicts.count == most {
			winners.add(pool.verdicts.mean())
		}
	}
	if most == 0 {
		return 0
	}
	return winners.mean()
}

func (p *prompt) distinctCorrect() float64 {
	distinct := 0.0
	for _, pool := range p.pools() {
		distinct += indicator(pool.verdicts.sum > 0)
	}
	return unless(p.attempts() == 0 || p.votes.hidden, distinct)
}
