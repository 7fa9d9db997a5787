package cli

// This file checks the fixed settings of a pipeline whose run is already finished.
//
// Such a pipeline trains nothing. If it simply succeeded, a user who had changed the reward would take the old
// weights for the result of the new command. So the settings must be compared even though no rows flow:
//
//   - prompts calls Finished, and writes an Arrow stream without rows. Each later stage adds its record to
//     that stream, and update compares them all, as it does on any resume.
//   - A stage that writes text sends zero bytes, and the records end there. That stage, and each one after it,
//     opens the run and compares the records that it has (checkFinishedRun).
//   - A stage that would start a child pipeline at its first row has to ask the child (AdoptIfFinished).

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

// Finished tells the later stages that the run already has all its steps. Prompts calls it instead of writing steps.
func (s *Stage) Finished() {
	s.Record(finishedKey, true)
	if s.writesArrow() && isPipe(s.output.file) {
		s.output.writeEvenIfEmpty.Store(true)
	}
}

func saysFinished(record format.Stage) bool { return record.Settings[finishedKey] == true }

// FinishedRun returns the run that the pipeline feeds, if the input had no rows because that run is finished.
// Otherwise it returns "".
func (s *Stage) FinishedRun() run.Dir {
	for _, record := range s.Records() {
		if saysFinished(record) {
			return run.Dir(recordedRun(record.Settings))
		}
	}
	// An empty input may also come from a failed stage, in a pipeline that is unrelated to the run. So it counts only
	// if the run is finished and its rows came through JSON Lines or CSV.
	dir := s.runDir()
	if s.input.wasZeroBytes.Load() && dir != "" && dir.FinishedViaText() {
		return dir
	}
	return ""
}

// checkFinishedRun compares the stage records with a finished run, if they will not reach update.
func (s *Stage) checkFinishedRun() error {
	recordsReachUpdate := s.writesArrow() && !s.input.wasZeroBytes.Load()
	endsPipeline := s.command.NoOutput || s.WritesTable()
	if recordsReachUpdate || endsPipeline {
		return nil
	}
	dir := s.FinishedRun()
	changesAllowed, _ := strconv.ParseBool(os.Getenv("RLPIPE_ALLOW_CHANGES"))
	if dir == "" || changesAllowed {
		return nil
	}
	for _, record := range s.Records() {
		if err := dir.CheckStage(record.Name, FixedSettings(record)); err != nil {
			return err
		}
	}
	return nil
}

// AdoptIfFinished is for a stage that starts a child pipeline at its first row, and has received no rows. If the run is
// finished, it runs the child's script on a stream without rows, to learn the child's settings. No model is loaded.
func (s *Stage) AdoptIfFinished(script string) error {
	dir := s.FinishedRun()
	if dir == "" {
		return nil
	}
	records, err := s.recordsOfChild(script, dir)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Drop the placeholder record for prompts that recordsOfChild made. The real record is in s.upstreamRecords.
	s.childRecords = slices.DeleteFunc(records, saysFinished)
	return nil
}

// recordsOfChild feeds script what the prompts command writes for a finished run,
// and returns the stage records that come out.
func (s *Stage) recordsOfChild(script string, dir run.Dir) ([]format.Stage, error) {
	prompts := format.Stage{Name: "prompts", Settings: map[string]any{finishedKey: true, runKey: string(dir)}}
	var input bytes.Buffer
	writer := format.NewWriter(&input, format.Options{Stages: []format.Stage{prompts}})
	if err := writer.Close(); err != nil {
		return nil, err
	}

	cmd := exec.CommandContext(s.ctx, "bash", "-o", "pipefail", "-c", script)
	cmd.Stdin = &input
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("the pipeline %q failed: %w", script, err)
	}

	reader := format.NewReader(bytes.NewReader(output), "the pipeline's output")
	defer reader.Close()
	_, err = reader.Next()
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, format.ErrEmpty) {
		return nil, err
	}
	return reader.Stages(), nil
}
