package main

// This file profiles decoding and training: first by program, and then by kernel if the plugin can.

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

// maxTraceBytes bounds a trace's file, so that the results can be sent.
const maxTraceBytes = 15 << 20

// A profiling is the argument of the job that profiles a workload.
type profiling struct {
	Timing    timing
	Training  bool
	TracePath string
}

func (c *check) profile(ctx context.Context) {
	for _, w := range []shapes.Workload{decodeTarget, trainTarget} {
		work := "decode"
		if w == trainTarget {
			work = "train"
		}
		c.eachWorkload(ctx, []shapes.Workload{w}, 256, func(t timing) {
			p := profiling{Timing: t, Training: w == trainTarget, TracePath: filepath.Join(c.out, work+".xplane.pb.gz")}
			c.job(ctx, fmt.Sprintf("profile of %s %s", work, t.Workload), "profile", p)
		})
	}
}

// A recorder starts to record the device's work. Stop ends that, and prints what it found.
type recorder func(device *xla.Device) (stop func() error, err error)

func profile(p profiling) error {
	runtime, err := openRuntime("bf16")
	if err != nil {
		return err
	}
	m, err := p.Timing.load(runtime, p.Training)
	if err != nil {
		return err
	}
	recorders := []recorder{recordPrograms, p.recordKernels} // the first survives a crash of NVIDIA's profiler
	if p.Training {
		return p.Timing.recordTraining(m, recorders)
	}
	return p.Timing.recordDecoding(m, recorders)
}

// recordTraining gives each recorder one step, after a step that compiles.
func (t timing) recordTraining(m *model.Model, recorders []recorder) error {
	work, err := t.newTraining(m)
	if err != nil {
		return err
	}
	if _, _, err := work.step(); err != nil {
		return err
	}
	for _, start := range recorders {
		stop, err := start(m.Device)
		if err != nil {
			return err
		}
		_, _, err = work.step()
		if err := errors.Join(err, stop()); err != nil {
			return err
		}
	}
	return nil
}

// recordDecoding gives each recorder two laps, from the middle of the completions on.
func (t timing) recordDecoding(m *model.Model, recorders []recorder) error {
	const recordedTokens = 2 * lapTokens
	next := t.Workload.CompletionTokens() / 2
	stop := func() error { return nil }
	var failed error
	_, err := t.decode(m, func(completed int) bool {
		if completed < next {
			return true
		}
		failed = stop()
		if failed != nil || len(recorders) == 0 {
			return false
		}
		next = completed + recordedTokens
		fmt.Printf("\nTokens %d to %d:", completed, next)
		stop, failed = recorders[0](m.Device)
		recorders = recorders[1:]
		return failed == nil
	})
	return errors.Join(err, failed)
}

func recordPrograms(device *xla.Device) (stop func() error, err error) {
	var events []event
	names := map[*xla.Program]string{}
	began := time.Now()
	err = device.TimePrograms(func(program *xla.Program, start, end time.Time) {
		if names[program] == "" {
			names[program] = fmt.Sprintf("#%d %s", len(names)+1, program)
		}
		events = append(events, event{name: names[program], start: start.Sub(began), end: end.Sub(began)})
	})
	return func() error {
		fmt.Println("\nBy program, with the host waiting for each:")
		return errors.Join(device.TimePrograms(nil), printTimeline(os.Stdout, events))
	}, err
}

func (p profiling) recordKernels(device *xla.Device) (stop func() error, err error) {
	stopTrace, err := device.StartTrace()
	if errors.Is(err, xla.ErrNoProfiler) {
		fmt.Println("\nskip the profile by kernel:", err)
		return func() error { return nil }, nil
	}
	return func() error {
		trace, err := stopTrace()
		if err != nil {
			return err
		}
		saveErr := saveTrace(p.TracePath, trace)
		events, remarks, err := readTrace(trace)
		if err != nil {
			return errors.Join(saveErr, err)
		}
		fmt.Println("\nBy kernel:")
		for _, remark := range remarks {
			fmt.Println("the profiler says:", remark)
		}
		return errors.Join(saveErr, printTimeline(os.Stdout, events))
	}, err
}

func saveTrace(path string, trace []byte) error {
	err := folder.At(filepath.Dir(path))(filepath.Base(path), func(w io.Writer) error {
		packer := gzip.NewWriter(w)
		_, err := packer.Write(trace)
		return errors.Join(err, packer.Close())
	})
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil || info.Size() <= maxTraceBytes {
		return err
	}
	fmt.Printf("\nThe trace has %d MiB, and is not kept.\n", info.Size()>>20)
	return os.Remove(path)
}
