package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"
)

const nativeArchitecture = unix.AUDIT_ARCH_X86_64

// legacySyscalls returns the rules for the older forms of the allowed calls, which only x86-64 still has.
func legacySyscalls() []rule {
	return slices.Concat(
		allow(
			unix.SYS_ARCH_PRCTL, unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_ACCESS, unix.SYS_READLINK, unix.SYS_GETDENTS,
			unix.SYS_MKDIR, unix.SYS_RMDIR, unix.SYS_UNLINK, unix.SYS_RENAME, unix.SYS_DUP2, unix.SYS_PIPE,
			unix.SYS_POLL, unix.SYS_SELECT, unix.SYS_EPOLL_WAIT, unix.SYS_ALARM, unix.SYS_PAUSE, unix.SYS_TIME,
		),
		[]rule{allowIf(unix.SYS_OPEN, truncatesOnlyToWrite(1))},
		fake(success, allow(unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN)...),
	)
}
