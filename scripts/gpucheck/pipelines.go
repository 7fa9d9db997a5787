package main

// This file has the parts that run the real commands, joined by pipes.

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/internal/sys/folder"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

// maxLogProbGap is where the manual's troubleshooting begins to worry.
const maxLogProbGap = 0.03

// stepMetrics is a line of a run's metrics.jsonl.
type stepMetrics struct {
	Reward     float64  `json:"reward"`
	LogProbGap *float64 `json:"logprob_gap"` // nil if no row was trained
	Seconds    float64  `json:"step_time"`
}

// runPipeline trains the model in dir, which is also the working folder.
// It returns the metrics, or nil if the run failed.
func (c *check) runPipeline(ctx context.Context, title, dir, pipeline string) []stepMetrics {
	run := filepath.Join(c.scratch, "run")
	defer os.RemoveAll(run)
	const prelude = `set -e -o pipefail; cd "$1"; cp -f "$3"/* .; export RLPIPE_MODEL=$1 RLPIPE_RUN=$2; `
	passed := c.step(ctx, title, "bash", "-c", prelude+pipeline, "bash", dir, run, filepath.Join(c.root, "tokenizer"))

	text, _ := os.ReadFile(filepath.Join(run, "metrics.jsonl")) // a run that failed may have none
	if file, err := c.openResult(metricsFile); err == nil {
		fmt.Fprintf(file, "{\"run\":%q}\n%s", title, text)
		file.Close()
	}
	if !passed {
		return nil
	}
	var steps []stepMetrics
	for line := range bytes.Lines(text) {
		var step stepMetrics
		if err := json.Unmarshal(line, &step); err != nil {
			c.expect(false, "metrics.jsonl: %v", err)
			return nil
		}
		steps = append(steps, step)
	}
	c.expectSmallGaps(steps)
	return steps
}

// expectSmallGaps shows that the sampler has the trainer's latest weights. It cannot show that their kernels are right.
func (c *check) expectSmallGaps(steps []stepMetrics) {
	largest := 0.0
	trained := 0
	for _, step := range steps {
		if step.LogProbGap != nil {
			largest = max(largest, *step.LogProbGap)
			trained++
		}
	}
	c.expect(trained > 0 && largest < maxLogProbGap,
		"the largest logprob_gap of %d trained steps is %.4f (limit %g)", trained, largest, maxLogProbGap)
}

// learner has the tokenizer's vocabulary. The prompts end alike, so only attention can tell them apart.
var learner = shapes.Model{
	Family: "qwen3", Hidden: 128, Intermediate: 256, Layers: 2, Heads: 4, KVHeads: 2, HeadDim: 64, Vocab: 100,
}

const lessons = `{"prompt": "answer in small letters, please: ", "pattern": "^[a-z]{3}"}
{"prompt": "ANSWER IN CAPITALS, NOW, please: ", "pattern": "^[A-Z]{3}"}
`

const (
	withLoRA        = "--lora-rank 16 --lr 1e-3"
	withEveryWeight = "--lora-rank 0 --lr 3e-4"
)

func (c *check) learn(ctx context.Context) {
	c.learnWith(ctx, "", withLoRA)
	c.learnWith(ctx, "", withEveryWeight)
}

// twoCards spreads both stages over the same two devices. XLA divides a CPU into as many as are wanted.
func (c *check) twoCards(ctx context.Context) {
	if c.device != "cpu" && !c.hasTwoCards(ctx) {
		c.printf("skip two cards: fewer are visible")
		return
	}
	c.learnWith(ctx, "--tensor-parallel 2", "--devices 2 "+withEveryWeight)
}

func (c *check) hasTwoCards(ctx context.Context) bool {
	visible, isSet := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	if isSet {
		return strings.Contains(visible, ",")
	}
	var list strings.Builder
	_, _ = c.execute(ctx, "counting the cards", &list, "nvidia-smi", "--list-gpus") // if it fails, it lists none
	return strings.Contains(list.String(), "GPU 1:")
}

func (c *check) learnWith(ctx context.Context, sampleFlags, updateFlags string) {
	const (
		pipeline = `prompts lessons.jsonl --batch 2 --steps 50 | sample -n 64 --max-tokens 4 %s |
			verify --verifier regex | advantage | update %s`
		// A model that ignores the prompt can reach a reward of 0.5.
		wantedReward = 0.85
		stepsInMean  = 5
	)
	c.probeDevice(ctx)
	dir := filepath.Join(c.scratch, "learner")
	err := writeModel(randomModel{Shape: learner, Dir: dir})
	if err == nil {
		err = folder.At(dir).Bytes("lessons.jsonl", []byte(lessons))
	}
	if err != nil {
		c.expect(false, "writing the model: %v", err)
		return
	}
	title := "learning with " + strings.TrimSpace(sampleFlags+" "+updateFlags)
	steps := c.runPipeline(ctx, title, dir, fmt.Sprintf(pipeline, sampleFlags, updateFlags))
	if steps == nil {
		return
	}
	before := meanReward(steps[:1])
	after := meanReward(steps[max(0, len(steps)-stepsInMean):])
	c.expect(after >= wantedReward,
		"the reward went from %.2f to %.2f in %d steps (%g wanted)", before, after, len(steps), wantedReward)
}

func meanReward(steps []stepMetrics) float64 {
	mean := 0.0
	for _, step := range steps {
		mean += step.Reward / float64(len(steps))
	}
	return mean
}

// timedPipeline has about the workload's rows. The reward is the row's number, so that every row has a gradient.
func timedPipeline(w shapes.Workload, updateFlags string) string {
	const steps = 3
	return fmt.Sprintf(`prompts --task arithmetic --batch %d --steps %d | sample -n %d --max-tokens %d |
		advantage --column reward=index | update %s`, w.Groups(), steps, shapes.GroupSize, w.CompletionTokens(), updateFlags)
}

// runTimed is runPipeline, and prints how long the run and each of its steps took.
func (c *check) runTimed(ctx context.Context, title, dir, pipeline string) bool {
	began := time.Now()
	steps := c.runPipeline(ctx, title, dir, pipeline)
	if steps == nil {
		return false
	}
	var times []string
	for _, step := range steps {
		times = append(times, fmt.Sprintf("%.2f", step.Seconds))
	}
	c.printf("     the run took %.1f s, and its steps %s s", time.Since(began).Seconds(), strings.Join(times, ", "))
	return true
}

func (c *check) compile(ctx context.Context) {
	c.eachWorkload(ctx, []shapes.Workload{{Model: shapes.Qwen05B, Rows: 64, Tokens: 256}}, 32, func(t timing) {
		cache := filepath.Join(t.Dir, "programs")
		pipeline := `export RLPIPE_PROGRAM_CACHE=$PWD/programs; ` + timedPipeline(t.Workload, "")
		if !c.runTimed(ctx, fmt.Sprintf("%s, with a cold cache", t.Workload), t.Dir, pipeline) {
			return
		}
		cold := filesUnder(cache)
		c.expect(len(cold) > 0, "the cache now holds %d files", len(cold))
		if !c.runTimed(ctx, fmt.Sprintf("%s, with a warm cache", t.Workload), t.Dir, pipeline) {
			return
		}
		written := 0
		for path, info := range filesUnder(cache) {
			if !os.SameFile(info, cold[path]) { // it is new, or was made again
				written++
			}
		}
		c.expect(written == 0, "the second start compiled %d programs", written)
	})
}

func filesUnder(dir string) map[string]fs.FileInfo {
	files := map[string]fs.FileInfo{}
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error { // a missing folder has no files
		if err == nil && !info.IsDir() {
			files[path] = info
		}
		return err
	})
	return files
}

func (c *check) loop(ctx context.Context) {
	runs := []struct {
		workload shapes.Workload
		flags    string
	}{
		{workload: decodeTarget, flags: "--lora-rank 16"},
		{workload: shapes.Workload{Model: shapes.Qwen05B, Rows: 64, Tokens: 256}, flags: "--lora-rank 0"},
	}
	for _, r := range runs {
		c.eachWorkload(ctx, []shapes.Workload{r.workload}, 32, func(t timing) {
			stop := watchGPUMemory(ctx)
			c.runTimed(ctx, fmt.Sprintf("%s, with %s", t.Workload, r.flags), t.Dir, timedPipeline(t.Workload, r.flags))
			peak := stop()
			if c.device != "cpu" {
				c.printf("     nvidia-smi saw up to %d MiB in use on one card", peak)
			}
		})
	}
}

// watchGPUMemory runs nvidia-smi until stop is called, which returns the most MiB that it reported.
func watchGPUMemory(ctx context.Context) (stop func() int) {
	ctx, cancel := context.WithCancel(ctx)
	result := make(chan int)
	go func() {
		peak := 0
		for ctx.Err() == nil {
			query := exec.CommandContext(ctx, "nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits")
			output, _ := query.Output() // without nvidia-smi the peak is 0
			for _, field := range strings.Fields(string(output)) {
				mebibytes, _ := strconv.Atoi(field)
				peak = max(peak, mebibytes)
			}
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
		result <- peak
	}()
	return func() int {
		cancel()
		return <-result
	}
}
