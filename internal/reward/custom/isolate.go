package custom

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/reward/python"
)

// A caller makes one call of a function that takes many rows. If the call fails, it finds the bad rows,
// which are those that make the function fail, so that the good rows can keep their rewards.
//
// Smaller calls find the bad rows, but their rewards cannot simply be used, because a function may compare
// completions, as a majority vote does, or keep state. They are used only if the function gives the same
// rewards again in a call of the original size, in which copies of good rows stand in for the bad rows.
type caller struct {
	worker  *python.Worker
	request func(rows []int) python.Request

	answered  bool // some call has succeeded
	crashes   int  // the number of calls that timed out or ended the process
	lastCrash error
}

// results maps rows to their scores.
type results map[int]python.Score

const (
	// rewardTolerance allows for rounding, which on a GPU changes with the size of the batch.
	rewardTolerance = 1e-6

	dependsOnOthers = "this row has no reward either, as the function's rewards depend on the other rows " +
		"of a call or on chance; catch the error in the function, and return None for that completion"
)

// score writes the scores of some whole groups into scores, which is indexed by row.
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

// call scores rows in one call. If standIns has an entry for a row, the row standIns[row] is sent in its place, and
// the replaced row gets no score.
func (c *caller) call(rows []int, standIns map[int]int) (results, error) {
	// A function that always hangs would cost a timeout for every row.
	if !c.answered && c.crashes >= maxEarlyFailures {
		return nil, c.lastCrash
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
			c.crashes++
			c.lastCrash = err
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

// A search holds what smaller calls have found out about a call that failed.
type search struct {
	separate     results       // the scores from the smaller calls, and the errors of the bad rows
	intactGroups [][]int       // the groups on which the function succeeded
	mixedGroups  [][]int       // the groups with both good and bad rows
	standIns     map[int]int   // for each bad row of a mixed group, a good row of the same group
	causes       map[int]error // for each row of a group that failed, the group's error
}

// isolate returns the scores of groups whose call has failed with cause.
func (c *caller) isolate(groups [][]int, cause error) results {
	s := search{separate: results{}, standIns: map[int]int{}, causes: map[int]error{}}
	for _, group := range groups {
		err := cause
		if len(groups) > 1 {
			var found results
			found, err = c.call(group, nil)
			maps.Copy(s.separate, found)
		}
		if err == nil {
			s.intactGroups = append(s.intactGroups, group)
		} else {
			c.searchGroup(&s, group, err)
		}
	}
	usable := slices.Concat(s.mixedGroups, s.intactGroups)
	together, err := c.callTogether(usable, s.standIns)
	if err == nil && len(usable) == len(groups) && len(s.standIns) == 0 {
		return together // no row is to blame, and every group was scored as a whole
	}
	if err != nil && len(s.mixedGroups) > 0 {
		// The call fails even without the bad rows. Give up on the mixed groups, and retry the intact groups.
		s.invalidate(s.mixedGroups, cause, "")
		s.mixedGroups = nil
		together, err = c.callTogether(s.intactGroups, nil)
	}
	// Keep only the separate scores that the larger call has confirmed.
	switch {
	case err != nil:
		s.invalidate(s.intactGroups, cause, "")
	case !s.agrees(s.intactGroups, together):
		s.invalidate(slices.Concat(s.mixedGroups, s.intactGroups), cause, dependsOnOthers)
	case len(s.mixedGroups) > 0 && (!s.agrees(s.mixedGroups, together) || !c.scoresRowsIndependently(&s)):
		s.invalidate(s.mixedGroups, cause, dependsOnOthers)
	default:
		s.noteScoredAlone()
	}
	// The scores of the smaller calls are returned, because the metrics that the larger call logged include the
	// stand-ins.
	return s.separate
}

// searchGroup calls the function on each row of a group that has failed with cause.
func (c *caller) searchGroup(s *search, group []int, cause error) {
	var good, bad []int
	for _, row := range group {
		s.causes[row] = cause
		err := cause
		if len(group) > 1 {
			var found results
			found, err = c.call([]int{row}, nil)
			maps.Copy(s.separate, found)
		}
		if err == nil {
			good = append(good, row)
		} else {
			bad = append(bad, row)
			s.separate[row] = python.Score{Error: err.Error()}
		}
	}
	if len(good) == 0 {
		for _, row := range bad {
			s.separate[row] = python.Score{Error: cause.Error()}
		}
		return
	}
	s.mixedGroups = append(s.mixedGroups, group)
	for _, row := range bad {
		s.standIns[row] = good[0]
	}
}

// callTogether scores groups in one call. That call may be too large for --timeout or for memory, so if it fails,
// callTogether scores two groups at a time.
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
		first := min(i, len(groups)-2) // a last single group is paired with the previous group
		found, err := c.call(sortedRows(groups[first:first+2]), standIns)
		if err != nil {
			return nil, err
		}
		maps.Copy(together, found)
	}
	return together, nil
}

// scoresRowsIndependently reports whether the rows of an intact group get the same rewards when they are scored one
// by one. An intact group is used because the good rows of a mixed group may be too few, or too much alike, to
// reveal that the function compares them.
func (c *caller) scoresRowsIndependently(s *search) bool {
	// A comparison is most likely to show in a group whose rewards differ.
	at := slices.IndexFunc(s.intactGroups, s.rewardsDiffer)
	if at < 0 {
		return true
	}
	for _, row := range s.intactGroups[at] {
		alone, err := c.call([]int{row}, nil)
		if err != nil || !sameReward(alone[row], s.separate[row]) {
			return false
		}
	}
	return true
}

func (s *search) rewardsDiffer(group []int) bool {
	first := s.separate[group[0]]
	return slices.ContainsFunc(group, func(row int) bool { return !sameReward(s.separate[row], first) })
}

// agrees reports whether the good rows of groups got the same rewards in separate calls as together.
func (s *search) agrees(groups [][]int, together results) bool {
	for _, row := range slices.Concat(groups...) {
		score, good := together[row]
		if good && !sameReward(score, s.separate[row]) {
			return false
		}
	}
	return true
}

// invalidate replaces the rewards of the good rows in groups with an error. The bad rows keep their own errors.
func (s *search) invalidate(groups [][]int, cause error, why string) {
	for _, row := range slices.Concat(groups...) {
		if _, bad := s.standIns[row]; bad {
			continue
		}
		message := cmp.Or(s.causes[row], cause).Error()
		if why != "" {
			message = fmt.Sprintf("%s, on another row; %s", message, why)
		}
		s.separate[row] = python.Score{Error: message}
	}
}

// noteScoredAlone adds to the reasons of the mixed groups' good rows that they were scored without their group.
func (s *search) noteScoredAlone() {
	const note = "scored alone, as the function failed on its group"
	for _, row := range slices.Concat(s.mixedGroups...) {
		score := s.separate[row]
		if score.Reward != nil {
			score.Reason = strings.TrimPrefix(score.Reason+"; "+note, "; ")
			s.separate[row] = score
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
