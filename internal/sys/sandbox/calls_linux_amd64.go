package sandbox

import "golang.org/x/sys/unix"

const architecture = unix.AUDIT_ARCH_X86_64

// olderCalls are the forms of the allowed calls that newer architectures go without.
func olderCalls() []rule {
	allowed := always(
		unix.SYS_ARCH_PRCTL, unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_ACCESS, unix.SYS_READLINK, unix.SYS_GETDENTS,
		unix.SYS_MKDIR, unix.SYS_RMDIR, unix.SYS_UNLINK, unix.SYS_RENAME, unix.SYS_DUP2, unix.SYS_PIPE,
		unix.SYS_POLL, unix.SYS_SELECT, unix.SYS_EPOLL_WAIT, unix.SYS_ALARM, unix.SYS_PAUSE, unix.SYS_TIME,
	)
	allowed = append(allowed, when(unix.SYS_OPEN, truncatesOnlyToWrite(1)))
	return append(allowed, pretend(0, always(unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN)...)...)
}
