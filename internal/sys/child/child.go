// Package child runs other programs, such as a user's verifier or a pipeline of stages, and talks to them.
//
// Every program runs in a [Group], so that neither it nor anything it starts outlives this process.
// A [Dialogue] exchanges lines with a program, a [Pool] shares several such programs, and a [Pipeline] exchanges rows.
package child

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// guardScript is run by the leader of each process group. It ignores signals, prints a line to say that it is ready,
// and sends the group the signal $1 when its stdin closes. That happens however this process ends, even by SIGKILL.
const guardScript = `trap '' HUP INT QUIT TERM USR1 TSTP; echo; read -r _; kill -"$1" 0`

// A Group is a program and its descendants, in a process group of their own.
type Group struct {
	guard      *exec.Cmd
	guardStdin io.Closer
}

// Start starts cmd in a new Group. The caller must wait for cmd and close the Group.
func Start(cmd *exec.Cmd) (*Group, error) { return startGuarded(cmd, "KILL") }

// StartGently is like Start, but if this process dies, the group gets SIGTERM and not SIGKILL.
// It is for a program such as srun, which has to end its work on other machines itself.
func StartGently(cmd *exec.Cmd) (*Group, error) { return startGuarded(cmd, "TERM") }

func startGuarded(cmd *exec.Cmd, lastSignal string) (*Group, error) {
	group, err := newGroup(lastSignal)
	if err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group.guard.Process.Pid}
	if err := cmd.Start(); err != nil {
		group.Close()
		return nil, err
	}
	return group, nil
}

// newGroup starts a process group that holds only its guard.
func newGroup(lastSignal string) (*Group, error) {
	guard := exec.Command("/bin/sh", "-c", guardScript, "guard", lastSignal)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := guard.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	group := &Group{guard: guard, guardStdin: stdin}

	// Until the guard is ready, a signal that is meant for the program would kill the guard too.
	if _, err := bufio.NewReader(stdout).ReadByte(); err != nil {
		group.Close()
		return nil, fmt.Errorf("/bin/sh did not start: %w", err)
	}
	return group, nil
}

// Signal sends sig to every process of the group.
func (g *Group) Signal(sig syscall.Signal) {
	// The guard is not reaped before Close, so the group exists and its id has not been reused.
	_ = syscall.Kill(-g.guard.Process.Pid, sig)
}

// Close kills whatever is left of the group.
func (g *Group) Close() {
	g.Signal(syscall.SIGKILL)
	g.guardStdin.Close()
	_ = g.guard.Wait() // the error only says that the guard was killed
}
