package rounds

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// asRequested can be passed to [Step.sample] in place of a number of samples. Each request then gets the number in its
// column "samples", or else the number that the child pipeline's sample -n gives.
const asRequested = 0

// A group is a request together with its rollouts.
type group struct {
	name    string
	request *format.Batch // one row
	rows    *format.Batch
	// Correct and wrong are positions in rows. A rollout that could not be scored is in neither.
	correct, wrong []int
}

// sample runs one round with the given number of rollouts for each request. The child pipeline must verify them.
// It returns the groups that got any rollouts, in the order of the requests.
func (s *Step) sample(samples int, requests ...*format.Batch) ([]*group, error) {
	groups, err := s.sampleUnverified(samples, requests...)
	if err != nil {
		return nil, err
	}
	for _, g := range groups {
		if err := g.readVerdicts(); err != nil {
			return nil, err
		}
	}
	return groups, nil
}

// sampleUnverified is like sample, but does not read verdicts, so the child pipeline needs no verify stage.
func (s *Step) sampleUnverified(samples int, requests ...*format.Batch) ([]*group, error) {
	all := format.Concat(requests...)
	if samples != asRequested {
		all = format.Samples.Fill(all, int32(samples))
	}
	rows, err := s.Round(all)
	if err != nil {
		return nil, err
	}
	return matchRequests(all, rows)
}

// matchRequests pairs each request with the rows that have the same value in the column "group".
func matchRequests(requests, rows *format.Batch) ([]*group, error) {
	requestNames, err := format.Groups(requests)
	if err != nil {
		return nil, err
	}
	rowNames, err := format.Groups(rows)
	if err != nil {
		return nil, err
	}
	unmatched := map[string][]int{}
	for i, name := range rowNames {
		unmatched[name] = append(unmatched[name], i)
	}
	var groups []*group
	for i, name := range requestNames {
		if unmatched[name] != nil {
			groups = append(groups, &group{name: name, request: rowAt(requests, i), rows: rows.Take(unmatched[name])})
			delete(unmatched, name)
		}
	}
	if len(unmatched) > 0 {
		return nil, fmt.Errorf("%s: the pipeline changed the rows' group, so they cannot be matched with their requests",
			rows.Where(0))
	}
	return groups, nil
}

func (g *group) readVerdicts() error {
	scan := format.NewScanner(g.rows)
	verdicts := format.Correct.RequireNullable(scan)
	rewards := format.Reward.Lookup(scan)
	if err := scan.Err(); err != nil {
		return err
	}
	for i, isCorrect := range verdicts.Values {
		switch {
		case isCorrect:
			g.correct = append(g.correct, i)
		case verdicts.Has(i):
			g.wrong = append(g.wrong, i)
		case rewards.Has(i):
			return format.MissingVerdict(g.rows, i)
		}
	}
	return nil
}

// passRate is the share of the scored rollouts that are correct. It is NaN if none was scored.
func (g *group) passRate() float64 {
	return float64(len(g.correct)) / float64(len(g.correct)+len(g.wrong))
}

func (g *group) anyScored() bool { return len(g.correct)+len(g.wrong) > 0 }

func (g *group) anyCorrect() bool { return len(g.correct) > 0 }

// mixed reports whether the group has both correct and wrong rollouts.
func (g *group) mixed() bool { return len(g.correct) > 0 && len(g.wrong) > 0 }

// allWrong reports whether the group has scored rollouts, and none of them is correct.
func (g *group) allWrong() bool { return len(g.correct) == 0 && len(g.wrong) > 0 }

func (g *group) isCorrect(i int) bool { return slices.Contains(g.correct, i) }

func (g *group) isScored(i int) bool { return g.isCorrect(i) || slices.Contains(g.wrong, i) }

func (g *group) completion(i int) string {
	return template.AsText(g.rows.Value(format.Completion.Name(), i))
}

// keepOnly sets keep to false for the rollouts whose position fails a test. It never sets keep back to true.
func (g *group) keepOnly(test func(i int) bool) (err error) {
	leftOut := make([]bool, g.rows.Len())
	for i := range leftOut {
		leftOut[i] = !test(i)
	}
	g.rows, err = format.LeaveOut(g.rows, leftOut)
	return err
}

// keepIf keeps all the group's rollouts in the loss, or none.
func (g *group) keepIf(wanted bool) error {
	return g.keepOnly(func(int) bool { return wanted })
}

// followUp returns the group's request with parent_group set. If it is sent again, the new rollouts get the same group
// name.
func (g *group) followUp() *format.Batch { return format.ParentGroup.Fill(g.request, g.name) }

// derivedRequest returns a request for a new problem that is made from rollout i. Its rollouts form a new group.
// The argument kind, such as "review", is appended to the group's name and to the prompt_id.
func (g *group) derivedRequest(kind string, i int) *format.Batch {
	promptID := g.request.Value(format.PromptID.Name(), 0)
	index, _ := g.rows.Value(format.Index.Name(), i).(int64)
	request := format.Group.Fill(g.followUp(), fmt.Sprint(g.name, "/", kind, i))
	request = format.PromptID.Fill(request, fmt.Sprint(promptID, "/", kind))
	request = format.ParentIndex.Fill(request, int32(index))
	return format.ParentCorrect.Fill(request, g.isCorrect(i))
}

// rowsOf returns the rollouts of some lists of groups, in order.
func rowsOf(lists ...[]*group) *format.Batch {
	var parts []*format.Batch
	for _, g := range slices.Concat(lists...) {
		parts = append(parts, g.rows)
	}
	return format.Concat(parts...)
}

// groupsFor returns the group that answers each request. A request that got no rollouts has a group without rows.
func groupsFor(requests []*format.Batch, groups []*group) []*group {
	byName := map[string]*group{}
	for _, g := range groups {
		byName[g.name] = g
	}
	answers := make([]*group, len(requests))
	for i, request := range requests {
		answers[i] = byName[groupName(request)]
		if answers[i] == nil {
			answers[i] = &group{rows: format.New(0)}
		}
	}
	return answers
}
