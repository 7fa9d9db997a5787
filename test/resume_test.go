package test

import (
	"fmt"
	"reflect"
	"strings"
	"syscall"
	"testing"
)

// Six prompts at two a step make an epoch of three steps.
func TestResumeEqualsAnUnbrokenRun(t *testing.T) {
	for _, rank := range []string{"16", "0"} {
		t.Run("rank "+rank, func(t *testing.T) {
			s := newShell(t)
			update := "update --lr 1e-3 --lora-rank " + rank
			s.run("export GOMAXPROCS=2; " + in("unbroken", pipe(ask(7), middle, update)))
			s.wantSameWeights(false, "unbroken/policy/000006", "unbroken/policy/000007")

			// The other run has one thread. Its input ends at the end of an epoch, and next time a step later.
			// The third time it is killed, and the fourth time it finishes.
			broken := func(script string) string { return "export GOMAXPROCS=1; " + in("broken", script) }
			for _, part := range []struct{ prompts, stop int }{{6, 3}, {2, 4}} {
				cut := fmt.Sprintf("sed -u %dq", part.prompts)
				r := s.start(broken(pipe(ask(7)+" --format jsonl", cut, middle, update)))()
				s.match(r.stderr, fmt.Sprintf("update: the input ended after %d of 7 steps", part.stop))
			}
			const holdLastStep = "{ sed -u 4q; until [ -e killed ]; do sleep 0.05; done; }"
			wait := s.start(broken(pipe(ask(7)+" --format jsonl", holdLastStep, middle, recordPID(update))))
			s.signalWhenExists("broken/rollouts/000004.parquet", syscall.SIGKILL)
			s.write("killed")
			wait()
			s.run(broken(pipe(ask(7), middle, update)))

			s.wantSteps("broken", 7)
			s.wantSameWeights(true, "unbroken/policy/000007", "broken/policy/000007")
			if !reflect.DeepEqual(s.rollouts("unbroken"), s.rollouts("broken")) {
				t.Error("the rollouts differ")
			}
		})
	}
}

func TestStepsThroughFilesEqualThePipeline(t *testing.T) {
	for _, c := range []struct{ rank, lag string }{{"16", "0"}, {"0", "1"}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			s := newShell(t)
			prompts := ask(4) + " --lag " + c.lag
			update := learn + " --schedule cosine --lora-rank " + c.rank
			s.run(in("piped", pipe(prompts, middle, update)))
			oneStep := []string{
				prompts + " --step $step -o p.arrow",
				draw + " p.arrow -o s.jsonl",
				score + " s.jsonl -o v.parquet",
				"advantage v.parquet -o a.arrow",
				update + " a.arrow",
			}
			s.run(in("filed", "for step in 0 1 2 3; do "+strings.Join(oneStep, "; ")+"; done"))
			s.wantSameWeights(true, "piped/latest", "filed/latest")
			s.match(s.run(in("filed", update+" a.arrow")).stderr, "step 3 is in the run already")
			s.wantSteps("filed", 4)
		})
	}
}

func TestAResumeRefusesOtherSettingsAndWarnsOfAnotherDType(t *testing.T) {
	s := newShell(t)
	s.write("rows.jsonl", goodRow)
	s.run("update rows.jsonl --run run --dtype bf16")
	s.fails("update rows.jsonl --run run --lr 1", `trained with --lr 1e-05 \(now 1\)`)
	s.fails("update rows.jsonl --run run --model qwen2", "its base model is .*llama, not .*qwen2")
	otherDType := s.run("update rows.jsonl --run run --dtype f32 --quiet")
	s.match(otherDType.stderr, "began with dtype bf16 and goes on with f32")
	s.wantSteps("run", 2)
}
