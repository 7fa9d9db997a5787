//go:build !linux || !(amd64 || arm64)

package sandbox

import (
	"errors"
	"os/exec"
)

// Available returns the reason why this system cannot confine a program.
func Available() error { return errors.New("the sandbox needs Linux on x86-64 or AArch64") }

func launch(*exec.Cmd, Command) error { return Available() }
