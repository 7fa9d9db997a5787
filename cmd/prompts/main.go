// Prompts reads a data set, or generates a task, and writes prompt rows cut into steps.
package main

import (
	"github.com/rlpipe/rlpipe/internal/data/dataset"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// Far above real use, and small enough that no position overflows.
const (
	maxSteps  = 1e9
	maxEpochs = 1e6
	maxBatch  = 1e6
)

type settings struct {
	plan                       dataset.Plan
	layout                     dataset.Options
	step                       int64
	holdout                    float64
	weights                    string
	limit                      int
	template, task, split, run string
	curriculum                 string
	learnt                     int64       // the steps whose rollouts the curriculum has seen
	waiter                     *run.Waiter // for the policies of those steps
	list                       bool
}

func main() {
	var c settings
	cli.Main(cli.Command{
		Name:    "prompts",
		Summary: "turn a data set into prompt rows, cut into steps",
		Description: `With --steps, --epochs or --step it feeds a training run, and resumes where the run stands.
Without them it writes every row once, in file order, and ignores the run.`,
		Example: `prompts train.jsonl --batch 8 --steps 30 | sample -n 8 | verify | advantage | update
prompts quiz.csv --split test | sample | verify | rlpipe eval
prompts --task arithmetic --split test | sample | verify | rlpipe eval`,
		Flags: []*cli.Flag{
			cli.Int(&c.plan.Steps, "steps", 0, "plan `N` steps").Min(1).Max(maxSteps),
			cli.Float(&c.plan.Epochs, "epochs", 0, "plan `E` passes over the data").Min(0).Max(maxEpochs),
			cli.Int(&c.plan.Batch, "batch", 8, "`N` prompts a step").Min(1).Max(maxBatch).Fixed(),
			cli.Int(&c.plan.Lag, "lag", 0, "sample each step from weights that are `N` steps old").Min(0).Fixed(),
			cli.Int(&c.step, "step", 0, "write step `S` alone; steps count from 0").Min(0).Max(maxSteps),
			cli.Bool(&c.plan.NoShuffle, "no-shuffle", "keep the file's order in every epoch").Fixed(),
			cli.String(&c.curriculum, "curriculum", "", "draw prompts by how the run does on them, as `NAME`[:key=value,...]"),
			cli.Int(&c.limit, "limit", 0, "use only the first `N` rows of the data").Min(1),
			cli.String(&c.template, "template", "", "build each question from `TEXT`, with {question} or any {column} in it").Fixed(),
			cli.String(&c.layout.System, "system", "", "start each chat with the system message `TEXT`").Fixed(),
			cli.Bool(&c.layout.Raw, "raw", "keep questions as text, with no chat template").Fixed(),
			cli.Bool(&c.layout.Demonstrations, "demonstrations", "give each row the data's own reply as its completion, for update --loss sft").Fixed(),
			cli.String(&c.layout.Verifier, "verifier", "", "have verify check every row with `NAME`").Fixed().
				Once("to add verifiers up, write --verifier 'A + B'"),
			cli.String(&c.task, "task", "", "generate problems instead of reading them, as `NAME`[:key=value,...]; --list names them").
				Once("to mix tasks, save each with -o FILE and name the files"),
			cli.Choice(&c.split, "split", "train", "which `PART` of a task or a folder; of a file, if this is given, with --holdout of it as test", "train", "test"),
			cli.Float(&c.holdout, "holdout", 0.1, "the `SHARE` of a file's questions that --split holds out").Min(1e-6).Max(0.999),
			cli.String(&c.weights, "weights", "", "mix the files in these `PROPORTIONS`, such as 3,1").Fixed(),
			cli.Bool(&c.layout.DecimalComma, "decimal-comma", "read an answer such as 1.234,5 as 1234.5").Fixed(),
			cli.Bool(&c.list, "list", "list the tasks and curricula, with their settings").Unrecorded(),
			cli.SeedFlag(&c.plan.Seed).Fixed(),
			cli.RunFlag(&c.run),
		},
		Run: c.write,
	})
}
