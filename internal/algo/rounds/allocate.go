package rounds

import (
	"fmt"
	"regexp"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/format"
)

var onlyWhetherToFail = regexp.MustCompile(`^(dapo:.*),short=\w+`)

// SameMathematics reports whether two canonical rules give the same rollouts in every step that both can make.
// So a run may go on with either.
func SameMathematics(a, b string) bool {
	return onlyWhetherToFail.ReplaceAllString(a, "$1") == onlyWhetherToFail.ReplaceAllString(b, "$1")
}

// refill is DAPO's dynamic sampling. The groups that it does not want stay, with keep false.
func refill(quota, most int, mayFallShort bool) Rule {
	return Rule{Make: func(s *Step) (*format.Batch, error) {
		var all []*group
		found, used, rounds := 0, 0, 0
		for ; found < quota && used < s.Prompts.Len() && rounds < most; rounds++ {
			requests := s.Prompts.Slice(used, min(used+quota, s.Prompts.Len()))
			groups, err := s.draw(0, requests)
			if err != nil {
				return nil, err
			}
			for _, g := range groups {
				wanted := g.mixed() && found < quota
				if err := g.leaveOutIf(!wanted); err != nil {
					return nil, err
				} else if wanted {
					found++
				}
			}
			all, used = append(all, groups...), used+requests.Len()
		}
		if found < quota && !mayFallShort {
			return nil, fmt.Errorf("%s: only %d of %d groups have both correct and wrong rows, after %d rounds and %d of the step's %d prompts; "+
				"raise prompts --batch and dapo:rounds, or leave out dapo:short=fail", s.Prompts.Where(0), found, quota, rounds, used, s.Prompts.Len())
		}
		return format.SetMetric(rowsOf(all), "rounds", float64(rounds)), nil
	}}
}

// A belief is a Beta distribution of a prompt's pass rate.
type belief struct{ right, wrong float64 }

// byHitUtility hands out rollouts so as to maximise the expected number of prompts that get a correct one.
// A prompt's gains only fall, so the greedy choice is the best.
func byHitUtility(beliefs []belief, rollouts int) []int {
	counts, gains := make([]int, len(beliefs)), make([]float64, len(beliefs))
	for i, b := range beliefs {
		gains[i] = b.right / (b.right + b.wrong)
	}
	for range rollouts {
		i := floats.MaxIdx(gains)
		b, n := beliefs[i], float64(counts[i])
		counts[i], gains[i] = counts[i]+1, gains[i]*(b.wrong+n)/(b.right+b.wrong+n+1)
	}
	return counts
}

func hora(mean, first int, prior float64) Rule {
	return Rule{Make: func(s *Step) (*format.Batch, error) {
		groups, err := s.draw(first, s.Prompts)
		if err != nil {
			return nil, err
		}
		beliefs := make([]belief, len(groups))
		for i, g := range groups {
			beliefs[i] = belief{prior + float64(len(g.right)), prior + float64(len(g.wrong))}
		}
		var requests []*format.Batch
		counts := byHitUtility(beliefs, len(groups)*(mean-first))
		for i, n := range counts {
			if n > 0 {
				requests = append(requests, format.Samples.Fill(groups[i].again(), int32(n)))
			}
		}
		more, err := s.draw(0, requests...)
		return format.SetMetric(rowsOf(groups, more), "largest_group", float64(first+slices.Max(append(counts, 0)))), err
	}}
}

// imax leaves it to sample to refuse a prefix that the model lacks.
func imax(prefixes, samples int) Rule {
	return Rule{Make: func(s *Step) (*format.Batch, error) {
		names, err := format.Groups(s.Prompts)
		if err != nil {
			return nil, err
		}
		var requests []*format.Batch
		for i, name := range names {
			for prefix := range int32(prefixes) {
				request := format.ParentGroup.Fill(format.SoftPrefix.Fill(s.Prompts.Slice(i, i+1), prefix), name)
				requests = append(requests, format.Group.Fill(request, fmt.Sprint(name, "/prefix", prefix)))
			}
		}
		return s.Round(format.Samples.Fill(format.Concat(requests...), int32(samples)))
	}}
}
