package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// fakeSample stands in for sample --check-device. It fails if $BROKEN is set.
const fakeSample = `#!/bin/sh
if [ -n "$BROKEN" ]; then
  printf 'a line of the log\nsample: cannot load the plugin\n' >&2
  exit 1
fi
echo "asked $*"
`

// The scripts run on a machine that has no plugin, no pip, no Python and no network.
func TestSetupAndDoctorScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/setup",
		Setup: func(env *testscript.Env) error {
			bin := filepath.Join(env.WorkDir, "bin")
			env.Setenv("PATH", bin)
			env.Setenv("RLPIPE_CACHE", filepath.Join(env.WorkDir, "cache"))
			env.Setenv("HF_HOME", filepath.Join(env.WorkDir, "hf"))
			env.Setenv("HF_HUB_OFFLINE", "1")
			return install(bin, fakeSample)
		},
	})
}
