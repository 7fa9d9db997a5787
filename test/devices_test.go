//go:build soak

package test

import (
	"testing"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

// SGD shows the gradient itself, where Adam would magnify the rounding of entries near zero.
func TestSoakDevicesGiveTheResultOfOne(t *testing.T) {
	for _, flags := range []string{
		"--devices 2 --kl 0.1 --minibatches 2",
		"--devices 3 --lora-rank 0 --kl 0.1 --max-batch-tokens 40 --procedure rank1:every=2",
		"--devices 2 --loss popo:width=16 --model qwen2 --lora-rank 0",
	} {
		t.Run(flags, func(t *testing.T) {
			s := newShell(t)
			s.run(pipe(ask(3), draw+" --policy base", score+" --correct-at 0.3", "advantage -o rows.jsonl"))
			s.run("head -16 rows.jsonl >first.jsonl")
			update := "update --optimizer sgd:momentum=0.5 --lr 0.05 --dtype f32 " + flags
			s.run(update + " --devices 1 rows.jsonl --run one --keep-every 1")
			// This run is resumed after two steps, with the programs that a GPU would run.
			s.match(s.run(update+" first.jsonl --run many").stderr, "on [23] cpu devices")
			s.run(kernels("none") + " " + update + " rows.jsonl --run many")

			const start = "one/policy/000001"
			distance := mt.Distance(s.movement(start, "many/latest"), s.movement(start, "one/latest"))
			t.Logf("off by %.1e of the change", distance)
			if distance >= 1e-3 {
				t.Fail()
			}
		})
	}
}

// There the host runs ahead of the devices, and each call of the optimizer works on many tensors.
func TestSoakTwoMockGPUsGiveTheResultOfOneCPU(t *testing.T) {
	for _, flags := range []string{"--ema 0.5", "--lora-rank 0 --kl 0.1"} {
		t.Run(flags, func(t *testing.T) {
			s := newShell(t)
			s.run(pipe(ask(3), draw+" --policy base", score+" --correct-at 0.3", "advantage -o rows.jsonl"))
			update := "update rows.jsonl --optimizer sgd:momentum=0.5 --lr 0.05 --dtype f32 --max-batch-tokens 64 " + flags
			s.run(update + " --run one --keep-every 1")
			s.match(s.run(s.onMockGPU(update+" --devices 2 --run many")).stderr, "on 2 cuda devices")

			const start = "one/policy/000001"
			distance := mt.Distance(s.movement(start, "many/latest"), s.movement(start, "one/latest"))
			s.want(distance < 1e-3, "the change is that of one CPU", distance)
		})
	}
}

// A head has one row, so all but one of its shards are padding.
func TestSoakCriticsAndRewardModelsOnDevicesGiveTheResultOfOne(t *testing.T) {
	for flags, folder := range map[string]string{
		"--critic value --critic-lr 0.01 --lora-rank 0": "/critic",
		"--critic value --critic-lr 0.01":               "/critic",
		"--loss pairs --lora-rank 0":                    "",
	} {
		t.Run(flags, func(t *testing.T) {
			s := newShell(t)
			s.addRowsWithReturns(3)
			update := "update rows.jsonl --optimizer sgd:momentum=0.5 --lr 0.05 --dtype f32 --max-batch-tokens 64 " + flags
			s.run(update + " --run one --keep-every 1")
			s.match(s.run(s.onMockGPU(update+" --devices 2 --run many")).stderr, "on 2 cuda devices")

			start := "one/policy/000001" + folder
			distance := mt.Distance(s.movement(start, "many/latest"+folder), s.movement(start, "one/latest"+folder))
			s.want(distance < 1e-3, "the change is that of one CPU", distance)
		})
	}
}
