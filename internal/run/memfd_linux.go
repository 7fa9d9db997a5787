package run

import (
	"os"

	"golang.org/x/sys/unix"
)

// memfd creates a file in memory, whose name only shows in /proc. Unlike a file in /dev/shm, it is limited only by
// the job's memory, and the kernel frees it when the last process that uses it ends.
func memfd(name string) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), name), nil
}
