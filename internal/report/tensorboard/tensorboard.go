// Package tensorboard writes a run's metrics as TensorBoard's event files.
package tensorboard

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rlpipe/rlpipe/internal/run"
)

// fileName has the form that TensorBoard looks for. It never changes, so that a second call extends the same file.
const fileName = "events.out.tfevents.0.rlpipe"

// Write brings the event files in folder up to date with a run.
// Training step n, counted from 0, is shown as step n+1, which is the version of the policy that it produced.
func Write(dir run.Dir, folder string) error {
	steps, err := dir.Metrics()
	if err != nil {
		return err
	}
	benchmarks, err := dir.Series()
	if err != nil {
		return err
	}
	if err := updateFile(folder, trainingEvents(dir, steps)); err != nil {
		return err
	}
	// TensorBoard follows only the last file of a folder, so each benchmark needs a folder of its own.
	for _, series := range benchmarks {
		name := "eval"
		if series.Number > 1 {
			name = fmt.Sprintf("eval-%d", series.Number)
		}
		if err := updateFile(filepath.Join(folder, name), benchmarkEvents(dir, series, name)); err != nil {
			return err
		}
	}
	return nil
}

func trainingEvents(dir run.Dir, steps []map[string]float64) []byte {
	file := newEventFile(wallTime(dir, 0))
	for _, metrics := range steps {
		policy := int64(metrics["step"]) + 1
		delete(metrics, "step")
		file = appendScalars(file, wallTime(dir, policy), policy, "train/", metrics)
	}
	return file
}

func benchmarkEvents(dir run.Dir, series run.Series, name string) []byte {
	file := newEventFile(wallTime(dir, 0))
	for _, results := range series.Results {
		metrics := map[string]float64{}
		for _, result := range results {
			metrics[result.Metric] = *result.Value
		}
		policy := results[0].Policy
		file = appendScalars(file, wallTime(dir, policy), policy, name+"/", metrics)
	}
	return file
}

// wallTime returns when a policy was made, in seconds since 1970, or 0 if that is not known.
// It is the time at which the rollouts of the step that made the policy were written.
func wallTime(dir run.Dir, policy int64) float64 {
	info, err := os.Stat(dir.Rollouts(max(0, policy-1)))
	if err != nil {
		return 0
	}
	return float64(info.ModTime().UnixMilli()) / float64(time.Second/time.Millisecond)
}

// updateFile makes the event file in folder hold events. It appends instead of rewriting where possible,
// because a running TensorBoard goes on reading from where it stopped.
func updateFile(folder string, events []byte) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	path := filepath.Join(folder, fileName)
	old, err := os.ReadFile(path)
	if err != nil || !bytes.HasPrefix(events, old) {
		return os.WriteFile(path, events, 0o666)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(events[len(old):])
	return errors.Join(err, file.Close())
}
