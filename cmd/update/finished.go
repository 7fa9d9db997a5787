package main

import (
	"errors"
	"fmt"

	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// checkFinished is for an input without rows, which is what prompts writes for a finished run.
// It refuses what a resume would, so that a changed command is not answered with the old run.
func checkFinished(s *cli.Stage, o *options) error {
	dir := run.Dir(o.run)
	status, err := dir.Status()
	if err != nil {
		return err
	}
	if !status.Finished() {
		return errors.New("no rows arrived, so nothing was trained; look for an error from a stage before this one")
	}
	u, err := newUpdater(s, o)
	if err != nil {
		return err
	}
	want, err := u.describe(place{numbered: true})
	if err != nil {
		return err
	}
	fromPrompts := want.Stages["prompts"] != nil
	// A stage of the user's may have passed nothing on, also inside a child pipeline.
	want.Partial = !fromPrompts || want.Stages["rounds"] != nil || want.Stages["spread"] != nil
	allowed, err := dir.Check(want)
	for _, change := range allowed {
		s.Warnf("run %s is finished and stays as it is, although %s", dir, change.What)
	}
	if err != nil || fromPrompts || u.source.Info.CameViaText() {
		return err
	}
	// This run's pipeline brings the settings of prompts when all is well.
	if u.source.Info.Stages["prompts"] != nil {
		return fmt.Errorf("no rows and no settings arrived, so run %s stays as it is; look for an error from a stage "+
			"before this one, or for one of your own that does not pass on a stream without rows", dir)
	}
	s.Warnf("no rows and no settings arrived, so run %s stays as it is; if you asked for more steps, look for an error from a stage before this one", dir)
	return nil
}
