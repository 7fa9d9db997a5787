package main

// This file has the table of training on many cards: its memory, and the bytes of its collectives.

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/scripts/gpucompile/hlo"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

const cardsPerHost = 8

// A job is one line of the table. It takes a step on 512 rows of 4k.
type job struct {
	model       shapes.Model
	hosts       int
	everyWeight bool // otherwise it trains a LoRA
}

var jobs = []job{
	{model: shapes.Qwen7B, hosts: 1, everyWeight: true},
	{model: shapes.Qwen32B, hosts: 2, everyWeight: true},
	{model: shapes.Qwen7B, hosts: 2},
	{model: shapes.Qwen32B, hosts: 1},
}

func (r *report) ranks() {
	fmt.Println("| Model | Trains | Cards | Peak GB | Tokens in a micro-batch | Micro-batches on a card | " +
		"All-gather GB | Reduce-scatter GB | All-reduce GB | Programs |\n" + strings.Repeat("|---", 10) + "|")
	for _, j := range jobs {
		for _, w := range r.selected([]shapes.Workload{{Model: j.model, Rows: 512, Tokens: 4096}}) {
			r.measureJob(j, w)
		}
	}
}

func (r *report) measureJob(j job, w shapes.Workload) {
	runtime := r.runtimeOn(r.open(j.hosts, cardsPerHost))
	m, batchTokens := j.load(runtime)
	_, _, programsBefore := runtime.Device.OfflineUse()
	trainer := must(train.New(m, train.Settings{Optimizer: must(train.Optimizers.New("adamw")), BatchTokens: batchTokens}))
	sent := &collectives{recorder: r.recorder, runs: map[*xla.Program]int{}}
	runtime.Device.Observe(sent)
	objective := &countedLikelihood{likelihood: examples(w)}
	must(trainer.Update(context.Background(), objective, 1e-6))
	cards := j.hosts * cardsPerHost
	gathered := sent.gigabytes("all-gather")
	scattered := sent.gigabytes("reduce-scatter") * float64(cards) // each card gets only its shard of the sum
	reduced := sent.gigabytes("all-reduce")

	target := "LoRA"
	if j.everyWeight {
		target = "every weight"
		// A KL term needs the reference beside all that, and saving gathers each tensor.
		trainer.Reference = must(runtime.ZeroShards(m.Config, g.BF16))
		oneRound := objective.microBatches[:cards]
		how := train.Scoring{BatchTokens: batchTokens}
		discard := func(*train.Example, train.Scores) {}
		check(trainer.Score(context.Background(), trainer.Reference, slices.Concat(oneRound...), how, discard))
		must(trainer.Update(context.Background(), likelihood(slices.Concat(oneRound...)), 1e-6))
		must(trainer.Read(m.Embedding.Name + model.WeightSuffix))
		trainer.Reference.Free()
	}
	trainer.Free()
	m.Free()

	peak, live, programs := runtime.Device.OfflineUse()
	rounds := (len(objective.microBatches) + cards - 1) / cards
	fmt.Printf("| %s | %s | %d × %d | %.1f | %d | %d | %.1f | %.1f | %.2f | %d |\n",
		j.model.Name, target, j.hosts, cardsPerHost, float64(peak)/1e9, batchTokens, rounds,
		gathered, scattered, reduced, programs-programsBefore)
	r.require(peak <= h100Memory*9/10, "%s, %s on %d cards: it does not fit", j.model.Name, target, cards)
	r.require(scattered+reduced > 0, "%s, %s on %d cards: no gradient is summed", j.model.Name, target, cards)
	r.require(live == 0, "%s, %s on %d cards: it leaks %d bytes", j.model.Name, target, cards, live)
}

// load places the model as update does, and returns the default size of a micro-batch.
func (j job) load(runtime model.Runtime) (m *model.Model, batchTokens int) {
	config := j.model.Config()
	switch {
	case j.everyWeight:
		m = must(runtime.Zeros(config, true))
	case train.ShouldShardFrozen(runtime, config):
		m = must(runtime.ZeroShards(config, g.BF16))
		check(adapter.NewLoRA(config, 16, 32, 0).AttachTo(m, trained))
	default:
		return withLoRA(runtime, j.model, trained), train.DefaultBatchTokens(runtime, config)
	}
	return m, train.ShardedBatchTokens(runtime, config, j.everyWeight)
}

// A countedLikelihood remembers how its examples were packed.
type countedLikelihood struct {
	likelihood
	microBatches [][]*train.Example
}

func (c *countedLikelihood) Prepare(_ context.Context, microBatches [][]*train.Example) error {
	c.microBatches = microBatches
	return nil
}

// collectives counts the runs of each program, in order to add up the collectives in its optimised text.
type collectives struct {
	*recorder
	runs map[*xla.Program]int
}

// Ran implements [xla.Observer].
func (c *collectives) Ran(program *xla.Program, _ any, _ map[string]*xla.Buffer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs[program]++
}

// gigabytes returns the size of the results of one kind of collective, in all runs so far.
func (c *collectives) gigabytes(opcode string) float64 {
	bytes := 0
	for program, runs := range c.runs {
		bytes += runs * must(hlo.Parse(c.texts[program])).ResultBytes(opcode)
	}
	return float64(bytes) / 1e9
}
