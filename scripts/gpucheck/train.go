package main

// This file times training.

import (
	"context"
	"fmt"
	"time"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// A training takes steps on a workload with update's default settings.
type training struct {
	trainer   *train.Trainer
	objective *policyGradient
}

func (t timing) newTraining(m *model.Model) (training, error) {
	w := t.Workload
	rows := make([]row, w.Rows)
	for i := range rows {
		rows[i] = row{
			Prompt:     t.promptOf(i),
			Completion: randomTokens(fmt.Sprint("completion ", i), w.CompletionTokens(), 0, w.Model.Vocab),
			Advantage:  1 / float64(w.Rows*w.CompletionTokens()),
		}
	}
	optimizer, err := train.Optimizers.New("adamw")
	if err != nil {
		return training{}, err
	}
	settings := train.Settings{
		Optimizer:   optimizer,
		MaxGradNorm: 1,
		BatchTokens: train.DefaultBatchTokens(m.Runtime, m.Config),
	}
	trainer, err := train.New(m, settings)
	return training{trainer: trainer, objective: newPolicyGradient(rows, 0)}, err
}

// step returns when the device has finished.
func (t training) step() (seconds, gradNorm float64, err error) {
	const lr = 1e-5
	began := time.Now()
	outcome, err := t.trainer.Update(context.Background(), t.objective, lr)
	if err == nil {
		err = t.trainer.Model.Device.Wait()
	}
	return time.Since(began).Seconds(), outcome.GradNorm, err
}

func timeTraining(t timing) error {
	const timedSteps = 2
	runtime, err := openRuntime("bf16")
	if err != nil {
		return err
	}
	device, err := measurePeaks(runtime, t.Small)
	if err != nil {
		return err
	}
	m, err := t.load(runtime, true)
	if err != nil {
		return err
	}
	if err := newLoRA(m.Config).Save(folder.At(t.Dir).Under(adapterDir), m.Config, adapter.Base{Name: t.Dir}); err != nil {
		return err
	}
	work, err := t.newTraining(m)
	if err != nil {
		return err
	}

	seconds, gradNorm, err := work.step()
	if err != nil {
		return err
	}
	fmt.Printf("     compiling and the first step took %.1f s, in micro-batches of %d\n",
		seconds, work.trainer.BatchTokens)
	w := t.Workload
	measured := measurement{
		Rows:     w.Rows,
		Roofline: w.TrainFLOPs() / device.FLOPs,
		Examples: work.objective.rows,
		LogProbs: work.objective.logProbs[w.Rows-1],
		GradNorm: gradNorm,
	}
	for range timedSteps {
		if seconds, _, err = work.step(); err != nil {
			return err
		}
		fmt.Printf("     a step took %.2f s\n", seconds)
		measured.Seconds += seconds / timedSteps
	}

	printProgramCounts(m)
	// Each row counts with its prompt, as it does for a trainer that shares none.
	tokensPerSecond := float64(w.Rows*w.Tokens) / measured.Seconds
	fmt.Printf("rlpipe: %.2f s a step, %.0f tokens/s, %.0f%% of the roofline\n",
		measured.Seconds, tokensPerSecond, 100*measured.Roofline/measured.Seconds)
	if t.HasTarget {
		printTarget(tokensPerSecond >= targetTokensPerSecond,
			"Qwen3-0.6B trains on rows of 16k at %.0f tokens/s, of %d wanted", tokensPerSecond, targetTokensPerSecond)
	}
	return t.save(measured)
}
