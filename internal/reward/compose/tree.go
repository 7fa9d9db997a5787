package compose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// A nodeKind says how a node combines its parts.
type nodeKind int

const (
	leafNode     nodeKind = iota // one verifier, without parts
	sumNode                      // A + B: every part checks every row
	chainNode                    // A then B: a row stops at the first part that it does not pass
	fallbackNode                 // A else B: a row stops at the first part that can read it
)

// rewardSuffix ends the name of the column that holds one part's reward.
const rewardSuffix = "_reward"

// A node is a verifier (a leaf) or an operator in the tree of an expression. The parser sets the first group of
// fields, and prepare sets the second.
type node struct {
	kind     nodeKind
	weight   float64 // multiplies the node's reward in its parent's sum
	label    string  // names the node in reasons and in its reward column; without a label it has no column
	parts    []*node
	name     string // a leaf's verifier, such as math
	settings string // a leaf's settings, which are the text after the colon

	verifier verifier.Verifier // set only in a leaf
	purpose  verifier.Purpose  // set only in a leaf
	column   string            // the name of the column that gets the node's own reward
	// correctnessParts are the indices of the parts that can decide whether a row is correct, in order of priority.
	// In "math + 0.1*format" that is only math, because format merely shapes the reward.
	correctnessParts []int
	// correctnessWeight is the weight, within this node, of the verifier that decides whether a row is correct.
	// It is 0 if the node has no such verifier.
	correctnessWeight float64
}

// A builder makes the verifier of a leaf.
type builder func(leaf *node) (verifier.Verifier, error)

// assemble returns the verifier of a parsed expression.
func assemble(tree *node, build builder) (verifier.Verifier, error) {
	if tree.kind == leafNode && tree.weight == 1 && tree.label == "" {
		return build(tree)
	}
	// A node's weight and column are applied by its parent, so the tree needs a parent.
	root := &node{kind: sumNode, weight: 1, parts: []*node{tree}}
	nullColumns, err := root.prepare(build, nil)
	if err != nil {
		return nil, err
	}
	return verifier.Func(func(rows *format.Batch) ([]verifier.Verdict, error) {
		verdicts, err := root.verify(rows)
		for i := range verdicts {
			// Every part has its column from the first row on, even a part that no row reaches.
			verdicts[i].Columns = slices.Concat(nullColumns, verdicts[i].Columns)
		}
		return verdicts, err
	}), nil
}

// prepare builds the leaves below n and names their columns. It appends each named column to columns, with a null
// value.
func (n *node) prepare(build builder, columns format.Object) (_ format.Object, err error) {
	if n.kind == leafNode {
		n.verifier, err = build(n)
		if err != nil {
			return nil, err
		}
		n.purpose = verifier.PurposeOf(n.verifier)
		n.label = cmp.Or(n.label, n.name)
	}
	for i, part := range n.parts {
		columns, err = part.prepare(build, columns)
		if err != nil {
			return nil, err
		}
		isGate := n.kind == chainNode && i < len(n.parts)-1
		if isGate && part.purpose == verifier.Penalty {
			return nil, fmt.Errorf("%s is a penalty, which no row passes or fails, so it cannot be a gate", part.name)
		}
	}
	n.rankCorrectnessParts()
	if n.kind == fallbackNode {
		for _, part := range n.parts[1:] {
			columns = append(columns, nullNumber(part.decidedColumn()))
		}
	}
	if n.label != "" {
		n.column = freeColumnName(n.label, columns)
		columns = append(columns, nullNumber(n.column))
	}
	return columns, nil
}

func nullNumber(name string) format.Field { return format.Field{Name: name, Value: (*float64)(nil)} }

// freeColumnName returns LABEL_reward, or LABEL_2_reward and so on if that is taken.
func freeColumnName(label string, taken format.Object) string {
	stem := strings.TrimSuffix(strings.ReplaceAll(label, "-", "_"), rewardSuffix)
	name := stem + rewardSuffix
	for count := 2; ; count++ {
		_, isTaken := taken.Get(name)
		if !isTaken {
			return name
		}
		name = fmt.Sprintf("%s_%d%s", stem, count, rewardSuffix)
	}
}

// rankCorrectnessParts sets correctnessParts and correctnessWeight. In a chain the last part has priority, and in a
// sum the part with the largest weight.
func (n *node) rankCorrectnessParts() {
	if n.kind == leafNode {
		if n.purpose == verifier.Correctness {
			n.correctnessWeight = 1
		}
		return
	}
	for i, part := range n.parts {
		isGate := n.kind == chainNode && part.weight == 0 // the B of "A if B"
		if part.correctnessWeight > 0 && (part.weight > 0 || isGate) {
			n.correctnessParts = append(n.correctnessParts, i)
		}
	}
	if len(n.correctnessParts) == 0 {
		return
	}
	priority := func(i int) float64 { return n.parts[i].weight * n.parts[i].correctnessWeight }
	if n.kind == chainNode {
		slices.Reverse(n.correctnessParts)
	} else {
		slices.SortStableFunc(n.correctnessParts, func(a, b int) int { return cmp.Compare(priority(b), priority(a)) })
	}
	n.correctnessWeight = priority(n.correctnessParts[0])
}

func (n *node) verify(rows *format.Batch) ([]verifier.Verdict, error) {
	switch n.kind {
	case leafNode:
		return n.verifier.Verify(rows)
	case fallbackNode:
		return n.verifyWithFallback(rows)
	default:
		return n.verifySum(rows)
	}
}

// labelled puts a leaf's label before its reason. The reasons of other nodes have their leaves' labels already.
func (n *node) labelled(reason string) string {
	if n.kind != leafNode || reason == "" {
		return reason
	}
	return n.label + ": " + reason
}

// spec returns a leaf as NAME:SETTINGS, which is the form that a [Table] reads.
func (n *node) spec() string { return n.name + ":" + n.settings }

// argument returns, without its quotes, what follows python: or exec:.
func (n *node) argument() (string, error) {
	if !method.IsQuoted(n.settings) {
		return n.settings, nil
	}
	value, rest, err := method.CutQuoted(n.settings)
	if err != nil {
		return "", err
	}
	if rest != "" {
		return "", fmt.Errorf("verifier %s: %q follows the closing quote", n.name, rest)
	}
	return value, nil
}

// allRows returns the indices of a batch's rows.
func allRows(rows *format.Batch) []int {
	indices := make([]int, rows.Len())
	for i := range indices {
		indices[i] = i
	}
	return indices
}
