package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/sys/child"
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
	if e.saving.EvalEvery <= 0 {
		return nil
	}
	dir := run.Dir(e.run)
	id, err := dir.UseEvalCommand(e.eval)
	if err != nil {
		return err
	}
	triedNow := map[int64]bool{}
	for {
		// A result can change what is due, as when it is the first of a new benchmark.
		due, err := dir.Unevaluated(e.saving.EvalEvery)
		if err != nil {
			return err
		}
		due = slices.DeleteFunc(due, func(version int64) bool {
			failure, tried := e.outcomes[version]
			return triedNow[version] || tried && (failure == nil || !finally)
		})
		if len(due) == 0 {
			return nil
		}
		version := due[0]
		failure := e.evaluate(version, id)
		triedNow[version] = true
		e.outcomes[version] = failure
		switch {
		case e.stage.Context().Err() != nil:
			return context.Cause(e.stage.Context())
		case failure != nil && (finally || version == 0):
			return fmt.Errorf("--eval failed for policy %d (%w); look for its error above", version, failure)
		case failure != nil:
			e.stage.Warnf("--eval failed for policy %d (%v), and will be tried again at the end", version, failure)
		}
	}
}

func (e *evaluator) evaluate(version int64, id string) error {
	cmd := exec.CommandContext(e.stage.Context(), "bash", "-o", "pipefail", "-c", e.eval)
	cmd.Env = append(os.Environ(), "RLPIPE_MODEL=", "RLPIPE_RUN="+e.run, fmt.Sprint("RLPIPE_POLICY=", version))
	cmd.Env = append(cmd.Env, run.EvalVariable+"="+id)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = os.Stderr, os.Stderr, time.Second
	group, err := child.Start(cmd)
	if err != nil {
		return err
	}
	defer group.Close()
	return cmd.Wait()
}
