package rounds

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
)

// A group is a request with its verified rollouts.
type group struct {
	name         string
	request      *format.Batch // one row
	rows         *format.Batch
	right, wrong []int // places in rows; one that was not scored is in neither
}

// passRate is NaN if no rollout was scored.
func (g *group) passRate() float64 { return float64(len(g.right)) / float64(len(g.right)+len(g.wrong)) }

func (g *group) mixed() bool { return len(g.right) > 0 && len(g.wrong) > 0 }

func (g *group) failed() bool { return len(g.right) == 0 && len(g.wrong) > 0 }

// drawUnverified is a round in which each request asks for so many rollouts; 0 leaves that to the child.
// It returns the groups that got any, in order.
func (s *Step) drawUnverified(samples int, requests ...*format.Batch) (groups []*group, err error) {
	all := format.Concat(requests...)
	if samples > 0 {
		all = format.Samples.Fill(all, int32(samples))
	}
	rows, err := s.Round(all)
	if err != nil {
		return nil, err
	}
	asked, askedErr := format.Groups(all)
	names, namesErr := format.Groups(rows)
	if err := cmp.Or(askedErr, namesErr); err != nil {
		return nil, err
	}
	places := map[string][]int{}
	for i, name := range names {
		places[name] = append(places[name], i)
	}
	for i, name := range asked {
		if places[name] != nil {
			groups = append(groups, &group{name: name, request: all.Slice(i, i+1), rows: rows.Take(places[name])})
		}
		delete(places, name)
	}
	if len(places) > 0 {
		return nil, fmt.Errorf("%s: the pipeline changed the rows' group, so they cannot be matched with their requests", rows.Where(0))
	}
	return groups, nil
}

// draw is drawUnverified for a child that also gives verdicts.
func (s *Step) draw(samples int, requests ...*format.Batch) ([]*group, error) {
	groups, err := s.drawUnverified(samples, requests...)
	for _, g := range groups {
		correct, noVerdict, correctErr := format.Correct.Nullable(g.rows)
		_, noReward, rewardErr := format.Reward.Optional(g.rows)
		if err := cmp.Or(correctErr, rewardErr); err != nil {
			return nil, err
		}
		for at := range correct {
			switch {
			case correct[at]:
				g.right = append(g.right, at)
			case !noVerdict[at]:
				g.wrong = append(g.wrong, at)
			case !noReward[at]:
				return nil, format.MissingVerdict(g.rows, at)
			}
		}
	}
	return groups, err
}

func rowsOf(groups ...[]*group) *format.Batch {
	var parts []*format.Batch
	for _, g := range slices.Concat(groups...) {
		parts = append(parts, g.rows)
	}
	return format.Concat(parts...)
}

// leaveOut sets keep to false for the rollouts at some places.
func (g *group) leaveOut(which func(at int) bool) (err error) {
	marked := make([]bool, g.rows.Len())
	for at := range marked {
		marked[at] = which(at)
	}
	g.rows, err = format.LeaveOut(g.rows, marked)
	return err
}

func (g *group) leaveOutIf(holds bool) error { return g.leaveOut(func(int) bool { return holds }) }

// again is a request for more of the same group.
func (g *group) again() *format.Batch { return format.ParentGroup.Fill(g.request, g.name) }

// offshoot is a request for a new group, of another problem, that is made from the rollout at a place.
func (g *group) offshoot(kind string, at int) *format.Batch {
	index, _ := g.rows.Value(format.Index.Name(), at).(int64)
	request := format.Group.Fill(g.again(), fmt.Sprint(g.name, "/", kind, at))
	request = format.PromptID.Fill(request, fmt.Sprint(g.request.Value(format.PromptID.Name(), 0), "/", kind))
	return format.ParentCorrect.Fill(format.ParentIndex.Fill(request, int32(index)), slices.Contains(g.right, at))
}

func ownLoss(rows *format.Batch, kind, part string) *format.Batch {
	return format.LossPart.Fill(format.LossKind.Fill(rows, kind), part)
}

func clamp(x, low, high float64) float64 { return min(high, max(low, x)) }
