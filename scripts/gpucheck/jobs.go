package main

// This file lets a step run a function of this program in a process of its own.

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// jobFlag starts the command line of a job. The job's name follows, and then its argument as JSON.
const jobFlag = "--job"

var jobs = map[string]func(argument string) error{
	"plain":   job(checkPlainForms),
	"peaks":   job(printPeaks),
	"kernels": job(checkKernels),
	"model":   job(writeModel),
	"store":   job(storeExpected),
	"agree":   job(agree),
	"decode":  job(timeDecoding),
	"train":   job(timeTraining),
	"profile": job(profile),
}

func job[T any](work func(T) error) func(string) error {
	return func(text string) error {
		var argument T
		if err := json.Unmarshal([]byte(text), &argument); err != nil {
			return err
		}
		return work(argument)
	}
}

// runJob returns the exit status.
func runJob(args []string) int {
	if len(args) != 2 || jobs[args[0]] == nil {
		fmt.Fprintf(os.Stderr, "%s takes the name of a job, and its argument\n", jobFlag)
		return 2
	}
	if err := jobs[args[0]](args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// jobCommand returns the command line of a job.
func (c *check) jobCommand(name string, argument any) []string {
	text, _ := json.Marshal(argument) // the arguments are numbers and strings
	return []string{filepath.Join(c.root, "bin", "gpucheck"), jobFlag, name, string(text)}
}

// job runs a job as a step.
func (c *check) job(ctx context.Context, title, name string, argument any) bool {
	return c.step(ctx, title, c.jobCommand(name, argument)...)
}

// openRuntime opens the device that the check was given. It takes a GPU's memory as it needs it, as update does.
func openRuntime(dtype string) (model.Runtime, error) { return openReserving(dtype, 0) }

// openReserving takes a share of a GPU's memory at once, as sample does.
func openReserving(dtype string, share float64) (model.Runtime, error) {
	const devices = 1
	name := os.Getenv("RLPIPE_DEVICE")
	memory, err := xla.GPUMemory(name, devices)
	if err != nil {
		return model.Runtime{}, err
	}
	device, err := xla.OpenReserving(name, devices, int(share*float64(memory)))
	if err != nil {
		return model.Runtime{}, err
	}
	runtime, err := model.RuntimeOn(device, dtype)
	if err == nil {
		fmt.Printf("     on %s\n", runtime)
	}
	return runtime, err
}
