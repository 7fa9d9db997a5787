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

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"prompts": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PYTHON", os.Getenv("RLPIPE_TEST_PYTHON"))
			return nil
		},
		Condition: func(name string) (bool, error) {
			return name == "pyarrow" && os.Getenv("RLPIPE_TEST_PYTHON") != "", nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"train": train},
	})
}

// train RUN N [alive] stands in for update: it commits steps until the run has
// N, and then dies, or with "alive" keeps the lock.
func train(ts *testscript.TestScript, _ bool, args []string) {
	next, err := strconv.ParseInt(args[1], 10, 64)
	ts.Check(err)
	trainer, err := run.Dir(ts.MkAbs(args[0])).Begin(context.Background(), run.Info{Model: "tiny", Steps: 7}, run.Saving{})
	ts.Check(err)
	write := func(add folder.Writer) error { return add.Bytes("numbers", []byte("1 2 3")) }
	for trainer.Next() < next {
		ts.Check(trainer.Commit(run.Step{Number: trainer.Next(), Policy: write, Checkpoint: write}))
	}
	if len(args) > 2 {
		ts.Defer(trainer.Close)
	} else {
		trainer.Close()
	}
}
