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

// A node is a part of an expression. The parser sets the first fields, and prepare sets the others.
type node struct {
	kind     nodeKind
	weight   float64 // within the parent
	label    string  // the name that reasons use; a node without one has no column
	parts    []*node
	name     string // of a leaf's verifier
	settings string // a leaf's text after the colon

	verifier verifier.Verifier // of a leaf
	purpose  verifier.Purpose  // of a leaf
	column   string            // holds the node's own reward
	// arbiters are the indices of the parts that may say whether a row is correct, the most trusted first.
	arbiters []int
	// authority is the weight, within this node, of the verifier that says whether a row is correct.
	// It is 0 if the node only shapes the reward.
	authority float64
}

// A builder makes the verifier of a leaf.
type builder func(leaf *node) (verifier.Verifier, error)

// assemble returns the verifier of a parsed expression.
func assemble(tree *node, build builder) (verifier.Verifier, error) {
	if tree.kind == leafNode && tree.weight == 1 && tree.label == "" {
		return build(tree)
	}
	// A node's weight and column are applied by its parent, so the tree needs one.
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

// prepare builds the leaves below n and names their columns. It appends those to columns, with null values.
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
	n.rankArbiters()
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

// rankArbiters sets arbiters and authority. A chain trusts its last part most, and a sum its heaviest.
func (n *node) rankArbiters() {
	if n.kind == leafNode {
		if n.purpose == verifier.Correctness {
			n.authority = 1
		}
		return
	}
	for i, part := range n.parts {
		isGate := n.kind == chainNode && part.weight == 0 // the B of "A if B"
		if part.authority > 0 && (part.weight > 0 || isGate) {
			n.arbiters = append(n.arbiters, i)
		}
	}
	if len(n.arbiters) == 0 {
		return
	}
	trust := func(i int) float64 { return n.parts[i].weight * n.parts[i].authority }
	if n.kind == chainNode {
		slices.Reverse(n.arbiters)
	} else {
		slices.SortStableFunc(n.arbiters, func(a, b int) int { return cmp.Compare(trust(b), trust(a)) })
	}
	n.authority = trust(n.arbiters[0])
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

// spec returns a leaf in the form that a table of methods reads.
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
