package verifier

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/reward/python"
)

// A caller makes one call of a function that takes many rows, and finds the rows to blame if it fails.
//
// Smaller calls find those rows, but their rewards cannot simply be used: a function may compare
// completions, as a majority vote does, or keep state. So they are used only if the function gives
// the same rewards again in a call of the first size, with copies of sound rows in the bad ones' places.
type caller struct {
	worker  *python.Worker
	request func(rows []int) python.Request

	answered bool  // some call has succeeded
	losses   int   // calls that timed out or ended the process
	lastLoss error // of those
}

// results holds the score of each row of some calls.
type results map[int]python.Score

const (
	// Sums in another order, as in a batch on a GPU, differ by about this much.
	rewardTolerance = 1e-6

	dependsOnOthers = "this row has no reward either, as the function's rewards depend on the other rows " +
		"of a call or on chance; catch the error in the function, and return None for that completion"
)

// score fills in the scores of some whole groups.
func (c *caller) score(groups [][]int, scores []python.Score) {
	all := sortedRows(groups)
	found, err := c.call(all, nil)
	if err != nil {
		found = c.isolate(groups, err)
	}
	for row, score := range found {
		scores[row] = score
	}
}

// call sends standIns[row] in place of each row that has one, and returns the scores of the others.
func (c *caller) call(rows []int, standIns map[int]int) (results, error) {
	// A function that always hangs would cost a timeout for every row.
	if !c.answered && c.losses >= maxFalseStarts {
		return nil, c.lastLoss
	}
	sent := slices.Clone(rows)
	for i, row := range rows {
		if standIn, replaced := standIns[row]; replaced {
			sent[i] = standIn
		}
	}
	scores, err := c.worker.Call(c.request(sent))
	if err != nil {
		if !c.worker.Running() {
			c.losses++
			c.lastLoss = err
		}
		return nil, err
	}
	c.answered = true
	found := results{}
	for i, row := range rows {
		if sent[i] == row {
			found[row] = scores[i]
		}
	}
	return found, nil
}

// A search is what smaller calls have found out about a call that failed.
type search struct {
	apart    results       // the scores from those calls, and the errors of the rows to blame
	intact   [][]int       // the groups that were scored as a whole
	split    [][]int       // the groups with both sound and bad rows
	standIns map[int]int   // a sound row of the same group for each bad one in those
	causes   map[int]error // for each row of a group that failed, the group's error
}

// isolate returns the scores of groups whose call has failed with cause.
func (c *caller) isolate(groups [][]int, cause error) results {
	s := search{apart: results{}, standIns: map[int]int{}, causes: map[int]error{}}
	for _, group := range groups {
		err := cause
		if len(groups) > 1 {
			var found results
			found, err = c.call(group, nil)
			maps.Copy(s.apart, found)
		}
		if err == nil {
			s.intact = append(s.intact, group)
		} else {
			c.searchGroup(&s, group, err)
		}
	}
	usable := slices.Concat(s.split, s.intact)
	together, err := c.callTogether(usable, s.standIns)
	if err == nil && len(usable) == len(groups) && len(s.standIns) == 0 {
		return together // no row is to blame, and every group was scored as a whole
	}
	if err != nil && len(s.split) > 0 {
		// Those groups fail even without their bad rows, which is no fault of the others.
		s.refuse(s.split, cause, "")
		s.split = nil
		together, err = c.callTogether(s.intact, nil)
	}
	switch {
	case err != nil:
		s.refuse(s.intact, cause, "")
	case !s.agrees(s.intact, together):
		s.refuse(slices.Concat(s.split, s.intact), cause, dependsOnOthers)
	case len(s.split) > 0 && (!s.agrees(s.split, together) || !c.scoresRowsAlone(&s)):
		s.refuse(s.split, cause, dependsOnOthers)
	default:
		s.noteSplits()
	}
	// The copies would count in what the larger call logged.
	return s.apart
}

// searchGroup calls the function on each row of a group that has failed with cause.
func (c *caller) searchGroup(s *search, group []int, cause error) {
	var sound, bad []int
	for _, row := range group {
		s.causes[row] = cause
		err := cause
		if len(group) > 1 {
			var found results
			found, err = c.call([]int{row}, nil)
			maps.Copy(s.apart, found)
		}
		if err == nil {
			sound = append(sound, row)
		} else {
			bad = append(bad, row)
			s.apart[row] = python.Score{Error: err.Error()}
		}
	}
	if len(sound) == 0 {
		for _, row := range bad {
			s.apart[row] = python.Score{Error: cause.Error()}
		}
		return
	}
	s.split = append(s.split, group)
	for _, row := range bad {
		s.standIns[row] = sound[0]
	}
}

// callTogether scores groups in one call. If that fails, as it may be too large for --timeout or
// for memory, it takes two at a time.
func (c *caller) callTogether(groups [][]int, standIns map[int]int) (results, error) {
	if len(groups) == 0 {
		return nil, nil
	}
	together, err := c.call(sortedRows(groups), standIns)
	if err == nil || len(groups) <= 2 {
		return together, err
	}
	together = results{}
	for i := 0; i < len(groups); i += 2 {
		first := min(i, len(groups)-2) // an odd one out goes with the group before it
		found, err := c.call(sortedRows(groups[first:first+2]), standIns)
		if err != nil {
			return nil, err
		}
		maps.Copy(together, found)
	}
	return together, nil
}

// scoresRowsAlone tries the rows of an intact group one by one. The sound rows of a split group may
// be too few, or too much alike, to show that the function compares them.
func (c *caller) scoresRowsAlone(s *search) bool {
	// Comparing shows best where it has told rows apart.
	at := slices.IndexFunc(s.intact, func(group []int) bool {
		return slices.ContainsFunc(group, func(row int) bool { return !sameReward(s.apart[row], s.apart[group[0]]) })
	})
	if at < 0 {
		return true
	}
	for _, row := range s.intact[at] {
		alone, err := c.call([]int{row}, nil)
		if err != nil || !sameReward(alone[row], s.apart[row]) {
			return false
		}
	}
	return true
}

// agrees reports whether the sound rows of groups got the same rewards apart as together.
func (s *search) agrees(groups [][]int, together results) bool {
	for _, row := range slices.Concat(groups...) {
		score, sound := together[row]
		if sound && !sameReward(score, s.apart[row]) {
			return false
		}
	}
	return true
}

// refuse takes back the rewards of groups. The bad rows keep their own errors.
func (s *search) refuse(groups [][]int, cause error, why string) {
	for _, row := range slices.Concat(groups...) {
		if _, bad := s.standIns[row]; bad {
			continue
		}
		message := cmp.Or(s.causes[row], cause).Error()
		if why != "" {
			message = fmt.Sprintf("%s, on another row; %s", message, why)
		}
		s.apart[row] = python.Score{Error: message}
	}
}

// noteSplits says in each reason that the row was not scored with its group.
func (s *search) noteSplits() {
	const note = "scored alone, as the function failed on its group"
	for _, row := range slices.Concat(s.split...) {
		score := s.apart[row]
		if score.Reward != nil {
			score.Reason = strings.TrimPrefix(score.Reason+"; "+note, "; ")
			s.apart[row] = score
		}
	}
}

func sameReward(a, b python.Score) bool {
	if a.Reward == nil || b.Reward == nil {
		return a.Reward == nil && b.Reward == nil
	}
	return math.Abs(*a.Reward-*b.Reward) <= rewardTolerance*max(1, math.Abs(*a.Reward))
}

func sortedRows(groups [][]int) []int { return slices.Sorted(slices.Values(slices.Concat(groups...))) }
