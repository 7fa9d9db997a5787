package page

// This file chooses which rollouts go on the page, so that a long run still makes a small file.

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
)

// The cost of a rollout is its size on the page, counted in tokens.
const (
	// rowCost is the cost of a rollout apart from its completion.
	rowCost = 16
	// textBytesPerToken is the number of bytes of plain text that cost the same as one token with its log-probability.
	textBytesPerToken = 8
	// allowedOverspend is the factor by which the steps so far may exceed their share of the budget.
	allowedOverspend = 1.1
)

func costOf(groups []*group) float64 {
	cost := 0
	for _, g := range groups {
		for _, row := range g.Rows {
			cost += rowCost + max(len(row.tokenIDs), len(row.Text)/textBytesPerToken)
		}
	}
	return float64(cost)
}

// A collector adds the rollouts that fit a budget to a run, one step after another.
//
// It keeps the same share of the prompts in every step. It chooses them by a hash, so a prompt that is shown once
// is shown in every step, and the reader can follow it through training.
type collector struct {
	run       *Run
	tokenizer *tokenizer.Tokenizer // nil if rollouts are shown as plain text
	budget    float64
	totalCost float64 // the cost of all the run's rollouts
	steps     int     // the number of steps in the run

	spent      float64
	groupsSeen int
	groupsKept int
}

// wantsStep reports whether the step with this index should be added. Every step keeps at least one group,
// and if even that is too much, steps are skipped. The first and the last step are never skipped.
func (c *collector) wantsStep(index int) bool {
	if c.budget <= 0 {
		return false
	}
	if index == c.steps-1 || c.totalCost <= c.budget {
		return true
	}
	return c.spent <= allowedOverspend*c.budget*float64(index)/float64(c.steps)
}

func (c *collector) addStep(step int64, rows *format.Batch) error {
	groups, err := readGroups(rows)
	if err != nil {
		return err
	}
	c.groupsSeen += len(groups)
	groups = c.chooseGroups(groups)
	c.groupsKept += len(groups)
	c.spent += costOf(groups)

	r := c.run
	r.Steps = append(r.Steps, step)
	r.groups[step] = groups
	for _, g := range groups {
		if !slices.Contains(r.Prompts[g.Prompt], step) {
			r.Prompts[g.Prompt] = append(r.Prompts[g.Prompt], step)
		}
		for _, row := range g.Rows {
			if c.tokenizer == nil || len(row.tokenIDs) == 0 {
				continue
			}
			if err := row.splitIntoTokens(rows, c.tokenizer); err != nil {
				return err
			}
		}
	}
	return nil
}

// chooseGroups keeps the groups whose hash is within the share that fits, and the group with the lowest hash.
func (c *collector) chooseGroups(groups []*group) []*group {
	lowest := slices.MinFunc(groups, func(a, b *group) int { return cmp.Compare(promptHash(a), promptHash(b)) })
	return slices.DeleteFunc(groups, func(g *group) bool { return g != lowest && promptHash(g)*c.totalCost > c.budget })
}

// promptHash maps a group's prompt to a number in [0, 1).
func promptHash(g *group) float64 {
	sum := sha256.Sum256([]byte(g.Prompt))
	return float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32)
}

// noteOmissions tells the reader if any rollouts were left out.
func (c *collector) noteOmissions() {
	if c.groupsKept == c.groupsSeen && len(c.run.Steps) >= c.steps {
		return
	}
	note := fmt.Sprintf("The page has %d groups from %d of the %d steps; --max-tokens makes room for more.",
		c.groupsKept, len(c.run.Steps), c.steps)
	c.run.Notes = append(c.run.Notes, note)
}
