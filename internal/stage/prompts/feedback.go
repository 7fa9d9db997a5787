package prompts

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/dataset"
	"github.com/rlpipe/rlpipe/internal/run"
)

// A feedback passes the rollouts that a run has stored to a curriculum.
type feedback struct {
	curriculum    dataset.Curriculum
	dir           run.Dir
	waiter        *run.Waiter
	observedSteps int64
}

// catchUp waits until the run has a policy version, and passes the curriculum the rollouts of all the steps before that
// version. It passes no later steps even if they exist, so that a step's prompts depend neither on timing nor on a
// resume.
func (f *feedback) catchUp(ctx context.Context, version int64, note func(string)) error {
	_, err := f.waiter.Wait(ctx, version, note)
	if err != nil && !errors.Is(err, run.ErrPruned) { // only the rollouts are needed, and not the weights
		return err
	}
	for ; f.observedSteps < version; f.observedSteps++ {
		if err := observeFile(f.curriculum, f.dir.Rollouts(f.observedSteps)); err != nil {
			return err
		}
	}
	return nil
}

// observeFile passes the stored rollouts of one step to a curriculum. The file may have no rows.
func observeFile(curriculum dataset.Curriculum, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader := format.NewReader(file, path)
	defer reader.Close()
	rollouts, err := format.NewStepReader(reader).Next()
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err != nil {
		return err
	}
	return dataset.ObserveStep(curriculum, rollouts)
}
