package fused_test

import (
	"fmt"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/fused"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

func TestTheDeltaRuleOnTheDevice(t *testing.T) {
	if mt.Device(t).IsCPU() {
		t.Skip("RLPIPE_DEVICE is not a GPU")
	}
	heads := nn.DeltaHeads{Keys: 16, Values: 32, KeySize: 128, ValueSize: 128}
	for _, trial := range []fused.Recurring{
		{Heads: heads, Groups: [][]int{{150, 700, 3, 64}, {40}, {1, 20}}},
		{Heads: heads, Groups: [][]int{{70, 5}, {3, 66, 1}}, Stored: true},
		{Heads: heads, Rows: 13},
	} {
		for _, tiles := range []fused.Tiles{fused.Small, fused.Large} {
			t.Run(fmt.Sprint(trial, tiles), func(t *testing.T) {
				mt.Check(t, fused.Compare(mt.Device(t), fused.New(fused.XLA{}, tiles), trial))
			})
		}
	}
}
