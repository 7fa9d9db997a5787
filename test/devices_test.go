//go:build soak

package test

import (
	"testing"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

// SGD shows the gradient itself, where Adam would magnify the rounding of entries near zero.
func TestSoakDevicesGiveTheResultOfOne(t *testing.T) {
	for _, flags := range []string{
		"--devices 2 --kl 0.1 --minibatches 2", "--devices 3 --lora-rank 0 --kl 0.1 --max-batch-tokens 40 --procedure rank1:every=2",
		"--devices 2 --loss popo:width=16 --model qwen2 --lora-rank 0",
	} {
		t.Run(flags, func(t *testing.T) {
			s := newShell(t)
			s.run(pipe(ask(3), draw+" --policy base", score+" --correct-at 0.3", "advantage -o rows.jsonl") + "; head -16 rows.jsonl >first.jsonl")
			update := "update --optimizer sgd:momentum=0.5 --lr 0.05 --dtype f32 " + flags
			s.run(update + " --devices 1 rows.jsonl --run one --keep-every 1")
			s.match(s.run(update+" first.jsonl --run many; "+kernels("none")+" "+update+" rows.jsonl --run many").stderr, "on [23] cpu devices")
			moved, want := s.allWeights("many/latest"), s.allWeights("one/latest")
			for i, before := range s.allWeights("one/policy/000001") {
				moved[i], want[i] = moved[i]-before, want[i]-before
			}
			off := mt.Distance(moved, want)
			if t.Logf("off by %.1e of the change", off); !(off < 1e-3) {
				t.Fail()
			}
		})
	}
}
