package cli

// This file gets each stage's fixed settings to where they are compared with the run's.
//
// They travel to update in the stream's metadata, or in a column where the format has none. For a
// finished run prompts writes a stream without rows, which each stage passes on with its settings.
// Text without rows carries nothing, so around it the stages compare their settings themselves.

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/run"
)

// finishedKey is the setting of prompts that says that its run has all the steps that were asked for.
const finishedKey = "finished"

// RunAbsentKey is the setting of sample that says that it was given a run which did not exist.
const RunAbsentKey = "run-absent"

// FixedSettings returns those of a stage's settings that alter a run's mathematics.
func FixedSettings(stage format.Stage) map[string]string {
	fixed := map[string]string{}
	values, _ := stage.Settings[FixedKey].(map[string]any)
	for name, value := range values {
		fixed[name] = fmt.Sprint(value)
	}
	return fixed
}

// carryStages adds the stages' fixed settings to rows that are on their way to a run as text.
func (s *Stage) carryStages(rows *format.Batch) (*format.Batch, error) {
	asText := s.output.options.Format == format.JSONL || s.output.options.Format == format.CSV
	if !asText || !rows.Has(format.Step.Name()) || !rows.Has(format.StepRows.Name()) {
		return rows, nil
	}
	var carried []format.Stage
	feedsRun := false
	for _, stage := range s.Stages() {
		if stage.Name == "update" { // these are a run's stored rollouts
			return rows, nil
		}
		dir, _ := stage.Settings["run"].(string)
		feedsRun = feedsRun || dir != "" || stage.Settings[run.ViaText] != nil
		if fixed := stage.Settings[FixedKey]; fixed != nil {
			carried = append(carried, format.Stage{Name: stage.Name, Settings: map[string]any{FixedKey: fixed, run.ViaText: true}})
		}
	}
	if !feedsRun || carried == nil {
		return rows, nil
	}
	return rows.WithStagesColumn(carried)
}

// Finished is for prompts to call in place of writing steps, when the run has them all.
func (s *Stage) Finished() {
	s.Record(finishedKey, true)
	if s.writesArrow() && isPipe(s.output.file) {
		s.input.valid.Store(true) // so the output is a stream without rows
	}
}

func (s *Stage) writesArrow() bool {
	return s.output.options.Format == "" || s.output.options.Format == format.Arrow
}

// FinishedRun returns the run that the pipeline feeds, if the input had no rows because that run
// is finished. Otherwise it is empty.
func (s *Stage) FinishedRun() run.Dir {
	for _, stage := range s.Stages() {
		if stage.Settings[finishedKey] == true {
			dir, _ := stage.Settings["run"].(string)
			return run.Dir(dir)
		}
	}
	// Zero bytes may also mean that a stage has failed, in a pipeline that has nothing to do with the run.
	if dir := s.runDir(); s.input.zeroBytes.Load() && dir != "" && dir.FinishedViaText() {
		return dir
	}
	return ""
}

// runDir is --run, or the variable for a stage that has no such flag.
func (s *Stage) runDir() run.Dir {
	dir := os.Getenv("RLPIPE_RUN")
	if f := s.flag("run"); f != nil {
		dir, _ = f.get().(string)
	}
	return run.Dir(dir)
}

// checkFinishedRun compares the settings that will not reach update.
func (s *Stage) checkFinishedRun() error {
	reachUpdate := s.writesArrow() && !s.input.zeroBytes.Load()
	if reachUpdate || s.command.NoOutput || s.WritesTable() {
		return nil
	}
	dir := s.FinishedRun()
	allowed, _ := strconv.ParseBool(os.Getenv("RLPIPE_ALLOW_CHANGES"))
	if dir == "" || allowed {
		return nil
	}
	for _, stage := range s.Stages() {
		if err := dir.CheckStage(stage.Name, FixedSettings(stage)); err != nil {
			return err
		}
	}
	return nil
}

// AdoptIfFinished is for a stage that starts a child pipeline at its first row. For a finished run it
// gives the child a stream without rows, to learn the child's settings. No model is loaded for that.
func (s *Stage) AdoptIfFinished(script string) error {
	dir := s.FinishedRun()
	if dir == "" {
		return nil
	}
	var input bytes.Buffer
	prompts := format.Stage{Name: "prompts", Settings: map[string]any{finishedKey: true, "run": string(dir)}}
	if err := format.NewWriter(&input, format.Options{Stages: []format.Stage{prompts}}).Close(); err != nil {
		return err
	}
	cmd := exec.CommandContext(s.ctx, "bash", "-o", "pipefail", "-c", script)
	cmd.Stdin = &input
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("the pipeline %q failed: %w", script, err)
	}
	reader := format.NewReader(bytes.NewReader(output), "the pipeline's output")
	defer reader.Close()
	if _, err := reader.Next(); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, format.ErrEmpty) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.adopted = slices.DeleteFunc(reader.Stages(), func(stage format.Stage) bool { return stage.Settings[finishedKey] == true })
	return nil
}
