package advantage

import (
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func TestGAEByHand(t *testing.T) {
	const rows = `"reward": [1, null], "length": [3], "values": [[0.5, 0.2, 0.6]]`
	wantAdvantages(t, "gae:lambda=0.5,whiten=false", rows, 0, 0.6, 0.4, 0)

	// A warm-up changes nothing for the critic, and a row without a reward gives it no target.
	result := estimate(t, "gae:lambda=0.5,warmup=1", nil, rowsFrom(t, rows))
	wantClose(t, "the advantages", flatAdvantages(t, result), 0, 0, 0, 0)
	returns := column(t, format.Returns, result)
	if !slices.Equal(returns[0], []float32{0.5, 0.8, 1}) || returns[1] != nil {
		t.Errorf("the returns are %v", returns)
	}
	wantAdvantages(t, "gae:lambda=0.5,warmup=1,whiten=false", rows+`, "step": [1]`, 0, 0.6, 0.4, 0)
}
