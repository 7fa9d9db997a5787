package cat

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"rlpipe-cat": func() { cli.Main(Command()) }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true})
}
