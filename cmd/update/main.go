// Command update trains on rollouts with advantages, and writes the run directory.
package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/data/query"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

type options struct {
	model, run, device, dtype               string
	loss, aggregate, optimizer, schedule    string
	klTerm, importance, batching, procedure string
	templateArgs, eval                      string
	lr, alpha, kl, entropyBonus             float64
	rank, devices                           int
	where                                   []string
	tests                                   []query.Test
	warmup                                  int64
	list, allowChanges                      bool
	soft                                    model.Soft       // of the adapter that the run starts from
	kinds                                   map[string]*kind // by how they are written
	train                                   train.Settings
	saving                                  run.Saving
}

func main() {
	var o options
	cli.Main(cli.Command{
		Name:    "update",
		Summary: "train on rollouts with advantages",
		Description: "Takes one gradient step for each step of its input, and writes the new weights, the metrics and the rollouts " +
			"to the run directory. Run the same command again to continue a run.",
		Example:  "prompts train.jsonl --steps 30 | sample -n 8 | verify | advantage | update --lr 2e-4",
		NoOutput: true, Graceful: true,
		Flags: []*cli.Flag{
			cli.ModelFlag(&o.model), cli.RunFlag(&o.run),
			cli.String(&o.loss, "loss", "clip", "the policy loss, as `NAME[:key=value,...]`"),
			cli.Choice(&o.aggregate, "aggregate", "", "how token losses add up (default: the loss's own)", slices.Sorted(maps.Keys(loss.Aggregations))...),
			cli.Strings(&o.where, "where", "train only on the rows that pass `TEST`, such as role=X; may be repeated").Fixed(),
			cli.Float(&o.kl, "kl", 0, "add `BETA` times the KL divergence from the base policy").Min(0),
			cli.String(&o.klTerm, "kl-term", "k3", "how that divergence is estimated, by `NAME`"),
			cli.Float(&o.entropyBonus, "entropy-bonus", 0, "take `SHARE` times the entropy off each token's loss").Min(-1e6).Max(1e6),
			cli.String(&o.importance, "importance", "auto", "correct for the sampler's log-probabilities, as `NAME[:key=value,...]`; auto truncates in steps from an older policy"),
			cli.Float(&o.lr, "lr", 0, "the learning `RATE` (default: 1e-5 for LoRA, else 1e-6)").Min(0),
			cli.Choice(&o.schedule, "schedule", "constant", "how the rate falls over the planned steps", slices.Sorted(maps.Keys(train.Schedules))...),
			cli.Int(&o.warmup, "warmup", 0, "raise the rate from 0 over `N` steps").Min(0),
			cli.Int(&o.rank, "lora-rank", 16, "the adapter's `RANK`; 0 trains every weight").Min(0).Max(4096),
			cli.Float(&o.alpha, "lora-alpha", 0, "scale the adapter by `ALPHA` over the rank (default: twice the rank)").Min(1e-9),
			cli.String(&o.optimizer, "optimizer", "adamw", "adamw or sgd, as `NAME[:key=value,...]`"),
			cli.Float(&o.train.WeightDecay, "weight-decay", 0, "shrink matrices by `SHARE` times the rate at each update").Min(0),
			cli.Float(&o.train.MaxGradNorm, "max-grad-norm", 1, "clip the gradient to this `NORM`; 0 is off").Min(0),
			cli.Int(&o.train.Minibatches, "minibatches", 1, "cut each step into `N` updates").Min(1),
			cli.Choice(&o.batching, "batching", "groups", "how rows are dealt to those updates", slices.Sorted(maps.Keys(train.Batchings))...),
			cli.Int(&o.train.Passes, "passes", 1, "go through each step's mini-batches `N` times").Min(1).Max(1000),
			cli.String(&o.procedure, "procedure", "plain", "what happens around each update, as `NAME[:key=value,...]`"),
			cli.Float(&o.train.Momentum, "ema", 0, "keep a moving average of the weights for score --ema, with this `MOMENTUM` at each step").Min(0).Max(1),
			cli.Int(&o.train.BatchTokens, "max-batch-tokens", 0, "pass `N` tokens through the model at once; changes only memory and speed (default: by the memory at hand)").Min(1),
			cli.Int(&o.saving.SaveEvery, "save-every", 1, "write a checkpoint every `N` steps").Min(1),
			cli.Int(&o.saving.KeepLast, "keep-last", 0, "keep the `N` newest policies (default: 10 adapters and up to 20 older ones, or 2 whole models)").Min(1),
			cli.Int(&o.saving.KeepEvery, "keep-every", 0, "also keep every `N`th policy").Min(1),
			cli.String(&o.eval, "eval", "", "run the shell command `CMD`, with RLPIPE_POLICY set, for the base model, every --eval-every policies and the last").
				Once("to run two commands, write --eval 'A && B'"),
			cli.Int(&o.saving.EvalEvery, "eval-every", 0, "the `N` for --eval (default: 10)").Min(1),
			cli.Int(&o.devices, "devices", 1, "split each step, and the trained weights, over `N` devices of this machine").Min(1).Max(64),
			cli.AllowChangesFlag(&o.allowChanges),
			cli.String(&o.templateArgs, "template-args", "", "a `JSON` object of variables for the chat template, for rows without prompt_tokens"),
			cli.SeedFlag(&o.train.Seed), cli.DeviceFlag(&o.device), cli.DTypeFlag(&o.dtype),
			cli.Bool(&o.list, "list", "list the losses and the other methods with their settings, and exit").Unrecorded(),
		},
		Run: func(s *cli.Stage) error {
			if o.list {
				return listMethods()
			}
			var err error
			if o.tests, err = query.ParseTests(o.where); err != nil {
				return cli.Usagef("--where %w", err)
			}
			if err := o.resolve(s); err != nil {
				return err
			}
			return updateAll(s, &o)
		},
	})
}

func updateAll(s *cli.Stage, o *options) error {
	evaluations := evaluator{o, s, map[int64]error{}}
	rows, err := s.NextStep()
	if errors.Is(err, io.EOF) {
		if err := checkFinished(s, o); err != nil {
			return err
		}
		return evaluations.catchUp(true)
	} else if err != nil {
		return err
	}
	u, err := begin(s, o, rows)
	if err != nil {
		return err
	}
	defer u.run.Close()
	var last *format.Batch
	evaluate := func() error { return u.clock.without(func() error { return evaluations.catchUp(false) }) }
	for err = evaluate(); err == nil; {
		if err = u.step(rows); err == nil {
			last, err = rows, evaluate()
		}
		if err == nil {
			rows, err = s.NextStep()
		}
	}
	if saveErr := u.saveIfSound(); saveErr != nil {
		return saveErr
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if at, _ := readPlace(last); s.Live() && !at.last && u.run.Next() < at.steps {
		return fmt.Errorf("the input ended after %d of %d steps; run the same command again to go on", u.run.Next(), at.steps)
	}
	if err := u.run.Done(); err != nil {
		return err
	}
	return evaluations.catchUp(true)
}
