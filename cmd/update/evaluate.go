package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/rlpipe/rlpipe/internal/child"
	"github.com/rlpipe/rlpipe/internal/cli"
	"github.com/rlpipe/rlpipe/internal/run"
)

// An evaluator runs --eval for each policy that is due.
type evaluator struct {
	*options
	stage *cli.Stage
	// outcomes has the versions that it was run for. One that went well may have left the work to a job.
	outcomes map[int64]error
}

// catchUp goes on after a failure, which should not cost the training. The base model comes first, so
// a command that cannot work fails at once. Finally, each failure gets another try, which is the last.
func (e *evaluator) catchUp(finally bool) error {
	due, err := run.Dir(e.run).Unevaluated(e.saving.EvalEvery)
	for _, version := range due {
		if failure, tried := e.outcomes[version]; tried && (failure == nil || !finally) {
			continue
		}
		failure := e.evaluate(version)
		if e.outcomes[version] = failure; e.stage.Context().Err() != nil {
			return context.Cause(e.stage.Context())
		} else if failure != nil && (finally || version == 0) {
			return fmt.Errorf("--eval failed for policy %d (%w); look for its error above", version, failure)
		} else if failure != nil {
			e.stage.Warnf("--eval failed for policy %d (%v), and will be tried again at the end", version, failure)
		}
	}
	return err
}

func (e *evaluator) evaluate(version int64) error {
	cmd := exec.CommandContext(e.stage.Context(), "bash", "-o", "pipefail", "-c", e.eval)
	cmd.Env = append(os.Environ(), "RLPIPE_MODEL=", "RLPIPE_RUN="+e.run, fmt.Sprint("RLPIPE_POLICY=", version))
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = os.Stderr, os.Stderr, time.Second
	group, err := child.Start(cmd)
	if err != nil {
		return err
	}
	defer group.Close()
	return cmd.Wait()
}
