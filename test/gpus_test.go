package test

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

func TestTwoStagesShareAGPUByPlan(t *testing.T) {
	s := newShell(t)
	// This GPU has 10,000 MiB. What a stage has reserved, as the mock has logged it, is no longer free.
	s.write("nvidia-smi", "#!/bin/sh", "touch plugin.log",
		`awk '/memory_fraction/ { taken += $3 } END { printf "10000, %d\n", 10000 * (1 - taken) }' plugin.log`)
	s.check(os.Chmod(s.path("nvidia-smi"), 0o777))
	r := s.run(s.onMockGPU("PATH=$PWD:$PATH; " + in("run", pipe(ask(1), middle, learn))))
	s.match(r.stderr, `sample: plans for 0\.\d of the GPU's 10\.5 GB`)

	log := s.read("plugin.log")
	s.match(log, `(?s)preallocate = true.*preallocate = false`)
	var shares []float64
	for _, match := range regexp.MustCompile(`memory_fraction = (.*)`).FindAllStringSubmatch(log, -1) {
		shares = append(shares, mt.Must(strconv.ParseFloat(match[1], 64))(t))
	}
	if len(shares) != 2 || shares[0]+shares[1] < 0.945 || shares[0]+shares[1] > 0.951 {
		t.Errorf("sample and update may take %v of the GPU", shares)
	}

	s.fails(s.onMockGPU("PATH=$PWD:$PATH; prompts --quiet data.jsonl | sample --quiet --gpu-memory 0.01"),
		`needs 0\.5 GB on each GPU .* may take 0\.1 GB; raise --gpu-memory`)
}

// An evaluation's sampler starts when the stages that train hold most of the GPU.
func TestALateSamplerReservesWhatIsFree(t *testing.T) {
	s := newShell(t)
	s.write("nvidia-smi", "#!/bin/sh", "echo 10000, 1500, 0")
	s.check(os.Chmod(s.path("nvidia-smi"), 0o777))
	r := s.run(s.onMockGPU("PATH=$PWD:$PATH; prompts --quiet data.jsonl | sample --max-tokens 2 --gpu-memory 0.5"))
	s.match(r.stderr, `sample: plans for 1\.0 of the GPU's 10\.5 GB`)
	s.match(s.read("plugin.log"), `preallocate = true`)
}

func TestAKernelThatFailsGivesWayToItsPlainForm(t *testing.T) {
	s := newShell(t)
	sampleWith := func(variables string) string {
		return s.onMockGPU("prompts --quiet data.jsonl | " + variables + " " + draw + " --quiet --dtype bf16 --format jsonl")
	}
	const onlyProjection = "RLPIPE_KERNELS=no-flash-attention,no-paged-attention,no-sampling"
	r := s.run(sampleWith(onlyProjection))
	s.match(r.stderr, `\Asample: warning: the projection kernel fails on cuda:0, so a slower form runs .*\n\z`)
	if want := s.run(sampleWith("")).stdout; r.stdout != want {
		t.Errorf("the rows are\n%s\nand without kernels\n%s", r.stdout, want)
	}
	s.writeExactly("rows.jsonl", r.stdout)
	scored := s.run(s.onMockGPU(onlyProjection + " score --quiet --dtype bf16 rows.jsonl -o scored.arrow"))
	s.match(scored.stderr, `\A\z`) // it has no use for that kernel

	s.fails(sampleWith("MOCK_GPU_CRASH=@project_ RLPIPE_PROGRAM_CACHE=off "+onlyProjection),
		"the projection kernel has crashed .* set "+onlyProjection+",no-projection to run without it")
	s.fails(sampleWith("RLPIPE_KERNELS=no-such"), `RLPIPE_KERNELS is "no-such"; it can be .*no-sampling`)
}

// The sampler loads a new adapter, or a whole new model, at each step.
func TestARunWithATensorParallelSampler(t *testing.T) {
	for _, flags := range []string{"", "--lora-rank 0"} {
		t.Run(flags, func(t *testing.T) {
			s := newShell(t)
			type row struct {
				Tokens   []int32
				LogProbs []float32
			}
			loop := func(run, sampleFlags string) (rows []row, stderr string) {
				update := "update --optimizer sgd --lr 0.1 " + flags
				stages := pipe(ask(3), draw+sampleFlags, score, "advantage", update)
				stderr = s.run(in(run, "export RLPIPE_DTYPE=f32; "+stages)).stderr
				return decode[row](s, s.run("rlpipe cat --format jsonl "+run+"/rollouts/*").stdout), stderr
			}
			want, _ := loop("one", "")
			got, stderr := loop("two", " --tensor-parallel 2")
			s.match(stderr, "sample: loaded .* on 2 cpu devices")
			for i := range want {
				if !slices.Equal(got[i].Tokens, want[i].Tokens) || mt.MaxGap(got[i].LogProbs, want[i].LogProbs) > 1e-4 {
					t.Errorf("row %d is %v, and on one device %v", i, got[i], want[i])
				}
			}
		})
	}
}

func TestATensorParallelSamplerSaysWhatDoesNotDivide(t *testing.T) {
	s := newShell(t)
	r := s.start("prompts data.jsonl | sample --tensor-parallel 4")()
	s.match(r.stderr, "--tensor-parallel: the model cannot be spread over 4 devices: it has 6 attention heads")
	if r.status == 0 {
		t.Error("sample succeeded")
	}
}
