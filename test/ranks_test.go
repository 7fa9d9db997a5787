//go:build slurm

package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// onRanks is the manual's way to start update in several tasks.
func onRanks(count int) string {
	return fmt.Sprint("srun --kill-on-bad-exit --mpi=pmi2 -n ", count, " ")
}

// newRanksShell has rows.jsonl with four steps, and first.jsonl with the first two of them.
func newRanksShell(t *testing.T) shell {
	s := newShell(t)
	s.variable("SLURM_CONF")
	s.run(pipe(ask(4), draw+" --policy base", score+" --correct-at 0.3", "advantage -o rows.jsonl"))
	s.run("head -16 rows.jsonl >first.jsonl")
	return s
}

func (s shell) tensors(path string) []float32 {
	s.Helper()
	file, err := safetensors.Open(s.path(path))
	s.check(err)
	defer file.Close()
	tensors := map[string][]float32{}
	for name, tensor := range file.Tensors {
		tensors[name] = tensor.Floats()
	}
	return mt.Flat(tensors)
}

// wantWeightsOfOne compares a run with the run "one", which must have moved far enough for a fault to show.
func (s shell) wantWeightsOfOne(run string) {
	s.Helper()
	weights := func(policy string) []float32 { return s.tensors(s.weightsFile(policy)) }
	gap := mt.MaxGap(weights(run+"/latest"), weights("one/latest"))
	moved := mt.MaxGap(weights("one/policy/000001"), weights("one/latest"))
	s.Logf("%s is %.1e from one rank's weights, which moved by %.1e", run, gap, moved)
	if !(gap <= 1e-5 && moved >= 1e-3) {
		s.Fail()
	}
	s.wantSteps(run, len(s.metric("one", "step")))
}

// SGD shows the gradient itself, where Adam would magnify the rounding of entries near zero.
const bySGD = "update --dtype f32 --optimizer sgd:momentum=0.5 --lr 0.05 --max-batch-tokens 40 "

func TestSlurmRanksGiveTheWeightsOfOne(t *testing.T) {
	// At Adam's default eps, even one rank differs from itself by 3e-5 if only --max-batch-tokens changes.
	const byAdam = "update --dtype f32 --optimizer adamw:eps=1e-5 --lr 1e-3 --max-batch-tokens 40 "
	for name, c := range map[string]struct {
		update  string
		resumes bool
	}{
		"LoRA":         {byAdam + "--kl 0.1", true},
		"every weight": {byAdam + "--lora-rank 0 --weight-decay 0.1 --kl 0.1 --ema 0.5", true},
		// These score in the middle of an update, keep weights on rank 0, and work on whole matrices.
		"popo and prepo": {bySGD + "--lora-rank 0 --loss popo:width=16 --model qwen2 --procedure prepo", false},
	} {
		t.Run(name, func(t *testing.T) {
			update := c.update
			s := newRanksShell(t)
			s.run(update + " rows.jsonl --run one --keep-every 1")
			s.match(s.run(onRanks(2)+update+" --run two <rows.jsonl").stderr, "on 2 ranks")
			s.wantWeightsOfOne("two")
			if s.exists("one/latest/ema") {
				const average = "/latest/ema/model.safetensors"
				s.want(mt.MaxGap(s.tensors("one"+average), s.tensors("two"+average)) <= 1e-5, "the averages agree", nil)
			}

			if !c.resumes {
				return
			}
			s.run(onRanks(3) + update + " first.jsonl --run mixed")
			s.run("head -24 rows.jsonl >next.jsonl; " + update + " next.jsonl --run mixed")
			s.run(onRanks(2) + update + " rows.jsonl --run mixed")
			s.wantWeightsOfOne("mixed")
		})
	}
}

func TestSlurmRanksTrainACriticAsOneDoes(t *testing.T) {
	const update = bySGD + "--lora-rank 0 --critic value:clip=0 --critic-lr 0.01 --minibatches 2 "
	s := newShell(t)
	s.variable("SLURM_CONF")
	s.addRowsWithReturns(3)
	s.run(update + "rows.jsonl --run one --keep-every 1; head -16 rows.jsonl >first.jsonl")
	s.run(onRanks(2) + update + "first.jsonl --run two")
	s.run(onRanks(2) + update + "rows.jsonl --run two")
	s.wantWeightsOfOne("two")
	const start = "one/policy/000001/critic"
	distance := mt.Distance(s.movement(start, "two/latest/critic"), s.movement(start, "one/latest/critic"))
	s.want(distance < 1e-3, "the critic is that of one rank", distance)
}

// pidsOfRanks lists the processes of the test's own job step, which is the only one that was started in its folder.
const pidsOfRanks = `job=$(squeue --noheader --format '%i %Z' | awk -v dir="$PWD" '$2 == dir {print $1}')
scontrol listpids "$job.0" | awk 'NR > 1 && $5 ~ /^[0-9]+$/ {print $5, $1}' | sort | cut -d ' ' -f 2`

// heldRows sends two steps and the first row of the third, and then waits for the file "go".
const heldRows = "{ head -17 rows.jsonl; until [ -e go ]; do sleep 0.05; done; tail -n +18 rows.jsonl || true; }"

func TestSlurmRanksEndWhenOneIsKilledAndTheRunResumes(t *testing.T) {
	const update = bySGD + "--lora-rank 0 "
	for killed := range 2 {
		t.Run(fmt.Sprint("rank ", killed), func(t *testing.T) {
			s := newRanksShell(t)
			s.run(update + "rows.jsonl --run one --keep-every 1")
			wait := s.start(pipe(heldRows, onRanks(2)+update+"--run run"))
			s.until("step 2", func() bool { return s.exists("run/checkpoint/000002") })
			pids := strings.Fields(s.run(pidsOfRanks).stdout)
			if len(pids) != 2 {
				t.Fatalf("the ranks are %q", pids)
			}
			s.run("kill -KILL " + pids[killed])
			began := time.Now()
			s.run("while kill -0 " + pids[1-killed] + " 2>/dev/null; do sleep 0.1; done")
			t.Logf("the other rank ended after %s", time.Since(began).Round(time.Millisecond))
			s.write("go")
			ended := wait()
			s.want(ended.status != 0, "the pipeline fails", nil)
			// It has not waited for Slurm's SIGKILL.
			s.match(ended.stderr, fmt.Sprintf("task %d: Exited with exit code 1", 1-killed))
			s.run(`[[ -z $(find . -name '.run.ranks-*') ]]`)

			s.run(onRanks(3-killed) + update + "rows.jsonl --run run")
			s.wantWeightsOfOne("run")
		})
	}
}

func TestSlurmRanksRefuseWhatOneWouldAndSaveFirst(t *testing.T) {
	s := newRanksShell(t)
	const update = bySGD + "--lora-rank 0 --save-every 100 --run run "
	s.run(`sed -E '17s/"advantage":[^,}]*/"advantage":null/' rows.jsonl >bad.jsonl`)
	s.refused(onRanks(2)+update+"bad.jsonl", "advantage is null")
	s.want(s.exists("run/checkpoint/000002"), "the shards were saved", nil)

	s.refused(onRanks(2)+update+"rows.jsonl --lr 1", "--lr")
	s.refused(onRanks(2)+update+"rows.jsonl --devices 2", "one device each")
	s.refused(onRanks(2)+update+"rows.jsonl --ranks 3", "srun has started 2 tasks")
	s.refused("srun -K --mpi=none -n 2 "+update+"rows.jsonl", "SLURM_MPI_TYPE.*give --ranks 1")
	s.refused(update+"rows.jsonl --ranks 2", "needs a Slurm job")

	const eachItsOwn = `bash -c 'exec update first.jsonl --run own$SLURM_PROCID `
	s.refused(onRanks(2)+eachItsOwn+"'", "give --ranks 1")
	s.run(onRanks(2) + eachItsOwn + "--ranks 1'")
	s.wantSteps("own1", 2)
}

func TestSlurmRunsARecipeOnRanksBesideSamplers(t *testing.T) {
	s := newSerialShell(t)
	s.write("reward.py", holdingReward)
	const settings = sixSteps + "LR=0.05 " +
		"UPDATE_ARGS='--lora-rank 0 --optimizer sgd --dtype f32 --save-every 100 --keep-every 1' SAMPLE_ARGS='--dtype f32'"
	s.run("rlpipe run grpo RUN=one" + settings)

	s.write("hold")
	job := s.submit("--ranks 2 --samplers 2 RUN=run" + settings)
	s.until("step 3", func() bool { return s.exists("run.log") && strings.Contains(s.read("run.log"), "step 3/6") })
	s.run("scancel --batch --signal USR1 " + job)
	s.until("the checkpoint", func() bool { return s.exists("run/checkpoint/000003") })
	s.run("rm hold")
	s.awaitJobs("run.log")
	s.match(s.read("run.log"), "(?s)on 2 ranks.*stopped by SIGUSR1; requeuing.*resuming run run at step 3 of 6")
	s.match(s.run("scontrol show job "+job).stdout, `(?s)JobState=COMPLETED.*Restarts=1`)
	s.wantWeightsOfOne("run")
}

// The test cluster's first GPUs are not those nearest to its first processors.
func TestSlurmGivesTheTrainerAndEachSamplerItsOwnGPU(t *testing.T) {
	s := newSerialShell(t)
	s.variable("SLURM_CONF")
	s.write("job.sh", "#!/bin/bash",
		"echo ${CUDA_VISIBLE_DEVICES%%,*} >gpus", // what the trainer calls cuda:0
		ask(1)+" | rlpipe spread 3 'echo $CUDA_VISIBLE_DEVICES >>gpus; "+draw+"' >/dev/null")
	s.run("sbatch --wait --ntasks 4 --gpus-per-task 1 --output job.log job.sh || { cat job.log >&2; false; }")
	gpus := slices.Sorted(strings.FieldsSeq(s.read("gpus")))
	s.want(slices.Equal(gpus, []string{"0", "1", "2", "3"}), "each has one GPU of its own", gpus)
}

// The mock has no NCCL, so its ranks get as far as their first collective.
func TestSlurmRanksOpenTheirGPUsTogetherAndOnlyForRows(t *testing.T) {
	s := newRanksShell(t)
	const job = "sbatch --wait --ntasks 3 --gpus-per-task 1 --output job.log --wrap "
	s.run(in("run", pipe(ask(1), draw, imitate)))
	s.writeExactly("plugin.log", "")
	s.run(in("run", s.onMockGPU(job+"'"+pipe(ask(1), draw, imitate)+" --ranks 2'")))
	s.match(s.read("job.log"), "is finished")
	s.want(s.read("plugin.log") == "", "a finished run opens no GPU", s.read("plugin.log"))

	s.start(s.onMockGPU(job + "'update rows.jsonl --run other --ranks 2'"))()
	for _, want := range []string{"node_id = 0", "node_id = 1", "num_nodes = 2", "got rank/0", "got rank/1"} {
		s.match(s.read("plugin.log"), want)
	}
	s.run(`[[ -z $(find . -name '.*.ranks-*') ]]`)
}
