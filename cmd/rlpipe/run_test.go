package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"rlpipe": main})
}

// recordingStage passes on what it reads and adds its own arguments, so the output of a pipeline shows which stages
// ran, in order. The stage that FAIL names ends with status 3.
const recordingStage = `#!/bin/sh
name=${0##*/}
[ "$name" = prompts ] || cat
printf %s "$name"
printf ' [%s]' "$@"
echo
[ "$name" != update ] || echo "model=$RLPIPE_MODEL run=$RLPIPE_RUN seed=$RLPIPE_SEED"
[ "$name" != "$FAIL" ] || exit 3
`

// install makes dir an installation, with this binary as rlpipe and the script as every stage.
func install(dir, script string) error {
	self, err := exec.LookPath("rlpipe")
	if err != nil {
		return err
	}
	err = errors.Join(os.MkdirAll(dir, 0o755), os.Link(self, filepath.Join(dir, "rlpipe")))
	// A process that forks while a script is open for writing would make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for _, stage := range stages {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, stage.name), []byte(script), 0o755))
	}
	return err
}

func TestRecipesStartTheRightStages(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/run",
		Setup: func(env *testscript.Env) error {
			return install(filepath.Join(env.WorkDir, "my bin"), recordingStage)
		},
	})
}

// waitingStage waits for a signal. As update, it then takes a moment to save.
const waitingStage = `#!/bin/sh
stop() {
  kill $! 2>&-
  [ "${0##*/}" = update ] || exit 1
  sleep 0.1
  echo saved
  exit 75
}
trap stop INT TERM USR1
sleep 60 >&- 2>&- &
echo ready >&2
wait
`

// startWaitingRecipe starts a recipe of waiting stages, and returns once they all wait.
// They hold the returned output open, so its end shows that all are gone.
func startWaitingRecipe(t *testing.T) (*exec.Cmd, io.Reader) {
	dir := t.TempDir()
	if err := install(dir, waitingStage); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(filepath.Join(dir, "rlpipe"), "run", "grpo")
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}

	const stagesOfGRPO = 5
	output := bufio.NewReader(pipe)
	for range stagesOfGRPO {
		line, err := output.ReadString('\n')
		if line != "ready\n" {
			t.Fatalf("got %q, %v", line, err)
		}
	}
	return cmd, output
}

func TestSignalsReachTheStagesAndUpdateHasTimeToSave(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1} {
		cmd, output := startWaitingRecipe(t)
		if err := cmd.Process.Signal(sig); err != nil {
			t.Fatal(err)
		}
		rest, _ := io.ReadAll(output)
		err := cmd.Wait()
		if cmd.ProcessState.ExitCode() != 75 || string(rest) != "saved\n" {
			t.Errorf("%v: ended with %v and wrote %q", sig, err, rest)
		}
	}
}

func TestKillingRlpipeLeavesNoStage(t *testing.T) {
	cmd, output := startWaitingRecipe(t)
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	// Stages that lived on would finish their wait and start the evaluation, which says "ready".
	rest, _ := io.ReadAll(output)
	if len(rest) > 0 {
		t.Errorf("the pipeline went on: %q", rest)
	}
	_ = cmd.Wait()
}

// runUntilStageSignals runs a recipe in which one stage prints its name and sends SIGTERM to rlpipe.
// When the signal comes back to the stage, it runs the shell command ending.
func runUntilStageSignals(t *testing.T, arguments, stage, ending string) (output string, status int) {
	dir := t.TempDir()
	script := `#!/bin/sh
[ "${0##*/}" = ` + stage + ` ] || exit 0
echo ` + stage + `
trap '` + ending + `' TERM
kill "$(cat pid)"
while :; do sleep 0.01; done 2>&-
`
	if err := install(dir, script); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-c", "echo $$ >pid; exec ./rlpipe run "+arguments)
	cmd.Dir = dir
	written, _ := cmd.Output()
	return string(written), cmd.ProcessState.ExitCode()
}

// After a signal, a stage may be killed, fail, or finish all the same.
func TestASignalEndsARecipeOfSeveralPhasesWith75(t *testing.T) {
	for _, ending := range []string{"trap - TERM; kill $$", "exit 1", "exit 0"} {
		output, status := runUntilStageSignals(t, "opsd", "update", ending)
		if status != 75 || output != "update\n" {
			t.Errorf("after %q: ended with %d, and the phases wrote %q", ending, status, output)
		}
	}
}

// Before it starts the script of tool-use, rlpipe runs prompts to look at the data.
func TestASignalBeforeTheScriptStartsEndsWith75(t *testing.T) {
	output, status := runUntilStageSignals(t, "tool-use DATA=a.jsonl", "prompts", "exit 1")
	if status != 75 || output != "" {
		t.Errorf("ended with %d, and wrote %q", status, output)
	}
}
