package cli_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// onTerminal runs a shell command with a terminal as all three streams.
func onTerminal(t *testing.T, command string) string {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("no pseudo-terminal: %v", err)
	}
	defer screen.Close()
	if err := unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	number := must(unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN))
	terminal := must(os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|syscall.O_NOCTTY, 0))
	cmd := exec.Command("sh", "-c", command+"; echo status $?")
	cmd.Stdin = terminal
	cmd.Stdout = terminal
	cmd.Stderr = terminal
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	terminal.Close()
	shown, _ := io.ReadAll(screen) // ends with EIO
	return strings.NewReplacer("\r\x1b[K", "", "\r", "").Replace(string(shown))
}

func TestATerminalGetsATableAndIsNoInput(t *testing.T) {
	for command, want := range map[string]string{
		`echo '{"reward":1}' | scale --quiet`: "reward\n1.0000\nstatus 0\n",
		`scale`:                               "scale: no input: name a file, or pipe rows in (see --help)\nstatus 2\n",
		`: | scale --format arrow`: "scale: arrow is binary, and the output is a terminal; " +
			"use -o FILE or a pipe (see --help)\nstatus 2\n",
	} {
		if got := onTerminal(t, command); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}
