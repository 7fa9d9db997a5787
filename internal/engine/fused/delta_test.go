//go:build triton

package fused_test

import (
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/fused"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

func TestTheDeltaRuleMatchesPlain(t *testing.T) {
	odd := nn.DeltaHeads{Keys: 2, Values: 4, KeySize: 21, ValueSize: 19}
	wide := nn.DeltaHeads{Keys: 1, Values: 1, KeySize: 128, ValueSize: 72}
	agrees(t,
		fused.Recurring{Heads: odd, Groups: [][]int{{70, 1, 131}, {3}, {2, 9}}},
		fused.Recurring{Heads: wide, Groups: [][]int{{64, 65}}},
		fused.Recurring{Heads: odd, Groups: [][]int{{70, 5}, {3, 66, 1}, {1}}, Stored: true},
		fused.Recurring{Heads: odd, Rows: 7},
		fused.Recurring{Heads: wide, Rows: 3},
	)
}
