package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

func listMethods() error {
	return errors.Join(loss.Losses.List(os.Stdout), loss.KLs.ListUnder(os.Stdout, "--kl-term"), loss.Corrections.ListUnder(os.Stdout, "--importance"),
		train.Optimizers.ListUnder(os.Stdout, "--optimizer"), train.Procedures.ListUnder(os.Stdout, "--procedure"))
}

// choose builds the method that spec names, and spells spec out in full. The first failure stays in err.
func choose[T any](table *method.Registry[T], spec *string, err *error) T {
	built, failure := table.New(*spec)
	if failure == nil {
		*spec, failure = table.Canonical(*spec)
	}
	*err = cmp.Or(*err, failure)
	return built
}

// resolve looks up the named methods.
func (o *options) resolve(s *cli.Stage) (err error) {
	written := o.loss // which tells what the user set
	choose(loss.Losses, &o.loss, &err)
	choose(loss.KLs, &o.klTerm, &err)
	if o.importance != "auto" {
		choose(loss.Corrections, &o.importance, &err)
	}
	o.train.Optimizer, o.train.Procedure = choose(train.Optimizers, &o.optimizer, &err), choose(train.Procedures, &o.procedure, &err)
	switch {
	case err != nil:
		return cli.Usagef("%v", err)
	case o.run == "":
		return cli.Usagef("no run directory: give --run or set RLPIPE_RUN")
	}
	main, err := o.kind(written)
	if err != nil {
		return cli.Usagef("%v", err)
	}
	l := main.onPolicy
	for _, idle := range []struct {
		holds bool
		what  string
	}{
		{l.OffPolicyOnly != "" && o.train.Minibatches*o.train.Passes == 1 && !o.train.Procedure.Repeats(), l.OffPolicyOnly + " has no effect with --minibatches 1, where every ratio is 1"},
		{o.rank == 0 && s.Given("lora-alpha"), "--lora-alpha has no effect with --lora-rank 0"},
		{o.eval == "" && s.Given("eval-every"), "--eval-every has no effect without --eval"},
		{o.kl == 0 && s.Given("kl-term"), "--kl-term has no effect with --kl 0"},
		{o.batching == "rows" && o.train.Minibatches == 1, "--batching rows has no effect with --minibatches 1"},
	} {
		if idle.holds {
			s.Warnf("%s", idle.what)
		}
	}
	o.aggregate = cmp.Or(o.aggregate, l.Aggregate)
	o.train.Loss, o.train.Aggregation, o.train.Batching = l, loss.Aggregations[o.aggregate], train.Batchings[o.batching]
	if o.saving.EvalEvery = cmp.Or(o.saving.EvalEvery, 10); o.eval == "" {
		o.saving.EvalEvery = 0
	}
	return nil
}

// mathematics is the settings that a run must keep.
func (o *options) mathematics() map[string]string {
	fixed := map[string]string{}
	for flag, value := range map[string]any{
		"loss": o.loss, "aggregate": o.aggregate, "kl": o.kl, "kl-term": o.klTerm, "entropy-bonus": o.entropyBonus, "importance": o.importance,
		"lr": o.lr, "schedule": o.schedule, "warmup": o.warmup, "lora-rank": o.rank, "lora-alpha": o.alpha,
		"optimizer": o.optimizer, "procedure": o.procedure, "weight-decay": o.train.WeightDecay, "max-grad-norm": o.train.MaxGradNorm,
		"minibatches": o.train.Minibatches, "batching": o.batching, "passes": o.train.Passes, "ema": o.train.Momentum, "seed": o.train.Seed, "template-args": strconv.Quote(o.templateArgs),
	} {
		fixed["--"+flag] = fmt.Sprint(value)
	}
	if o.soft.Count > 0 {
		delete(fixed, "--lora-rank")
		delete(fixed, "--lora-alpha")
	}
	return fixed
}
