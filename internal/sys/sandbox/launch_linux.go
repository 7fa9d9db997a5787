//go:build amd64 || arm64

package sandbox

// This file starts the launcher. launcher_linux.go is the code that runs inside it.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
)

// launcherName, as os.Args[0], tells a binary that it was started as the launcher.
const launcherName = "rlpipe-sandbox"

// firstExtraFD is the descriptor of the first of exec.Cmd's ExtraFiles, after stdin, stdout and stderr.
const firstExtraFD = 3

// launcherEnv keeps the launcher's Go runtime from doing anything in the background. Under the program's
// memory limit the runtime can map no more memory, so a garbage collection would crash it.
var launcherEnv = []string{"GOGC=off", "GOMAXPROCS=1"}

var checkKernel = sync.OnceValue(func() error {
	_, err := landlockConfig()
	return cmp.Or(err, checkSeccomp())
})

// Available returns nil if this kernel can confine a program, and otherwise the reason why it cannot.
func Available() error { return checkKernel() }

// A launchRequest is the launcher's only argument, as JSON. Its fields are as in [Command].
type launchRequest struct {
	Args     []string
	Readable []string
	Writable []string
	Limits   Limits
	Optional bool

	// ErrorFD is the descriptor to which the launcher writes why it failed. The program inherits only the
	// descriptors below it.
	ErrorFD int
}

// launch starts cmd as the launcher of c, and returns once the launcher has executed the program.
func launch(cmd *exec.Cmd, c Command) error {
	request, err := json.Marshal(launchRequest{
		Args:     c.Args,
		Readable: c.Readable,
		Writable: c.Writable,
		Limits:   c.Limits,
		Optional: c.Optional,
		ErrorFD:  firstExtraFD + len(c.Pipes),
	})
	if err != nil {
		return err
	}
	errorReader, errorWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer errorReader.Close()

	cmd.Path = "/proc/self/exe"
	cmd.Args = []string{launcherName, string(request)}
	cmd.Env = append(cmd.Env, launcherEnv...)
	cmd.ExtraFiles = append(slices.Clone(c.Pipes), errorWriter)
	// In a session of its own the program has no terminal, so the user's Ctrl-C is not mistaken for its crash.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	err = cmd.Start()
	errorWriter.Close()
	if err != nil {
		return err
	}

	// A successful exec closes the pipe with nothing written.
	problem, _ := io.ReadAll(errorReader)
	if len(problem) > 0 {
		_ = cmd.Wait() // the launcher's own message says more than its exit status
		return fmt.Errorf("cannot start %s in the sandbox: %s", c.Args[0], problem)
	}
	return nil
}
