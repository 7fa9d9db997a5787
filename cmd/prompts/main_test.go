package main

import (
	"context"
	"os"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"prompts": main})
}

func TestScripts(t *testing.T) {
	python := os.Getenv("RLPIPE_TEST_PYTHON")
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PYTHON", python)
			return nil
		},
		Condition: func(name string) (bool, error) {
			return name == "pyarrow" && python != "", nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"train": train},
	})
}

// train is the script command "train RUN N [alive]", which stands in for update. It commits steps until the run
// has N. It then releases the run, unless "alive" asks it to keep the lock until the script ends.
func train(ts *testscript.TestScript, _ bool, args []string) {
	dir := run.Dir(ts.MkAbs(args[0]))
	steps, err := strconv.ParseInt(args[1], 10, 64)
	ts.Check(err)
	staysAlive := len(args) > 2

	trainer, err := dir.Begin(context.Background(), run.Info{Model: "tiny", Steps: 7}, run.Saving{})
	ts.Check(err)
	writeFiles := func(files folder.Writer) error { return files.Bytes("numbers", []byte("1 2 3")) }
	for trainer.Next() < steps {
		ts.Check(trainer.Commit(run.Step{Number: trainer.Next(), Policy: writeFiles, Checkpoint: writeFiles}))
	}
	ts.Check(trainer.Flush())
	if staysAlive {
		ts.Defer(trainer.Close)
		return
	}
	trainer.Close()
}
