//go:build triton

package fused_test

import (
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/fused"
	"github.com/rlpipe/rlpipe/internal/engine/fused/interpreter"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

func TestExpertsMatchPlain(t *testing.T) {
	agrees(t,
		fused.Mixing{Tokens: 1, Active: 1, Experts: 2, Hidden: 1, Width: 1, Rank: 1, Gradients: true},
		fused.Mixing{Tokens: 9, Active: 3, Experts: 40, Hidden: 150, Width: 33, Gradients: true},
		fused.Mixing{Tokens: 170, Active: 2, Experts: 4, Hidden: 40, Width: 300, Rank: 37, Gradients: true},
	)
}

// Decoding is as fast as its weights are read, so what the kernel moves must not grow with the experts left unchosen.
func TestExpertsThatNobodyChoseAreNotRead(t *testing.T) {
	const experts = 64
	trial := fused.Mixing{Tokens: 2, Active: 2, Experts: experts, Hidden: 256, Width: 256}
	mt.Check(t, fused.Compare(mt.Device(t), interpreted(t, fused.Large), trial))
	runs := interpreter.TakeRuns()
	if len(runs) != 2 {
		t.Fatalf("%d kernels ran", len(runs))
	}
	for _, run := range runs {
		ofFourExperts := 4 * run.Inputs[1].Bytes() / experts
		if run.BytesMoved > ofFourExperts*11/10 {
			t.Errorf("%d bytes were moved, and four experts have %d", run.BytesMoved, ofFourExperts)
		}
		if ratio := float64(run.Bytes(nil)) / float64(ofFourExperts); ratio < 0.95 || ratio > 1.05 {
			t.Errorf("%d bytes are counted, and four experts have %d", run.Bytes(nil), ofFourExperts)
		}
	}
}
