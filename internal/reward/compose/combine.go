package compose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// A node is one verifier, or else a sum, a chain or a fallback of parts.
type node struct {
	weight float64 // within its parent
	label  string  // what reasons call it; with none it has no column
	column string

	name, settings string
	verify         verifier.Verifier

	parts    []*node
	chain    bool // a row stops at the first part that it does not pass
	fallback bool // a row stops at the first part that can read it

	judges    []int   // see rank
	authority float64 // the weight, within the node, of the verifier that says whether a row is correct
}

// These shape a reward, and do not say whether the answer is right.
var (
	penalties = []string{"overlong", "length"}
	shaping   = append([]string{"format"}, penalties...)
)

// assemble returns the verifier of a tree. Build makes the verifier of each leaf.
func assemble(root *node, build func(leaf *node) (verifier.Verifier, error)) (verifier.Verifier, error) {
	if root.parts == nil && root.weight == 1 && root.label == "" {
		return build(root)
	}
	root = &node{weight: 1, parts: []*node{root}}
	var columns format.Object
	if err := root.prepare(build, &columns); err != nil {
		return nil, err
	}
	return func(rows *format.Batch) ([]verifier.Verdict, error) {
		verdicts, err := root.check(rows)
		for i := range verdicts {
			// Every part has its column from the first row on, even one that no row reaches.
			verdicts[i].More = slices.Concat(columns, verdicts[i].More)
		}
		return verdicts, err
	}, nil
}

// prepare builds the leaves, and adds the parts' columns to columns.
func (n *node) prepare(build func(*node) (verifier.Verifier, error), columns *format.Object) (err error) {
	if n.parts == nil {
		if n.verify, err = build(n); err != nil {
			return err
		}
		n.label = cmp.Or(n.label, n.name)
	}
	for i, part := range n.parts {
		if n.chain && i < len(n.parts)-1 && slices.Contains(penalties, part.name) {
			return fmt.Errorf("%s is a penalty, which no row passes or fails, so it cannot be a gate", part.name)
		}
		if err := part.prepare(build, columns); err != nil {
			return err
		}
	}
	n.rank()
	if n.fallback {
		*columns = append(*columns, n.fallbackMetrics(-1)...)
	}
	if n.label == "" {
		return nil
	}
	stem := strings.TrimSuffix(strings.ReplaceAll(n.label, "-", "_"), "_reward")
	n.column = stem + "_reward"
	for count := 2; ; count++ {
		if _, taken := columns.Get(n.column); !taken {
			break
		}
		n.column = fmt.Sprintf("%s_%d_reward", stem, count)
	}
	*columns = append(*columns, format.Field{Name: n.column, Value: (*float64)(nil)})
	return nil
}

func (n *node) check(rows *format.Batch) ([]verifier.Verdict, error) {
	if n.parts == nil {
		return n.verify(rows)
	}
	if n.fallback {
		return n.checkWithFallback(rows)
	}
	reached := make([][]verifier.Verdict, rows.Len()) // for each row, the verdicts of the parts that it got to
	live := make([]int, rows.Len())
	for row := range live {
		live[row] = row
	}
	for _, part := range n.parts {
		if len(live) == 0 {
			break
		}
		verdicts, err := part.check(rows.Take(live))
		if err != nil {
			return nil, err
		}
		var next []int
		for j, row := range live {
			reached[row] = append(reached[row], verdicts[j])
			if !n.chain || passes(verdicts[j]) {
				next = append(next, row)
			}
		}
		live = next
	}
	verdicts := make([]verifier.Verdict, rows.Len())
	for row := range verdicts {
		verdicts[row] = n.merge(reached[row])
	}
	return verdicts, nil
}

func passes(v verifier.Verdict) bool {
	if v.Reward != nil && v.Correct != nil {
		return *v.Correct
	}
	return v.Reward != nil && *v.Reward > 0
}

// merge returns one row's verdict from those of the parts that it reached.
func (n *node) merge(verdicts []verifier.Verdict) verifier.Verdict {
	var merged verifier.Verdict
	var total, merit float64
	var reasons, obstacles []string
	scored := false
	for i, v := range verdicts {
		part := n.parts[i]
		reason := v.Reason
		if part.parts == nil && reason != "" {
			reason = part.label + ": " + reason
		}
		if reason != "" {
			reasons = append(reasons, reason)
		}
		switch {
		case v.Reward != nil:
			total, scored = total+part.weight**v.Reward, true
			if !slices.Contains(penalties, part.name) {
				merit += part.weight * *cmp.Or(v.Merit, v.Reward)
			}
			if part.column != "" {
				merged.More = append(merged.More, format.Field{Name: part.column, Value: *v.Reward})
			}
		case n.chain || !v.Abstained:
			obstacles = append(obstacles, reason)
		}
		merged.Failed = merged.Failed || v.Failed
		merged.More = append(merged.More, v.More...)
	}
	if obstacles != nil {
		merged.Reason = strings.Join(obstacles, "; ")
		return merged
	}
	merged.Reason = strings.Join(reasons, "; ")
	if !scored {
		merged.Abstained = true
		return merged
	}
	merged.Reward, merged.Merit = &total, &merit
	for _, judge := range n.judges {
		if judge >= len(verdicts) {
			merged.Correct = new(false)
			break
		}
		if v := verdicts[judge]; v.Reward != nil {
			merged.Correct, merged.Extracted, merged.Unread = v.Correct, v.Extracted, v.Unread
			break
		}
	}
	return merged
}

// rank chooses the parts that may say whether a row is correct, the one to believe first: in a
// chain the last, in a sum the heaviest.
func (n *node) rank() {
	claim := func(i int) float64 { return n.parts[i].weight * n.parts[i].authority }
	for i, part := range n.parts {
		if part.authority > 0 && (part.weight > 0 || n.chain && part.weight == 0) {
			n.judges = append(n.judges, i)
		}
	}
	if n.chain {
		slices.Reverse(n.judges)
	} else {
		slices.SortStableFunc(n.judges, func(a, b int) int { return cmp.Compare(claim(b), claim(a)) })
	}
	switch {
	case n.judges != nil:
		n.authority = claim(n.judges[0])
	case n.parts == nil && !slices.Contains(shaping, n.name):
		n.authority = 1
	}
}
