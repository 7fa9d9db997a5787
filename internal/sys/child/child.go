// Package child runs a program so that neither it nor anything it starts outlives this process.
package child

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// The guard leads the process group and waits for its input to close. That happens however this
// process ends, SIGKILL included.
const guardScript = `trap '' HUP INT QUIT TERM USR1 TSTP; echo; read -r _; kill -KILL 0`

// A Group is a program and its descendants, in a process group of their own.
type Group struct {
	guard    *exec.Cmd
	lifeline io.Closer
}

// Start starts cmd in a new Group. The caller waits for cmd and closes the Group.
func Start(cmd *exec.Cmd) (*Group, error) {
	guard := exec.Command("/bin/sh", "-c", guardScript)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	ready, err := guard.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	group := &Group{guard, lifeline}
	// Until its trap is set, a signal meant for cmd would end the guard.
	if _, err := bufio.NewReader(ready).ReadByte(); err != nil {
		group.Close()
		return nil, fmt.Errorf("/bin/sh did not start: %w", err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.Process.Pid}
	if err := cmd.Start(); err != nil {
		group.Close()
		return nil, err
	}
	return group, nil
}

// Signal sends sig to every process of the group.
func (g *Group) Signal(sig syscall.Signal) {
	// The guard is not reaped before Close, so the group exists and its id is not reused.
	_ = syscall.Kill(-g.guard.Process.Pid, sig)
}

// Close kills whatever is left of the group.
func (g *Group) Close() {
	g.Signal(syscall.SIGKILL)
	g.lifeline.Close()
	_ = g.guard.Wait() // it reports the kill
}
