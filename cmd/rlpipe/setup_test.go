package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// fakeSample stands in for sample --check-device.
const fakeSample = `#!/bin/sh
[ -z "$BROKEN" ] || { printf 'a line of the log\nsample: cannot load the plugin\n' >&2; exit 1; }
echo "asked $*"
`

func TestSetupAndDoctorScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/setup",
		Setup: func(env *testscript.Env) error {
			env.Setenv("RLPIPE_CACHE", filepath.Join(env.WorkDir, "cache"))
			env.Setenv("HF_HOME", filepath.Join(env.WorkDir, "hf"))
			env.Setenv("HF_HUB_OFFLINE", "1")
			env.Setenv("PATH", filepath.Join(env.WorkDir, "bin"))
			return install(filepath.Join(env.WorkDir, "bin"), fakeSample)
		},
	})
}
